// Completing the block's barriers.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// All of the warp's strands are at a barrier. Returns whether any of them is ready now.
bool emu_settle_barrier(emu_warp *warp);
void emu_barriers_note_exit(emu_block *block);
// Completes a counted barrier that lacks only warps which have exited. Returns whether there was one.
bool emu_barriers_count_exits(emu_block *block);
