// A block's shared memory exists only while the block runs. So an access by another block of the cluster must be
// ordered after something that the owner did, and before the exit of some thread of the owner. Relaxed arrivals
// suffice.
#pragma once

#include "runtime/emu/checks/checks.h"

// For an ordinary access to another block's memory.
void emu_peers_observe(const emu_access *access, const emu_span *span);
// For an operation, whose completion async_watch.c holds against the owner's exit. Of the span it reads only the place.
void emu_peers_check_reach(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, const emu_span *span);
