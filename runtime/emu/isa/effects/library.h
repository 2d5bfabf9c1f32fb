// The functions that the driver provides to kernels: vprintf and __assertfail.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// The action for a function that the driver provides, given the words of its results and arguments; else NULL.
emu_action *emu_library_function(emu_decoder *decoder, const char *name, size_t results, size_t arguments);
