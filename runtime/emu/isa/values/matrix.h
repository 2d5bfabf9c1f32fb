// The dense products of a warp that have no `.kind`. The row for mma is in isa/effects/mma.c, with the others.
#pragma once

#include "runtime/emu/operation.h"

void emu_decode_dense_mma(emu_decoder *decoder, emu_modifiers *modifiers);
