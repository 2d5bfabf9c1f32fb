// Register allocation.
#pragma once

#include "runtime/emu/translate/translate.h"

void emu_allocate_registers(emu_routine *routine, uint32_t register_count);
