// A kernel's calls of malloc and free.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// As emu_library_function.
emu_action *emu_heap_function(emu_decoder *decoder, const char *name, size_t results, size_t arguments);
