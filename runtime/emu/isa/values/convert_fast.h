// Fast handlers for conversions that have a float on either side.
#pragma once

#include "runtime/emu/isa/values/real.h"

enum { EMU_TO_INTEGRAL = EMU_FIRST_OWN_FLAG };

// Picks the handler for a form that convert.c has decoded.
void emu_computes_conversion(emu_decoder *decoder, const emu_modifiers *modifiers, ptx_type to, ptx_type from,
                             emu_handler *general);
