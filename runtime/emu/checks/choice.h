// Branches on undefined values, as the interpreter's loop calls them.
#pragma once

#include "runtime/emu/checks/checks.h"

// For a branch or an action whose guard is undefined in some running lane. That is reported, unless the instruction
// only chooses values.
void emu_choice_begin(emu_warp *warp, const emu_instruction *instruction);
// For a branch of a frame in which some lanes are choosing, after emu_choice_begin.
void emu_choice_follow(emu_warp *warp, const emu_instruction *branch, emu_lanes taken);
// For an action that has run under a guard, in a frame in which some lanes are choosing.
void emu_choice_end_action(emu_warp *warp, const emu_instruction *instruction);
