// Marks the stores to a routine's own local memory.
#pragma once

#include "runtime/emu/translate/translate.h"

void emu_find_private_stores(emu_routine *routine, uint32_t register_count);
