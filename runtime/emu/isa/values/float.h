// The decoder that floats lend the integer opcodes.
#pragma once

#include "runtime/emu/isa/values/values.h"

// The float forms of an opcode that also has integer ones.
void emu_decode_float(emu_decoder *decoder, emu_modifiers *modifiers, emu_arithmetic operation);
