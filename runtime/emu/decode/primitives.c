#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/access/compute.h"
#include "runtime/emu/checks/sync.h"
#include "runtime/emu/decode/emit.h"
#include "runtime/emu/fast.h"

typedef uint32_t eight_lanes __attribute__((vector_size(32)));

GH_FOR_AVX2 void emu_copy_slot_avx2(void *to, const void *from) {
    const eight_lanes *source = from, parts[] = {source[0], source[1], source[2], source[3]};
    for (size_t i = 0; i < GH_COUNT(parts); i++) ((volatile eight_lanes *)to)[i] = parts[i];
}

GH_FOR_AVX512 void emu_copy_slot_avx512(void *to, const void *from) {
    typedef uint32_t sixteen_lanes __attribute__((vector_size(64), aligned(4)));
    const sixteen_lanes *source = from, parts[] = {source[0], source[1]};
    for (size_t i = 0; i < GH_COUNT(parts); i++) ((volatile sixteen_lanes *)to)[i] = parts[i];
}

EMU_THREADED(move_32) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = a[i];
}

// Adds the modifiers' base, which is 0 in a plain move.
EMU_THREADED(move_64) {
    uint64_t *d = operand[0], base = (uint64_t)modifiers->detail[0] << 32;
    const uint64_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = a[i] + base;
}

EMU_THREADED(negate) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = a[i] ^ 1;
}

EMU_THREADED(narrow) {
    uint32_t *d = operand[0];
    const uint64_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = (uint32_t)a[i];
}

EMU_THREADED(extend) {
    uint64_t *d = operand[0], sign = modifiers->detail[0];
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
EMU_FAST(pack_32) {
    uint32_t *d = operand[0], bits = modifiers->detail[0], mask = UINT32_MAX >> (32 - bits);
    _Alignas(64) uint32_t whole[EMU_LANES] = {0};
    for (unsigned part = 0; part < modifiers->mode; part++) {
        const uint32_t *a = operand[1 + part];
        EMU_EACH_LANE (i) whole[i] |= (a[i] & mask) << part * bits;
    }
    EMU_EACH_LANE (i) d[i] = whole[i];
}

EMU_FAST(pack_64) {
    uint64_t *d = operand[0];
    uint32_t bits = modifiers->detail[0], mask = UINT32_MAX >> (32 - bits);
    for (unsigned part = 0; part < modifiers->mode; part++) {
        const uint32_t *a = operand[1 + part];
        EMU_EACH_LANE (i) d[i] = (part ? d[i] : 0) | (uint64_t)(a[i] & mask) << part * bits;
    }
}

EMU_FAST(unpack_32) {
    const uint32_t *a = operand[modifiers->mode];
    uint32_t bits = modifiers->detail[0], mask = UINT32_MAX >> (32 - bits);
    for (unsigned part = 0; part < modifiers->mode; part++) {
        uint32_t *d = operand[part];
        EMU_EACH_LANE (i) d[i] = a[i] >> part * bits & mask;
    }
}

EMU_FAST(unpack_64) {
    const uint64_t *a = operand[modifiers->mode];
    uint32_t bits = modifiers->detail[0], mask = UINT32_MAX >> (32 - bits);
    for (unsigned part = 0; part < modifiers->mode; part++) {
        uint32_t *d = operand[part];
        EMU_EACH_LANE (i) d[i] = (uint32_t)(a[i] >> part * bits) & mask;
    }
}

// The same with two parts, which is by far the commonest.
EMU_THREADED(join_halves) {
    uint32_t *d = operand[0];
    const uint32_t *low = operand[1], *high = operand[2];
    EMU_EACH_LANE (i) d[i] = (low[i] & 0xFFFF) | high[i] << 16;
}

EMU_THREADED(join_words) {
    uint64_t *d = operand[0];
    const uint32_t *low = operand[1], *high = operand[2];
    EMU_EACH_LANE (i) d[i] = low[i] | (uint64_t)high[i] << 32;
}

EMU_THREADED(split_halves) {
    uint32_t *low = operand[0], *high = operand[1];
    const uint32_t *a = operand[2];
    EMU_EACH_LANE (i) {
        uint32_t word = a[i];
        low[i] = word & 0xFFFF;
        high[i] = word >> 16;
    }
}

EMU_THREADED(split_words) {
    uint32_t *low = operand[0], *high = operand[1];
    const uint64_t *a = operand[2];
    EMU_EACH_LANE (i) {
        uint64_t word = a[i];
        low[i] = (uint32_t)word;
        high[i] = (uint32_t)(word >> 32);
    }
}

// In these two, the field has `detail[0]` bits and starts at bit `detail[1]`.
EMU_THREADED(extract) {
    uint32_t *d = operand[0], mask = (UINT32_C(1) << modifiers->detail[0]) - 1, start = modifiers->detail[1];
    uint32_t sign = ptx_type_is_signed(modifiers->type) ? mask / 2 + 1 : 0;
    const uint32_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = ((a[i] >> start & mask) ^ sign) - sign;
}

EMU_THREADED(insert) {
    uint32_t *d = operand[0], start = modifiers->detail[1], mask = ((UINT32_C(1) << modifiers->detail[0]) - 1) << start;
    const uint32_t *word = operand[1], *field = operand[2];
    EMU_EACH_LANE (i) d[i] = (word[i] & ~mask) | (field[i] << start & mask);
}

static emu_instruction mover(const emu_decoder *decoder, const emu_fast *fast, uint32_t results, uint32_t sources,
                             emu_modifiers modifiers) {
    return (emu_instruction){.compute = fast[emu_level(decoder)].handler,
                             .stepper = fast[emu_level(decoder)].stepper,
                             .moves_bits = true,
                             .modifiers = modifiers,
                             .result_count = results,
                             .operand_count = results + sources};
}

static emu_instruction as_copy(emu_instruction instruction, bool is_copy) {
    instruction.role = is_copy ? EMU_COPY : EMU_NO_ROLE;
    return instruction;
}

emu_instruction emu_move(const emu_decoder *decoder, unsigned bits) {
    emu_instruction move = mover(decoder, bits == 64 ? move_64 : move_32, 1, 1, (emu_modifiers){0});
    move.copies = EMU_MOVES;
    return as_copy(move, bits >= 32);
}

emu_instruction emu_invariant_move(const emu_decoder *decoder, unsigned bits) {
    emu_instruction move = emu_move(decoder, bits);
    move.is_invariant = true;
    return move;
}

emu_instruction emu_negation(const emu_decoder *decoder) {
    emu_fast fast = negate[emu_level(decoder)];
    return (emu_instruction){
        .compute = fast.handler, .stepper = fast.stepper, .copies = EMU_NEGATES, .result_count = 1, .operand_count = 2};
}

emu_instruction emu_narrowing(const emu_decoder *decoder) { return mover(decoder, narrow, 1, 1, (emu_modifiers){0}); }

emu_instruction emu_extending(const emu_decoder *decoder, bool is_signed) {
    return mover(decoder, extend, 1, 1, (emu_modifiers){.detail = {is_signed ? UINT32_C(1) << 31 : 0}});
}

emu_instruction emu_packing(const emu_decoder *decoder, unsigned bits, unsigned parts) {
    emu_modifiers modifiers = {.mode = (uint8_t)parts, .detail = {bits / parts}};
    const emu_fast *general = bits == 64 ? pack_64 : pack_32, *of_two = bits == 64 ? join_words : join_halves;
    return as_copy(mover(decoder, parts == 2 && bits > 16 ? of_two : general, 1, parts, modifiers), bits / parts == 32);
}

emu_instruction emu_unpacking(const emu_decoder *decoder, unsigned bits, unsigned parts) {
    emu_modifiers modifiers = {.mode = (uint8_t)parts, .detail = {bits / parts}};
    const emu_fast *general = bits == 64 ? unpack_64 : unpack_32, *in_two = bits == 64 ? split_words : split_halves;
    return as_copy(mover(decoder, parts == 2 && bits > 16 ? in_two : general, parts, 1, modifiers), bits / parts == 32);
}

emu_instruction emu_halving(const emu_decoder *decoder) { return emu_unpacking(decoder, 64, 2); }

void emu_set_uniform(emu_warp *warp, emu_operand to, uint64_t value, emu_lanes lanes) {
    emu_frame *frame = warp->frame;
    bool is_partial = !emu_fills_frame(frame, lanes);
    void *operands[] = {is_partial ? warp->worker->scratch[0] : emu_lanes_of(frame, to), &value};
    (emu_is_wide(to) ? fill_64 : fill_32)[warp->level](NULL, operands, lanes);
    if (is_partial) emu_write_lanes(frame, to, operands[0], lanes);
    emu_define(frame, to, lanes);
}

static bool take_local_address(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    uint64_t address = emu_variable_address(warp->frame->first_local + instruction->modifiers.detail[0]);
    emu_set_uniform(warp, instruction->operands[0], address + (uint64_t)instruction->displacement, lanes);
    return true;
}

emu_instruction emu_local_address(uint32_t number, int64_t offset) {
    return (emu_instruction){.act = take_local_address,
                             .effect = EMU_LOCAL_ADDRESS,
                             .modifiers.detail = {number},
                             .displacement = offset,
                             .result_count = 1,
                             .operand_count = 1};
}

void emu_emit_parameter_read(emu_decoder *decoder, emu_operand to, ptx_type type, const ptx_variable *from,
                             uint64_t offset) {
    emu_operand operands[] = {to, emu_parameter_word(decoder, from, offset),
                              emu_parameter_word(decoder, from, offset + 4)};
    emu_modifiers field = {.type = type, .detail = {to.bits, offset % 4 * 8}};
    emu_emit_guarded(decoder,
                     to.bits == 64   ? emu_packing(decoder, 64, 2)
                     : to.bits == 32 ? emu_move(decoder, 32)
                                     : mover(decoder, extract, 1, 1, field),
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
        emu_emit_guarded(decoder, mover(decoder, insert, 1, 2, (emu_modifiers){.detail = {from.bits, offset % 4 * 8}}),
                         (emu_operand[]){word, word, from});
    }
}

void emu_negates(emu_decoder *decoder) { decoder->instruction.copies = EMU_NEGATES; }

void emu_computes_rebasing(emu_decoder *decoder, uint64_t base) {
    decoder->instruction.modifiers.detail[0] = (uint32_t)(base >> 32);
    decoder->instruction.copies = base ? 0 : EMU_MOVES;
    emu_computes_either(decoder, move_64, NULL);
}

bool emu_converges(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (lanes != warp->live) return emu_wait_at(warp, instruction, lanes, EMU_AT_ALIGNED, 0);
    if (lanes == EMU_ALL_LANES || !(warp->checks & GH_CHECK_SYNC)) return true;
    return emu_sync_check_whole_warp(warp, &(emu_strand){instruction, warp->frame, lanes, EMU_AT_ALIGNED, 0});
}

bool emu_compute_when_converged(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (!emu_converges(warp, instruction, lanes)) return false;
    emu_compute(warp, warp->frame, instruction, lanes);
    return true;
}

bool emu_compute_quickly_when_converged(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (lanes != EMU_ALL_LANES || !emu_needs_no_checks(warp, instruction))
        return emu_compute_when_converged(warp, instruction, lanes);
    void *values[EMU_MAX_OPERANDS];
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        values[i] = emu_lanes_of(warp->frame, instruction->operands[i]);
    instruction->compute(&instruction->modifiers, values, lanes);
    return true;
}
