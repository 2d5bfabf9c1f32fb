// A tensor map in device memory, as a copy reads it.
#pragma once

#include "runtime/emu/isa/effects/bulk.h"

// Reads and checks the map at the generic address in `operand`. Returns false if it ended the launch.
bool emu_fetch_tensor_map(emu_issuer issuer, unsigned operand, gh_tensor_map *out);
