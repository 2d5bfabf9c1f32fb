// Running a value instruction in the general case: some lanes, several results, undefined sources.
#pragma once

#include "runtime/emu/access/access.h"

// Runs an instruction's handler, and its flow if needed.
void emu_compute(emu_warp *warp, emu_frame *frame, const emu_instruction *instruction, emu_lanes lanes);
// Runs a value instruction in `lanes`, those of the running lanes that its guard lets through.
void emu_compute_guarded(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
