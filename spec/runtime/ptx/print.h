// Lets ptxas judge what the parser understood.
#pragma once

#include "runtime/ptx/ptx.h"

// Adds PTX that means the same as the module. Names inside functions change; pragmas and debugging data are dropped.
void ptx_print(const ptx_module *module, gh_text *out);
