// What load_store.c and atomic.c offer the rest of the engine.
#pragma once

#include "runtime/emu/decode/decode.h"
#include "runtime/emu/access/access.h"

// Copies a function's parameter to its place in the frame.
void emu_spill_parameter(emu_decoder *decoder, const ptx_variable *parameter);
// For an instruction that only advises the hardware.
void emu_decode_hint(emu_decoder *decoder, emu_form *form);
// Takes a scope, and gives EMU_BLOCK_ONLY or 0.
unsigned emu_take_scope(emu_decoder *decoder);
// Notes that the kernel could see, or show, the order of its blocks through memory in `space`.
void emu_note_visible_order(emu_decoder *decoder, ptx_space space);
void emu_note_transfer_poll(const emu_transfer *transfer);
// Records the traits of a strong access or a fence, from its ordering.
void emu_note_traits(emu_decoder *decoder, unsigned ordering);
// EMU_READS_FLAG if the race check needs that of this strong read, else 0.
unsigned emu_flag_reading(const emu_warp *warp, const emu_instruction *instruction);

// cluster_barrier.c

void emu_decode_cluster_barrier(emu_decoder *decoder, emu_form *form);

// decode/postponed.c

void emu_postpone_reads(emu_routine *routine, uint32_t register_count);

// A bit for each postponed load that a store uses; in such a load, its own.
static inline uint64_t emu_postponed_loads(const emu_instruction *access) {
    return (uint64_t)access->memory.postponed[1] << 32 | access->memory.postponed[0];
}

static inline void emu_set_postponed_loads(emu_instruction *access, uint64_t loads) {
    access->memory.postponed[0] = (uint32_t)loads;
    access->memory.postponed[1] = (uint32_t)(loads >> 32);
}
