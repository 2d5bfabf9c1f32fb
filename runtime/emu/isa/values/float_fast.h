// Vectorised handlers for the common forms of float arithmetic.
#pragma once

#include "runtime/emu/operation.h"

// The handlers for a form that float.c has decoded, whose operands all have `type`; NULL if there are none.
const emu_fast *emu_fast_float(const emu_modifiers *modifiers, ptx_type type);

// a * b + c with its lowest bit set if it is inexact, so that rounding it to a narrower type rounds only once.
float emu_fma_to_odd(float a, float b, float c);
