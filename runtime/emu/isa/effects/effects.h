// The instructions that do more than compute, and what the rest of the engine needs of them.
#pragma once

#include "runtime/emu/isa/effects/memory_access.h"
#include "runtime/emu/checks/checks.h"
#include "runtime/emu/decode/decode.h"

extern const emu_opcode_group emu_move_opcodes, emu_memory_opcodes, emu_atomic_opcodes, emu_async_opcodes,
    emu_matrix_memory_opcodes, emu_control_opcodes, emu_barrier_opcodes, emu_mbarrier_opcodes, emu_collective_opcodes;

// The types that memory holds.
#define EMU_STORED_TYPES (EMU_ANY_TYPE & ~(EMU_TYPE(PTX_PRED) | EMU_TYPE(PTX_B128)) & (EMU_TYPE(PTX_B1) - 1))

// move.c: instructions for the decoder to emit. Each has one result, and those that take a decoder have one source.

emu_instruction emu_move(const emu_decoder *decoder, unsigned bits);
emu_instruction emu_invariant_move(const emu_decoder *decoder, unsigned bits);
emu_instruction emu_negation(const emu_decoder *decoder);
emu_instruction emu_narrowing(const emu_decoder *decoder);
emu_instruction emu_extension(const emu_decoder *decoder, bool is_signed);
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

// special.c

// Whether it is a size of the block or the grid; if so, sets the source and the place.
bool emu_is_launch_size(const char *name, emu_launch_value *value);
emu_instruction emu_special_read(emu_decoder *decoder, const char *name);

// control.c and library.c

bool emu_do_nothing(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
void emu_decode_return(emu_decoder *decoder);
// The action for a function that the driver provides, given the words of its results and arguments; else NULL.
emu_action *emu_library_function(emu_decoder *decoder, const char *name, size_t results, size_t arguments);

// barrier.c

// All of the warp's strands are at a barrier. Returns whether any of them is ready now.
bool emu_settle_barrier(emu_warp *warp);
void emu_barriers_note_exit(emu_block *block);
// Completes a counted barrier that lacks only warps which have exited. Returns whether there was one.
bool emu_barriers_count_exits(emu_block *block);

// collective.c

// Whether the lanes are the whole warp. If not they wait, and execute the instruction again once they are.
bool emu_converges(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
bool emu_compute_when_converged(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
bool emu_settle_aligned(emu_warp *warp);
bool emu_settle_collectives(emu_warp *warp);

static inline const uint32_t *emu_collective_masks(const emu_strand *strand) {
    return emu_lanes_of(strand->frame, strand->at->operands[strand->at->operand_count - 1]);
}

// async.c

// Ties the lanes' copies in flight to the current phase of an mbarrier.
void emu_entrust_copies(emu_warp *warp, emu_lanes lanes, uint32_t mbarrier, bool phase);
// Lands the block's copies that were tied to the phase before this one.
void emu_land_entrusted_copies(emu_block *block, uint32_t mbarrier, bool phase);
void emu_abandon_copies(emu_warp *warp);
