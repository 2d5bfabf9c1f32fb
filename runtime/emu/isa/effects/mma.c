// mma with a sparse A, with block scaling, or on floats of 4 and 6 bits. It is an action, since it checks its metadata.
//
// The operands are D, A, B, C, any metadata, and for each scaled factor its scales, their first byte and their lane.
#include <stdio.h>

#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/effects.h"
#include "runtime/emu/isa/effects/fragments.h"
#include "runtime/emu/isa/effects/products.h"
#include "runtime/emu/isa/values/matrix.h"
#include "runtime/emu/isa/values/real.h"

enum { COLUMNS = 8, REGISTER_BITS = 128 }; // of one line

// In the order of KINDS.
typedef enum kind { NO_KIND, F8F6F4, MXF8F6F4, MXF4, MXF4NVF4 } kind;

#define KINDS "kind::f8f6f4 kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4"
#define SPARSE "sp sp::ordered_metadata"

typedef struct product {
    uint8_t d_type, a_type, b_type, scale_type;
    uint8_t pitch, depth; // of B
    uint8_t scales;       // for each line
    uint8_t selector;
    bool is_sparse, is_ordered, saturates;
} product;

static unsigned b_registers(const product *p) { return p->depth * p->pitch / REGISTER_BITS; }

static unsigned a_registers(const product *p) { return 2 * b_registers(p) >> p->is_sparse; }

static void scale(emu_warp *warp, const emu_instruction *instruction, const emu_operand *operands, emu_factor *factor) {
    const product *p = EMU_OWN_MODIFIERS(const product, instruction);
    unsigned tiles = factor->lines / 8, length = factor->depth / p->scales;
    unsigned byte = (uint16_t)emu_uniform_operand(warp, instruction, operands[1], "a byte selector");
    unsigned thread = (uint16_t)emu_uniform_operand(warp, instruction, operands[2], "a thread selector");
    if (byte > 3 || byte % p->scales || thread * tiles > 3) {
        emu_report_misuse(warp, instruction, 0, "a selector of scale factors is out of range");
        byte = thread = 0;
    }
    for (unsigned line = 0; line < factor->lines; line++) {
        unsigned lane = line % 8 * 4 + thread * tiles + line / 8;
        uint64_t bytes = emu_value(warp->frame, operands[0], lane) >> 8 * byte;
        emu_mark mark = emu_mark_of_lane(warp->frame, operands[0], lane, emu_low_bits(8 * p->scales) << 8 * byte);
        if (mark) factor->marks[line] = mark;
        for (unsigned i = 0; i < p->scales; i++)
            emu_factor_scale(factor, line, i * length, length, emu_real_value(p->scale_type, bytes >> 8 * i));
    }
}

static bool multiply(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    const product *p = EMU_OWN_MODIFIERS(const product, instruction);
    const emu_operand *a = instruction->operands + instruction->result_count, *b = a + a_registers(p);
    const emu_operand *c = b + b_registers(p), *rest = c + instruction->result_count;
    emu_workspace *room = emu_workspace_of(warp->worker);
    emu_factor_begin(&room->a, p->a_type, EMU_WARP_ROWS, p->depth >> p->is_sparse, p->pitch);
    emu_factor_begin(&room->b, p->b_type, COLUMNS, p->depth, p->pitch);
    emu_read_fragment(warp->frame, a, &room->a);
    emu_read_fragment(warp->frame, b, &room->b);
    if (p->is_sparse) emu_read_metadata(warp, instruction, *rest++, p->selector, p->is_ordered, &room->a);
    emu_factor_decode(&room->a, warp->level);
    emu_factor_decode(&room->b, warp->level);
    if (p->scales) {
        scale(warp, instruction, rest, &room->a);
        scale(warp, instruction, rest + 3, &room->b);
    }
    emu_sums sums = {.type = p->d_type, .saturates = p->saturates, .weight = 1, .columns = COLUMNS};
    emu_multiply_into_fragment(warp, instruction, c, &sums);
    return true;
}

static void take_types(emu_decoder *decoder, kind given, product *p) {
    const emu_types f8 = EMU_TYPE(PTX_E4M3) | EMU_TYPE(PTX_E5M2), bytes = EMU_TYPE(PTX_S8) | EMU_TYPE(PTX_U8);
    const emu_types nibbles = EMU_TYPE(PTX_S4) | EMU_TYPE(PTX_U4), wide = EMU_TYPE(PTX_BF16) | EMU_TYPE(PTX_TF32);
    emu_types allowed = EMU_TYPE(PTX_E2M1) | (given < MXF4 ? f8 | EMU_TYPE(PTX_E2M3) | EMU_TYPE(PTX_E3M2) : 0);
    p->d_type = emu_take_type(decoder, EMU_TYPE(PTX_F32) | (given <= F8F6F4 ? EMU_TYPE(PTX_F16) : 0) |
                                           (given ? 0 : EMU_TYPE(PTX_S32)));
    if (!given)
        allowed = p->d_type == PTX_S32 ? bytes | nibbles : EMU_TYPE(PTX_F16) | (p->d_type == PTX_F32 ? f8 | wide : 0);
    p->a_type = emu_take_type(decoder, allowed);
    emu_types a = EMU_TYPE(p->a_type);
    p->b_type = emu_take_type(decoder, given ? allowed : a & f8 ? f8 : a & bytes ? bytes : a & nibbles ? nibbles : a);
    emu_take_type(decoder, EMU_TYPE(p->d_type));
    p->pitch = (uint8_t)(given == F8F6F4 || given == MXF8F6F4 ? 8 : ptx_type_bits(p->a_type));
    p->saturates = p->d_type == PTX_S32 && emu_take(decoder, "satfinite");
}

// B has two registers if A is dense. If it is sparse B has four, or two for the older types.
static void take_shape(emu_decoder *decoder, product *p) {
    bool has_short_form = !p->is_sparse || p->pitch > 8 || p->d_type == PTX_S32;
    for (unsigned registers = has_short_form ? 2 : 4; registers <= 2U << p->is_sparse; registers *= 2) {
        char name[sizeof "m16n8k255"];
        p->depth = (uint8_t)(registers * REGISTER_BITS / p->pitch);
        if (snprintf(name, sizeof name, "m16n8k%u", p->depth) > 0 && emu_take(decoder, name)) return;
    }
    emu_refuse(decoder, "there is no such shape for these types");
}

static void take_scaling(emu_decoder *decoder, kind given, product *p) {
    emu_require_choice(decoder, "block_scale");
    unsigned choice = emu_take_choice(decoder, "scale_vec::1X scale_vec::2X scale_vec::4X");
    p->scales = (uint8_t)(choice ? 1 << (choice - 1) : given == MXF4 ? 2 : 1);
    p->scale_type = emu_take_type(decoder, EMU_TYPE(PTX_UE8M0) | (p->scales == 4 ? EMU_TYPE(PTX_UE4M3) : 0));
    if ((p->scales == 1) != (given == MXF8F6F4) || (p->scales == 4 && given == MXF4))
        emu_reject(decoder, "its .scale_vec does not suit its .kind");
}

static void take_operands(emu_decoder *decoder, product *p) {
    unsigned sums = p->d_type == PTX_F16 ? 2 : 4;
    emu_results(decoder, PTX_B32, sums);
    if (decoder->widenings.count) emu_reject(decoder, "its accumulators must have 32 bits");
    emu_sources(decoder, PTX_B32, a_registers(p));
    emu_sources(decoder, PTX_B32, b_registers(p));
    emu_sources(decoder, PTX_B32, sums);
    if (p->is_sparse) {
        emu_source(decoder, PTX_B32);
        uint64_t selector = emu_literal(decoder), selectors = (p->pitch > 8 ? 8U : 4U) / b_registers(p);
        if (selector >= selectors) emu_reject(decoder, "its sparsity selector must be under %u", (unsigned)selectors);
        p->selector = (uint8_t)selector;
    }
    for (int i = 0; p->scales && i < 2; i++) {
        emu_source(decoder, PTX_B32);
        emu_sources(decoder, PTX_U16, 2);
    }
}

static void decode_mma(emu_decoder *decoder, emu_modifiers *modifiers) {
    unsigned sparse = emu_take_choice(decoder, SPARSE);
    kind given = emu_take_choice(decoder, KINDS);
    if (!sparse && !given) {
        emu_decode_dense_mma(decoder, modifiers);
        return;
    }
    product *p = EMU_OWN_MODIFIERS(product, &decoder->instruction);
    *p = (product){.is_sparse = sparse, .is_ordered = sparse == 2};
    if (given) emu_require_target(decoder, 100, 129, "sm_120a");
    emu_require_choice(decoder, "sync");
    emu_take(decoder, "aligned");
    emu_require_choice(decoder, "row");
    emu_require_choice(decoder, "col");
    take_types(decoder, given, p);
    take_shape(decoder, p);
    if (given >= MXF8F6F4) take_scaling(decoder, given, p);
    take_operands(decoder, p);
    emu_acts(decoder, multiply);
}

static const emu_opcode rows[] = {
    {"mma", decode_mma,
     "every type and shape but m8n8k4 on f16; `.kind` and block scaling; `.sp`, with C and D of one type"},
    {0},
};

const emu_opcode_group emu_mma_opcodes = {"Warp products", rows};
