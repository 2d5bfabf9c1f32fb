// Ending a launch, and saying where in it something happened.
#pragma once

#include "runtime/emu/machine/machine.h"

// Ends the launch with a fault or a finding, which it takes. Returns false, for an action to pass on.
bool emu_stop(emu_block *block, gh_report *report);
// The same, with the place of one lane.
bool emu_stop_at(emu_warp *warp, const emu_instruction *instruction, unsigned lane, gh_report *report);
// A thread that has not finished; one that is running, if any is.
emu_witness emu_block_witness(const emu_block *block);
// Sets the report's file, line, block and thread, and returns it.
gh_report *emu_place_report(const emu_launch *launch, emu_witness witness, gh_report *report);
void emu_split_index(uint64_t index, const uint32_t sizes[3], uint32_t out[3]);
// The %ctaid of the block with that `index`.
void emu_block_coordinates(const emu_launch *launch, uint64_t index, uint32_t out[3]);
