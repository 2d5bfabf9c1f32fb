// Entering and leaving routines.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// Gives the lanes a frame, and parks them at its start. Returns NULL if that ended the launch.
emu_frame *emu_enter(emu_warp *warp, const emu_routine *routine, const emu_instruction *call, emu_lanes lanes);
bool emu_do_nothing(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
void emu_decode_return(emu_decoder *decoder);
