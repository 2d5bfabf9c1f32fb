// What the steppers of actions share; see step.h.
#pragma once

#include "runtime/emu/machine/machine.h"

enum { EMU_BUDGET = 1024 }; // of a warp

// Whether the checks are following some value in the frame.
static inline bool emu_is_wary(const emu_frame *frame) {
    return frame->undefined_slots | frame->traced_slots | frame->choosing;
}

static inline const emu_step *emu_step_at(const emu_frame *frame, const emu_instruction *instruction) {
    return frame->routine->steps + (instruction - frame->routine->code.items);
}

// The step of an action without a guard. An action may have a stepper of its own, for frames that the checks are not
// following, and fall back on this one.
emu_stepper emu_action_step;

// One that gives the checks something to follow ends the chain.
GH_INLINE const emu_step *emu_act_in_step(const emu_step *step, emu_turn *turn, size_t mode, emu_lanes lanes) {
    if (!step->instruction->act(turn->warp, step->instruction, lanes)) return NULL;
    const emu_frame *frame = turn->warp->frame;
    if (emu_is_wary(frame)) return step + 1;
    uint8_t *registers = frame->banks[EMU_REGISTERS], *constants = frame->banks[EMU_CONSTANTS] - EMU_IN_CONSTANTS;
    EMU_GO_ON(1);
}
