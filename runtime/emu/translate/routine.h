// Decoding one function.
#pragma once

#include "runtime/emu/translate/translate.h"

// Fills in the routine, or its `refusal`. The routines that it calls are added to the program.
void emu_decode_routine(emu_builder *builder, emu_routine *routine);
