// The decoder that approximations lend the other float opcodes.
#pragma once

#include "runtime/emu/isa/values/values.h"

// rcp.approx.ftz.f64, or with `root` rsqrt.approx.ftz.f64, after their modifiers have been taken.
void emu_decode_coarse_f64(emu_decoder *decoder, emu_modifiers *modifiers, bool root);
