// alloca and the stack pointer.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// At a routine's start: gives it a stack, if it needs one.
void emu_prepare_stack(emu_decoder *decoder);
