// What an instruction tells the scheduler: that its lanes are waiting for others, or should let others go first.
#pragma once

#include "runtime/emu/machine/machine.h"

// Before lanes release for a second time, other threads get a turn. Otherwise those would only ever acquire the later
// release, which orders more than they can rely on. Returns true if it has parked the lanes, to try again.
bool emu_yields_before_release(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
// Tells the scheduler that a lane has read `value` from a place that another thread may change.
void emu_note_poll(emu_warp *warp, const emu_instruction *instruction, uint64_t address, uint64_t value);
