// The order in which a launch's clusters start. A position is a place in that order.
#pragma once

#include "runtime/emu/machine/machine.h"

// Place number `turn` of `count`, going round from a start and in a direction that `random` picks.
static inline uint32_t emu_rotated(uint64_t random, uint32_t turn, uint32_t count) {
    uint32_t start = (uint32_t)((random >> 32) * count >> 32), place = start + (random & 1 ? turn : count - turn);
    return place < count ? place : place - count;
}

// The cluster's number in the grid.
uint64_t emu_cluster_at(const emu_launch *launch, uint64_t position);
// Takes the next position that nothing has started. Returns false if there is none.
bool emu_claim_position(emu_worker *worker, uint64_t *out);
