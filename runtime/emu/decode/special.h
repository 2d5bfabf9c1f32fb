// Special registers.
#pragma once

#include "runtime/emu/decode/decode.h"

// Whether it is a size of the block or the grid; if so, sets the source and the place.
bool emu_is_launch_size(const char *name, emu_launch_value *value);
emu_instruction emu_special_read(emu_decoder *decoder, const char *name);
