// For each granule of a block's shared memory and each kind of access: who has made one since the block's last barrier.
//
// A stamp names a thread and its warp's epoch, which advances at each barrier of the whole warp. Where accesses that
// nothing orders meet, it names several lanes or several warps instead. Stamps only ever err towards a race.
#pragma once

#include "runtime/emu/checks/checks.h"

// Whether every access of that kind that has been stamped at the item's places is ordered before it.
bool emu_stamps_precede(const emu_block *block, emu_access_kind kind, const emu_deferred *item);
void emu_stamps_add(emu_block *block, const emu_deferred *item);
// Both at once, for the item's own kind, and lane by lane. If it fails, some lanes may have been stamped.
bool emu_stamps_claim(emu_block *block, const emu_deferred *item);
// Stamps [begin, end) as accessed by several warps.
void emu_stamps_crowd(emu_block *block, emu_access_kind kind, uint32_t begin, uint32_t end);
// Makes granules no larger than `size`, so that neighbours which write that much do not seem to race.
void emu_stamps_refine(emu_block *block, uint32_t size);

enum { EMU_COARSEST_GRANULE = 16, EMU_LAST_EPOCH = (1 << 19) - 1 };

static inline uint32_t emu_epoch_of(const emu_warp *warp) {
    return GH_MAX(warp->order.epoch, warp->block->watch.phase);
}

// Numbers the epochs afresh, once they have run out. No deferred access may be left.
void emu_stamps_renumber(emu_block *block);
