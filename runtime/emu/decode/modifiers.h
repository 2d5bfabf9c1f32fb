// Taking an instruction's modifiers, and refusing it.
#pragma once

#include "runtime/emu/decode/decode.h"

// Makes way for a refusal, once the instruction turns out to have a form that its row does not know.
void emu_withdraw_rejection(emu_decoder *decoder);
// Takes a state space; PTX_GENERIC if there is none.
ptx_space emu_take_space(emu_decoder *decoder);
// Takes .v2, .v4 or .v8; 1 if there is none.
unsigned emu_take_vector(emu_decoder *decoder);
// Takes the modifiers that only advise caches. Returns whether one of them calls for a last operand.
bool emu_take_cache_hints(emu_decoder *decoder);
