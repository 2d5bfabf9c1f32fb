// Marks the loads that only guarded stores use, and those stores.
#pragma once

#include "runtime/emu/translate/translate.h"

void emu_postpone_reads(emu_routine *routine, uint32_t register_count);
