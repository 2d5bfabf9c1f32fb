// Register allocation.
#pragma once

#include "runtime/emu/translate/translate.h"

void emu_allocate_registers(emu_routine *routine, uint32_t register_count);
// By register: whether some path reads it before writing it. The caller frees the array.
bool *emu_find_unset_registers(emu_routine *routine, uint32_t register_count);
