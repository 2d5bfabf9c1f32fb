// Making a routine's threaded code; see step.h.
#pragma once

#include "runtime/emu/decode/stepping.h"

// Comes after registers are allocated.
void emu_make_steps(emu_routine *routine);

// Runs one chain of steps for the warp's running lanes.
static inline const emu_step *emu_run_steps(emu_turn *turn, const emu_step *step) {
    const emu_frame *frame = turn->warp->frame;
    size_t mode = turn->watches_wraps | emu_is_wary(frame)      ? EMU_WARY
                  : emu_fills_frame(frame, turn->warp->running) ? EMU_WHOLE
                                                                : EMU_PARTIAL;
    return step->by_mode[mode](step, frame->banks[EMU_REGISTERS], frame->banks[EMU_CONSTANTS] - EMU_IN_CONSTANTS, turn,
                               mode);
}

// Parks the running lanes, which have used up the warp's budget.
void emu_pause_at(emu_warp *warp, const emu_instruction *at);

enum {
    EMU_PAUSES_BEFORE_YIELD = 256, // lanes that have left a loop wait this long for those still in it
};
