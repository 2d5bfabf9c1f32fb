// Fast handlers for float arithmetic.
#pragma once

#include "runtime/emu/isa/values/real.h"

// The flags of min and max.
enum {
    EMU_KEEPS_NAN = EMU_FIRST_OWN_FLAG,
    EMU_XOR_SIGNS = EMU_KEEPS_NAN << 1,
    EMU_MAGNITUDES = EMU_KEEPS_NAN << 2,
    EMU_THREE_SOURCES = EMU_KEEPS_NAN << 3
};

// Picks the handler for a form that float.c has decoded, whose result has `type`.
void emu_computes_float(emu_decoder *decoder, const emu_modifiers *modifiers, ptx_type type, emu_handler *general);

// a * b + c with its lowest bit set if it is inexact, so that rounding it to a narrower type rounds only once.
float emu_fma_to_odd(float a, float b, float c);
