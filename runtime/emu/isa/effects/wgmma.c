// Hopper's warpgroup products. Each warp computes its own 16 rows at once, as an operation that reads all of B.
//
// The operands are D, D again, A's four registers or its
// descriptor, B's descriptor, any metadata, and whether to add the old D.
#include <stdio.h>

#include "runtime/emu/checks/registers_in_flight.h"
#include "runtime/emu/checks/warpgroup.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/isa/effects/completion.h"
#include "runtime/emu/isa/effects/fragments.h"
#include "runtime/emu/isa/effects/products.h"
#include "runtime/emu/isa/values/scalar.h"

enum { ROWS = EMU_WARP_ROWS, A_REGISTERS = 4, ROW_BITS = 256 };

typedef struct product {
    uint8_t d_type, a_type, b_type, selector;
    uint16_t columns, depth; // of B
    bool has_a_registers, is_sparse, saturates, is_negated, transposes_a, transposes_b;
} product;

static bool read_factors(emu_warp *warp, const emu_instruction *instruction, const product *p, emu_workspace *room) {
    const emu_operand *a = instruction->operands + 2 * instruction->result_count;
    unsigned bits = ptx_type_bits(p->a_type), rank = warp->block->rank;
    uint64_t a_descriptor = p->has_a_registers ? 0 : emu_uniform_operand(warp, instruction, *a, "a descriptor");
    uint64_t b_descriptor =
        emu_uniform_operand(warp, instruction, a[p->has_a_registers ? A_REGISTERS : 1], "a descriptor");
    if (!emu_warpgroup_check(warp, instruction, a_descriptor, b_descriptor)) return false;

    emu_shared_lines rows = {emu_wgmma_layout(a_descriptor, p->transposes_a),
                             rank,
                             warp->index % EMU_WARPGROUP_WARPS * ROWS,
                             ROWS,
                             ROW_BITS / bits,
                             bits};
    emu_shared_lines columns = {emu_wgmma_layout(b_descriptor, p->transposes_b), rank, 0, p->columns, p->depth, bits};
    emu_operation operation;
    emu_begin_in_group(&operation, warp, instruction, EMU_ALL_LANES, "wgmma", EMU_WARPGROUP_QUEUE);
    emu_factor_begin_in(&room->a, &rows.layout, p->a_type, ROWS, rows.depth, bits);
    emu_factor_begin_in(&room->b, &columns.layout, p->b_type, p->columns, p->depth, bits);
    room->a.is_negated = p->is_negated;
    if (p->is_sparse)
        emu_read_metadata(warp, instruction, instruction->operands[instruction->operand_count - 2], p->selector, false,
                          &room->a);
    if (p->has_a_registers) emu_read_fragment(warp->frame, a, &room->a);
    return (p->has_a_registers || emu_read_factor(&operation, &rows, &room->a, 0)) &&
           emu_read_factor(&operation, &columns, &room->b, 0);
}

static bool multiply(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    const product *p = EMU_OWN_MODIFIERS(const product, instruction);
    const emu_operand *d = instruction->operands, *old = d + instruction->result_count;
    emu_workspace *room = emu_workspace_of(warp->worker);
    emu_registers_multiply(warp, instruction, (uint16_t)(p->columns / 8 << 9 | p->depth));
    if (!read_factors(warp, instruction, p, room)) return false;

    bool adds = emu_uniform_operand(warp, instruction, d[instruction->operand_count - 1], "scale-d");
    emu_sums sums = {.type = p->d_type, .saturates = p->saturates, .weight = adds, .columns = p->columns};
    emu_factor_decode(&room->a, warp->level);
    emu_factor_decode(&room->b, warp->level);
    emu_multiply_into_fragment(warp, instruction, old, &sums);
    return true;
}

static bool fence(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    emu_registers_fence(warp, instruction);
    return true;
}

static bool commit(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    emu_commit_group(warp, lanes, EMU_WARPGROUP_QUEUE);
    emu_registers_commit(warp);
    return true;
}

static bool wait(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    uint32_t left = *EMU_OWN_MODIFIERS(const uint32_t, instruction);
    if (!emu_converges(warp, instruction, lanes)) return false;
    if (!emu_wait_for_groups(warp, instruction, lanes, EMU_WARPGROUP_QUEUE, left, false)) return false;
    emu_registers_wait(warp, left);
    return true;
}

static void begin_decoding(emu_decoder *decoder, emu_action *action) {
    emu_require_target(decoder, 90, 90, "sm_90a");
    emu_require_choice(decoder, "sync");
    emu_require_choice(decoder, "aligned");
    emu_note_async(decoder);
    emu_acts(decoder, action);
}

static void take_types(emu_decoder *decoder, product *p) {
    const emu_types f8 = EMU_TYPE(PTX_E4M3) | EMU_TYPE(PTX_E5M2), bytes = EMU_TYPE(PTX_S8) | EMU_TYPE(PTX_U8);
    p->d_type = emu_take_type(decoder, EMU_TYPE(PTX_F16) | EMU_TYPE(PTX_F32) | EMU_TYPE(PTX_S32));
    emu_types floats = EMU_TYPE(PTX_F16) | f8 | (p->d_type == PTX_F32 ? EMU_TYPE(PTX_BF16) | EMU_TYPE(PTX_TF32) : 0);
    p->a_type = emu_take_type(decoder, p->d_type != PTX_S32 ? floats : bytes | (p->is_sparse ? 0 : EMU_TYPE(PTX_B1)));
    emu_types a = EMU_TYPE(p->a_type);
    p->b_type = emu_take_type(decoder, a & f8 ? f8 : a & bytes ? bytes : a);
    p->saturates = a & bytes && emu_take(decoder, "satfinite");
    if (p->a_type != PTX_B1) return;
    emu_require_choice(decoder, "and");
    emu_require_choice(decoder, "popc");
}

static void take_shape(emu_decoder *decoder, product *p) {
    p->depth = (uint16_t)(ROW_BITS / ptx_type_bits(p->a_type) << p->is_sparse);
    for (p->columns = 8; p->columns <= EMU_MAX_LINES; p->columns += p->d_type == PTX_S32 && p->columns >= 32 ? 16 : 8) {
        char name[sizeof "m64n65535k65535"];
        if (snprintf(name, sizeof name, "m64n%uk%u", p->columns, p->depth) > 0 && emu_take(decoder, name)) return;
    }
    p->columns = 8;
    emu_refuse(decoder, "there is no such shape for these types");
}

// Whether a literal is `yes` and not `no`.
static bool take_switch(emu_decoder *decoder, int no, int yes) {
    int32_t value = (int32_t)emu_literal(decoder);
    if (value != no && value != yes) emu_reject(decoder, "an operand must be %d or %d, not %d", no, yes, value);
    return value == yes;
}

static void take_operands(emu_decoder *decoder, product *p) {
    unsigned count = p->columns / (p->d_type == PTX_F16 ? 4U : 2U), bits = ptx_type_bits(p->a_type);
    const ptx_operand *d = emu_next_operand(decoder);
    emu_results(decoder, PTX_B32, count);
    if (decoder->widenings.count) emu_reject(decoder, "its accumulators must have 32 bits");
    for (unsigned i = 0; i < count && !emu_refused(decoder); i++)
        emu_add_source(decoder, emu_read(decoder, emu_element(decoder, d, i, count), PTX_B32));
    p->has_a_registers = emu_next_operand(decoder) && emu_next_operand(decoder)->kind == PTX_OPERAND_VECTOR;
    emu_sources(decoder, p->has_a_registers ? PTX_B32 : PTX_B64, p->has_a_registers ? A_REGISTERS : 1);
    emu_source(decoder, PTX_B64);
    if (p->is_sparse) {
        emu_source(decoder, PTX_B32);
        p->selector = take_switch(decoder, 0, 1);
        if (p->selector && bits < 16) emu_reject(decoder, "its sparsity selector must be 0");
    }
    emu_source(decoder, PTX_PRED);
    for (int i = 0; p->d_type != PTX_S32 && i < 2; i++) p->is_negated ^= take_switch(decoder, 1, -1);
    if (bits == 16 && !p->has_a_registers) p->transposes_a = take_switch(decoder, 0, 1);
    if (bits == 16) p->transposes_b = take_switch(decoder, 0, 1);
}

static void decode_multiply(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    product *p = EMU_OWN_MODIFIERS(product, &decoder->instruction);
    begin_decoding(decoder, multiply);
    p->is_sparse = emu_take(decoder, "sp");
    take_types(decoder, p);
    take_shape(decoder, p);
    take_operands(decoder, p);
}

static void decode_fence(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) { begin_decoding(decoder, fence); }

static void decode_commit(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) { begin_decoding(decoder, commit); }

static void decode_wait(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    begin_decoding(decoder, wait);
    *EMU_OWN_MODIFIERS(uint32_t, &decoder->instruction) = (uint32_t)emu_literal(decoder);
}

static const emu_opcode rows[] = {
    {"wgmma.mma_async", decode_multiply,
     "every shape, type and layout; `.sp`, but for a K-major B with the 32-byte swizzle"},
    {"wgmma.fence", decode_fence, "all"},
    {"wgmma.commit_group", decode_commit, "all"},
    {"wgmma.wait_group", decode_wait, "all"},
    {0},
};

const emu_opcode_group emu_wgmma_opcodes = {"Warpgroup products", rows};
