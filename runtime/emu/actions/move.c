// Moving bits between registers, and addresses between spaces.
#include "runtime/emu/actions/actions.h"

EMU_VECTORISED(move_32) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = a[i];
}

// Adds the form's base, which is 0 in a plain move.
EMU_VECTORISED(move_64) {
    uint64_t *d = operand[0], base = (uint64_t)form->detail[0] << 32;
    const uint64_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = a[i] + base;
}

EMU_VECTORISED(negate) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = a[i] ^ 1;
}

EMU_VECTORISED(narrow) {
    uint32_t *d = operand[0];
    const uint64_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = (uint32_t)a[i];
}

EMU_VECTORISED(extend) {
    uint64_t *d = operand[0], sign = form->detail[0];
    const uint32_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = (a[i] ^ sign) - sign;
}

EMU_VECTORISED(fill_32) {
    uint32_t *d = operand[0], value = (uint32_t) * (const uint64_t *)operand[1];
    EMU_EACH_LANE (i) d[i] = value;
}

EMU_VECTORISED(fill_64) {
    uint64_t *d = operand[0], value = *(const uint64_t *)operand[1];
    EMU_EACH_LANE (i) d[i] = value;
}

// In these four, `mode` parts make up the whole, and each has `detail[0]` bits.
EMU_VECTORISED(pack_32) {
    uint32_t *d = operand[0], bits = form->detail[0], mask = UINT32_MAX >> (32 - bits);
    _Alignas(64) uint32_t whole[EMU_LANES] = {0};
    for (unsigned part = 0; part < form->mode; part++) {
        const uint32_t *a = operand[1 + part];
        EMU_EACH_LANE (i) whole[i] |= (a[i] & mask) << part * bits;
    }
    EMU_EACH_LANE (i) d[i] = whole[i];
}

EMU_VECTORISED(pack_64) {
    uint64_t *d = operand[0];
    uint32_t bits = form->detail[0], mask = UINT32_MAX >> (32 - bits);
    for (unsigned part = 0; part < form->mode; part++) {
        const uint32_t *a = operand[1 + part];
        EMU_EACH_LANE (i) d[i] = (part ? d[i] : 0) | (uint64_t)(a[i] & mask) << part * bits;
    }
}

EMU_VECTORISED(unpack_32) {
    const uint32_t *a = operand[form->mode];
    uint32_t bits = form->detail[0], mask = UINT32_MAX >> (32 - bits);
    for (unsigned part = 0; part < form->mode; part++) {
        uint32_t *d = operand[part];
        EMU_EACH_LANE (i) d[i] = a[i] >> part * bits & mask;
    }
}

EMU_VECTORISED(unpack_64) {
    const uint64_t *a = operand[form->mode];
    uint32_t bits = form->detail[0], mask = UINT32_MAX >> (32 - bits);
    for (unsigned part = 0; part < form->mode; part++) {
        uint32_t *d = operand[part];
        EMU_EACH_LANE (i) d[i] = (uint32_t)(a[i] >> part * bits) & mask;
    }
}

// In these two, the field has `detail[0]` bits and starts at bit `detail[1]`.
static void extract(const emu_form *form, void *const *operand, EMU_UNUSED emu_lanes active) {
    uint32_t *d = operand[0], mask = (UINT32_C(1) << form->detail[0]) - 1, start = form->detail[1];
    uint32_t sign = ptx_type_is_signed(form->type) ? mask / 2 + 1 : 0;
    const uint32_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = ((a[i] >> start & mask) ^ sign) - sign;
}

static void insert(const emu_form *form, void *const *operand, EMU_UNUSED emu_lanes active) {
    uint32_t *d = operand[0], start = form->detail[1], mask = ((UINT32_C(1) << form->detail[0]) - 1) << start;
    const uint32_t *word = operand[1], *field = operand[2];
    EMU_EACH_LANE (i) d[i] = (word[i] & ~mask) | (field[i] << start & mask);
}

static emu_instruction mover(emu_handler *handler, uint32_t results, uint32_t sources, emu_form form) {
    return (emu_instruction){.compute = handler,
                             .moves_bits = true,
                             .form = form,
                             .result_count = results,
                             .operand_count = results + sources};
}

static emu_instruction as_copy(emu_instruction instruction, bool is_copy) {
    instruction.role = is_copy ? EMU_COPY : EMU_NO_ROLE;
    return instruction;
}

emu_instruction emu_move(const emu_decoder *decoder, unsigned bits) {
    return as_copy(mover((bits == 64 ? move_64 : move_32)[emu_level(decoder)], 1, 1, (emu_form){0}), bits >= 32);
}

emu_instruction emu_invariant_move(const emu_decoder *decoder, unsigned bits) {
    emu_instruction move = emu_move(decoder, bits);
    move.is_invariant = true;
    return move;
}

emu_instruction emu_negation(const emu_decoder *decoder) {
    return (emu_instruction){.compute = negate[emu_level(decoder)], .result_count = 1, .operand_count = 2};
}

emu_instruction emu_narrowing(const emu_decoder *decoder) {
    return mover(narrow[emu_level(decoder)], 1, 1, (emu_form){0});
}

emu_instruction emu_extension(const emu_decoder *decoder, bool is_signed) {
    return mover(extend[emu_level(decoder)], 1, 1, (emu_form){.detail = {is_signed ? UINT32_C(1) << 31 : 0}});
}

static emu_instruction packing(const emu_decoder *decoder, unsigned bits, unsigned parts) {
    emu_form form = {.mode = (uint8_t)parts, .detail = {bits / parts}};
    return as_copy(mover((bits == 64 ? pack_64 : pack_32)[emu_level(decoder)], 1, parts, form), bits / parts == 32);
}

static emu_instruction unpacking(const emu_decoder *decoder, unsigned bits, unsigned parts) {
    emu_form form = {.mode = (uint8_t)parts, .detail = {bits / parts}};
    return as_copy(mover((bits == 64 ? unpack_64 : unpack_32)[emu_level(decoder)], parts, 1, form), bits / parts == 32);
}

emu_instruction emu_halving(const emu_decoder *decoder) { return unpacking(decoder, 64, 2); }

void emu_set_uniform(emu_warp *warp, emu_operand to, uint64_t value, emu_lanes lanes) {
    emu_frame *frame = warp->frame;
    bool is_partial = !emu_fills_frame(frame, lanes);
    void *operands[] = {is_partial ? warp->worker->scratch[0] : emu_lanes_of(frame, to), &value};
    (emu_is_wide(to) ? fill_64 : fill_32)[warp->level](NULL, operands, lanes);
    if (is_partial) emu_write_lanes(frame, to, operands[0], lanes);
    emu_define(frame, to, lanes);
}

static bool take_local_address(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    uint64_t address = emu_variable_address(warp->frame->first_local + instruction->form.detail[0]);
    emu_set_uniform(warp, instruction->operands[0], address + (uint64_t)instruction->displacement, lanes);
    return true;
}

bool emu_is_local_address(const emu_instruction *instruction) { return instruction->act == take_local_address; }

emu_instruction emu_local_address(uint32_t number, int64_t offset) {
    return (emu_instruction){.act = take_local_address,
                             .form.detail = {number},
                             .displacement = offset,
                             .result_count = 1,
                             .operand_count = 1};
}

void emu_emit_parameter_read(emu_decoder *decoder, emu_operand to, ptx_type type, const ptx_variable *from,
                             uint64_t offset) {
    emu_operand operands[] = {to, emu_parameter_word(decoder, from, offset),
                              emu_parameter_word(decoder, from, offset + 4)};
    emu_form field = {.type = type, .detail = {to.bits, offset % 4 * 8}};
    emu_emit_guarded(decoder,
                     to.bits == 64   ? packing(decoder, 64, 2)
                     : to.bits == 32 ? emu_move(decoder, 32)
                                     : mover(extract, 1, 1, field),
                     operands);
}

void emu_emit_parameter_write(emu_decoder *decoder, const ptx_variable *to, uint64_t offset, emu_operand from) {
    emu_operand word = emu_parameter_word(decoder, to, offset);
    if (from.bits == 64) {
        emu_emit_guarded(decoder, emu_halving(decoder),
                         (emu_operand[]){word, emu_parameter_word(decoder, to, offset + 4), from});
    } else if (from.bits == 32) {
        emu_emit_guarded(decoder, emu_move(decoder, 32), (emu_operand[]){word, from});
    } else {
        emu_emit_guarded(decoder, mover(insert, 1, 2, (emu_form){.detail = {from.bits, offset % 4 * 8}}),
                         (emu_operand[]){word, word, from});
    }
}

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
    emu_emit_guarded(decoder, (parts == to ? unpacking : packing)(decoder, bits, count), operands);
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

static void decode_mov(emu_decoder *decoder, EMU_UNUSED emu_form *form) {
    unsigned count = emu_take_vector(decoder);
    ptx_type type = emu_take_type(decoder, EMU_STORED_TYPES | EMU_TYPE(PTX_PRED));
    const ptx_operand *to = emu_take_operand(decoder), *from = emu_take_operand(decoder);
    decoder->is_expanded = true;
    if (count > 1) {
        emit_vector(decoder, to, from, type, count);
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

static void decode_cvta(emu_decoder *decoder, emu_form *form) {
    bool is_from_generic = emu_take(decoder, "to");
    uint64_t base = emu_generic_base(take_address_space(decoder));
    form->detail[0] = (uint32_t)((is_from_generic ? -base : base) >> 32);
    emu_result(decoder, emu_take_type(decoder, EMU_TYPE(PTX_U64)));
    emu_source(decoder, PTX_U64);
    emu_computes(decoder, move_64[emu_level(decoder)]);
    emu_plays(decoder, EMU_COPY, PTX_U64);
    decoder->instruction.is_invariant = !base;
}

static bool is_in_space(const emu_warp *warp, uint64_t address, ptx_space space) {
    if (space != PTX_GLOBAL && space != PTX_CONST) return emu_space_of(address) == space;
    const emu_allocation *allocation = emu_allocation_at(&warp->worker->launch->machine->memory, address);
    if (allocation) return allocation->space == space;
    return space == PTX_GLOBAL && emu_space_of(address) != PTX_SHARED && emu_space_of(address) != PTX_LOCAL;
}

static bool test_space(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_operand result = instruction->operands[0], address = instruction->operands[1];
    uint32_t *answers = emu_lanes_of(warp->frame, result);
    emu_require_defined(warp, instruction, address, lanes, "is used as an address");
    EMU_EACH_OF (lane, lanes)
        answers[lane] = is_in_space(warp, emu_value(warp->frame, address, lane), instruction->form.mode);
    emu_define(warp->frame, result, lanes);
    return true;
}

static void decode_isspacep(emu_decoder *decoder, emu_form *form) {
    form->mode = (uint8_t)take_address_space(decoder);
    emu_result(decoder, PTX_PRED);
    emu_source(decoder, PTX_U64);
    emu_acts(decoder, test_space);
}

static const emu_opcode rows[] = {
    {"mov", decode_mov, "up to 64 bits; packing and unpacking; vectors; addresses; special registers"},
    {"cvta", decode_cvta, "to and from every space, with 64-bit addresses"},
    {"isspacep", decode_isspacep, "every space"},
    {0},
};

const emu_opcode_group emu_move_opcodes = {"Moves and addresses", rows};
