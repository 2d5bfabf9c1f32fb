// Copies and poisoning, a page at a time. Definedness travels with the bytes.
#pragma once

#include "runtime/emu/memory/memory.h"

// The backend's calls of the same names.
GH_MUST_USE gh_status emu_poison(emu_memory *memory, uint64_t address, uint64_t bytes);
GH_MUST_USE gh_status emu_copy(emu_memory *memory, gh_endpoint to, gh_endpoint from, uint64_t bytes);
