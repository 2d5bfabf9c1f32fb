// Dropping moves, and computations whose results nothing reads.
#pragma once

#include "runtime/emu/program.h"

// For a routine that has been laid out and analysed, and whose registers are yet to be allocated.
void emu_simplify(emu_routine *routine, uint32_t register_count);
