#pragma once

#include "runtime/emu/pointers.h"
#include "runtime/emu/program.h"

// Adds the constants that the routine's global addresses are made from. Registers must not have been allocated yet.
void emu_trace_pointers(const emu_routine *routine, uint32_t register_count, emu_pointers *pointers);
