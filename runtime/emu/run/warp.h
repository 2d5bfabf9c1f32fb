// Running a warp: which strand goes next, and the interpreter's loop.
#pragma once

#include "runtime/emu/run/run.h"

void emu_warp_start(emu_warp *warp, emu_lanes lanes);
uint64_t emu_warp_hash(const emu_warp *warp);
// Runs until every strand waits, or the warp has used up its budget.
void emu_warp_run(emu_warp *warp);
