// The instructions that decoding itself needs: moves, conversions between widths, and bringing a warp together.
#pragma once

#include "runtime/emu/decode/decode.h"
#include "runtime/emu/machine/machine.h"

emu_instruction emu_move(const emu_decoder *decoder, unsigned bits);
emu_instruction emu_invariant_move(const emu_decoder *decoder, unsigned bits);
emu_instruction emu_negation(const emu_decoder *decoder);
emu_instruction emu_narrowing(const emu_decoder *decoder);
emu_instruction emu_extending(const emu_decoder *decoder, bool is_signed);
emu_instruction emu_local_address(uint32_t number, int64_t offset);
// Between a register of `bits` and its equal `parts`, the lowest first.
emu_instruction emu_packing(const emu_decoder *decoder, unsigned bits, unsigned parts);
emu_instruction emu_unpacking(const emu_decoder *decoder, unsigned bits, unsigned parts);
// Makes the instruction in hand add `base`, a multiple of 2^32, to a 64-bit address.
void emu_computes_rebasing(emu_decoder *decoder, uint64_t base);
// From 64 bits to two words.
emu_instruction emu_halving(const emu_decoder *decoder);
// Moves between a register and the words of a call's parameter.
void emu_emit_parameter_read(emu_decoder *decoder, emu_operand to, ptx_type type, const ptx_variable *from,
                             uint64_t offset);
void emu_emit_parameter_write(emu_decoder *decoder, const ptx_variable *to, uint64_t offset, emu_operand from);
// Gives the lanes one defined value.
void emu_set_uniform(emu_warp *warp, emu_operand to, uint64_t value, emu_lanes lanes);
// Whether the lanes are the whole warp. If not they wait, and execute the instruction again once they are.
bool emu_converges(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
bool emu_compute_when_converged(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
// The same, for a handler that reads all of its sources before it writes a result.
bool emu_compute_quickly_when_converged(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);

// Whether emu_compute would only run the handler of an instruction that works across the warp. A tool may be watching
// it.
static inline bool emu_needs_no_checks(const emu_warp *warp, const emu_instruction *instruction) {
    const emu_frame *frame = warp->frame;
    emu_lanes suspect = 0;
    for (uint32_t i = 0; frame->undefined_slots && i < instruction->operand_count; i++)
        suspect |= emu_suspect_lanes(frame, instruction->operands[i]);
    return !suspect && !frame->traced_slots;
}

// Whether an instruction may go past emu_compute, which a tool may be watching.
static inline bool emu_allows_shortcuts(const emu_decoder *decoder) {
    return !emu_is_watched(decoder->builder->program) && !decoder->routine->image->is_literal;
}

void emu_copy_slot_avx2(void *to, const void *from);
void emu_copy_slot_avx512(void *to, const void *from);

// Copies a 32-bit register. A handler's wide loads would stall on the narrow stores of a plain memcpy.
static inline void emu_copy_slot(gh_vector_level level, void *to, const void *from) {
    if (level == GH_BASELINE)
        memcpy(to, from, EMU_SLOT_BYTES);
    else
        (level == GH_AVX2 ? emu_copy_slot_avx2 : emu_copy_slot_avx512)(to, from);
}
