// Host memory that kernels can reach. All of it counts as defined, since the host's stores are not seen.
#pragma once

#include "runtime/emu/memory/memory.h"

// The backend's `allocate`, for a request that has `host`.
GH_MUST_USE gh_status emu_map_host(emu_memory *memory, const gh_memory_request *request, gh_memory *out);
// Moves a managed variable's bytes to `allocation->host`, unless they are there.
GH_MUST_USE gh_status emu_move_to_host(emu_memory *memory, emu_allocation *allocation);
// For memory.c: an allocation that has `host` is being released, and is being forgotten.
void emu_release_host(emu_memory *memory, emu_allocation *allocation);
// Registered memory has no zones. An address that just misses some is moved to its window, where it is out of bounds;
// any other is returned as it is.
uint64_t emu_translate_near_miss(const emu_memory *memory, uint64_t address);
void emu_forget_host_range(emu_memory *memory, emu_allocation *allocation);
