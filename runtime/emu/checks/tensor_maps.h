// Tensor maps in global memory: their fences, and changes to one that a copy may still read.
//
// Copies read a map through a cache of their own. So a write to it needs a release fence, and then an acquire fence in
// each block that uses it. The race check's shadow says who last wrote a map, and whether that is ordered at all; each
// block remembers here which write its acquire fences saw, and which of its copies may not have read the map yet.
//
// This is part of the race check. An address that is not in global memory is ignored.
#pragma once

#include "runtime/emu/checks/checks.h"

// Before a copy begins, and for each operation that it begins.
void emu_maps_check_use(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint64_t address);
void emu_maps_note_use(const emu_operation *operation, uint64_t address);
// Before an instruction that is made for it changes a map.
void emu_maps_check_change(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint64_t address);
// For any other write to global memory, of which each lane makes `size` bytes.
void emu_maps_check_write(emu_warp *warp, const emu_instruction *instruction, const emu_span *span, uint32_t size);

// After tensormap.cp_fenceproxy, which releases only that map.
void emu_maps_note_copy(emu_warp *warp, uint64_t address);
void emu_maps_note_release(emu_warp *warp);
void emu_maps_note_acquire(emu_warp *warp, const emu_instruction *instruction, unsigned lane, uint64_t address);

// A wait for a bulk group also waits until the group's copies have read their maps, however they complete.
void emu_maps_note_commit(emu_warp *warp, emu_lanes lanes);
void emu_maps_note_wait(emu_warp *warp, emu_lanes lanes, uint32_t groups_left);
