// The decoder that carries lend the integer opcodes.
#pragma once

#include "runtime/emu/isa/values/values.h"

// The .cc forms of add, sub and mad, after that modifier has been taken.
void emu_decode_carry_out(emu_decoder *decoder, emu_modifiers *modifiers, emu_arithmetic operation);
