// Moving bits between registers, and addresses between spaces.
#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/emit.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/decode/special.h"
#include "runtime/emu/isa/effects/effects.h"

static bool has_parts(const ptx_operand *text) { return text->kind == PTX_OPERAND_VECTOR && text->count > 1; }

static ptx_type part_type(emu_decoder *decoder, unsigned bits, unsigned parts) {
    if ((parts != 2 && parts != 4) || bits / parts < 8)
        emu_refuse(decoder, "%u bits do not have %u parts", bits, parts);
    return bits / parts == 32 ? PTX_B32 : bits / parts == 16 ? PTX_B16 : PTX_B8;
}

static void emit_parts(emu_decoder *decoder, const ptx_operand *to, const ptx_operand *from, ptx_type type) {
    const ptx_operand *parts = has_parts(to) ? to : from;
    unsigned bits = ptx_type_bits(type), count = parts->count;
    ptx_type part = part_type(decoder, bits, count);
    emu_operand operands[5];
    if (emu_refused(decoder)) return;
    if (parts == to) {
        for (unsigned i = 0; i < count; i++) operands[i] = emu_write(decoder, &to->items[i], part);
        operands[count] = emu_read(decoder, from, type);
    } else {
        operands[0] = emu_write(decoder, to, type);
        for (unsigned i = 0; i < count; i++) operands[1 + i] = emu_read(decoder, &from->items[i], part);
    }
    emu_emit_guarded(decoder, (parts == to ? emu_unpacking : emu_packing)(decoder, bits, count), operands);
}

// All sources are read before any result is written.
static void emit_vector(emu_decoder *decoder, const ptx_operand *to, const ptx_operand *from, ptx_type type,
                        unsigned count) {
    unsigned bits = ptx_type_bits(type);
    emu_operand saved[8];
    for (unsigned i = 0; i < count; i++) {
        saved[i] = emu_temporary(decoder, bits);
        emu_emit(decoder, emu_move(decoder, bits),
                 (emu_operand[]){saved[i], emu_read(decoder, emu_element(decoder, from, i, count), type)});
    }
    for (unsigned i = 0; i < count; i++) {
        emu_operand result = emu_write(decoder, emu_element(decoder, to, i, count), type);
        emu_emit_guarded(decoder, emu_move(decoder, bits), (emu_operand[]){result, saved[i]});
    }
}

// One half of a 128-bit move: with another such register, or with a vector of two or four parts.
static void emit_half(emu_decoder *decoder, const ptx_operand *to, const ptx_operand *from, unsigned half) {
    const ptx_operand *parts = has_parts(to) ? to : has_parts(from) ? from : NULL;
    if (parts && parts->count != 2 && parts->count != 4)
        emu_refuse(decoder, "128 bits do not have %u parts", parts->count);
    if (emu_refused(decoder)) return;
    if (!parts || parts->count == 2) {
        emu_operand source =
            parts == from ? emu_read(decoder, &from->items[half], PTX_B64) : emu_half_of(decoder, from, half);
        emu_operand result =
            parts == to ? emu_write(decoder, &to->items[half], PTX_B64) : emu_half_of(decoder, to, half);
        emu_emit_guarded(decoder, emu_move(decoder, 64), (emu_operand[]){result, source});
        return;
    }
    emu_operand operands[3];
    operands[parts == to ? 2 : 0] = emu_half_of(decoder, parts == to ? from : to, half);
    for (unsigned i = 0; i < 2; i++) {
        operands[i + (parts == from)] =
            (parts == to ? emu_write : emu_read)(decoder, &parts->items[2 * half + i], PTX_B32);
    }
    emu_emit_guarded(decoder, (parts == to ? emu_unpacking : emu_packing)(decoder, 64, 2), operands);
}

static void decode_mov(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    unsigned count = emu_take_vector(decoder);
    ptx_type type =
        emu_take_type(decoder, EMU_STORED_TYPES | EMU_TYPE(PTX_PRED) | (count == 1 ? EMU_TYPE(PTX_B128) : 0));
    const ptx_operand *to = emu_take_operand(decoder), *from = emu_take_operand(decoder);
    decoder->is_expanded = true;
    if (count > 1) {
        emit_vector(decoder, to, from, type, count);
    } else if (type == PTX_B128) {
        for (unsigned half = 0; half < 2; half++) emit_half(decoder, to, from, half);
    } else if (has_parts(to) || has_parts(from)) {
        emit_parts(decoder, to, from, type);
    } else if (from->kind == PTX_OPERAND_SPECIAL && !emu_is_launch_size(from->special, &(emu_launch_value){0})) {
        emu_operand result = emu_write(decoder, to, type);
        emu_emit_guarded(decoder, emu_special_read(decoder, from->special), &result);
    } else {
        emu_operand result = emu_write(decoder, to, type), source = emu_read(decoder, from, type);
        // A variable that is set to a literal on only some paths must still be undefined on the others.
        bool is_invariant = from->kind == PTX_OPERAND_SPECIAL || from->kind == PTX_OPERAND_VARIABLE;
        emu_emit_guarded(decoder, (is_invariant ? emu_invariant_move : emu_move)(decoder, result.bits),
                         (emu_operand[]){result, source});
    }
}

// A function's parameters lie in its frame.
static ptx_space take_address_space(emu_decoder *decoder) {
    ptx_space space = emu_take_space(decoder);
    if (space == PTX_GENERIC) emu_refuse(decoder, "it names no state space");
    return space == PTX_PARAM && !decoder->function->is_kernel ? PTX_LOCAL : space;
}

static void decode_cvta(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    bool is_from_generic = emu_take(decoder, "to");
    uint64_t base = emu_generic_base(take_address_space(decoder));
    emu_result(decoder, emu_take_type(decoder, EMU_TYPE(PTX_U64)));
    emu_source(decoder, PTX_U64);
    emu_computes_rebasing(decoder, is_from_generic ? -base : base);
    emu_plays(decoder, EMU_COPY, PTX_U64);
    decoder->instruction.is_invariant = !base;
}

typedef struct space_modifiers {
    ptx_space space;
    bool includes_peers;
} space_modifiers;

static bool is_in_space(const emu_warp *warp, uint64_t address, space_modifiers wanted) {
    ptx_space space = wanted.space;
    if (space == PTX_SHARED && !wanted.includes_peers && emu_owner_of(warp->block, (uint32_t)address) != warp->block)
        return false;
    if (space != PTX_GLOBAL && space != PTX_CONST) return emu_space_of(address) == space;
    const emu_allocation *allocation = emu_whole_at(&warp->worker->launch->machine->memory, address);
    if (allocation) return allocation->space == space;
    return space == PTX_GLOBAL && emu_space_of(address) != PTX_SHARED && emu_space_of(address) != PTX_LOCAL;
}

static bool test_space(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_operand result = instruction->operands[0], address = instruction->operands[1];
    uint32_t *answers = emu_lanes_of(warp->frame, result);
    emu_require_defined(warp, instruction, address, lanes, "is used as an address");
    EMU_EACH_OF (lane, lanes)
        answers[lane] = is_in_space(warp, emu_value(warp->frame, address, lane),
                                    *EMU_OWN_MODIFIERS(const space_modifiers, instruction));
    emu_define(warp->frame, result, lanes);
    return true;
}

static void decode_isspacep(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    *EMU_OWN_MODIFIERS(space_modifiers, &decoder->instruction) =
        (space_modifiers){take_address_space(decoder), ptx_has_modifier(decoder->text->spelling, "shared::cluster")};
    emu_result(decoder, PTX_PRED);
    emu_source(decoder, PTX_U64);
    emu_acts(decoder, test_space);
}

static const emu_opcode rows[] = {
    {"mov", decode_mov, "up to 128 bits; packing and unpacking; vectors; addresses; special registers"},
    {"cvta", decode_cvta, "to and from every space, with 64-bit addresses"},
    {"isspacep", decode_isspacep, "every space"},
    {0},
};

const emu_opcode_group emu_move_opcodes = {"Moves and addresses", rows};
