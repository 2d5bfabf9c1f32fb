// Turns registers that hold one value throughout a launch into constants.
#pragma once

#include "runtime/emu/translate/translate.h"

void emu_fold_invariants(emu_routine *routine, uint32_t register_count);
