#include "runtime/emu/decode/stepping.h"

const emu_step *emu_action_step(EMU_STEP_PARAMETERS) { return emu_act_in_step(step, turn, mode, turn->warp->running); }
