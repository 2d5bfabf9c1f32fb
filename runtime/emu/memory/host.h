// Host memory that kernels can reach. The host's stores are not seen, so all of it counts as defined, but for the words
// of lent memory that hold GH_UNWRITTEN_WORD.
#pragma once

#include "runtime/emu/memory/memory.h"

// The backend's `allocate`, for a request that has `host`.
GH_MUST_USE gh_status emu_map_host(emu_memory *memory, const gh_memory_request *request, gh_memory *out);
// Gives a page of lent memory its marks, as it is committed. `left` bytes of data lie at or after its start.
void emu_mark_lent_page(emu_page *page, int64_t left);
// The reverse, as the page at `offset` is discarded: each byte that is wholly undefined gets its part of that word.
void emu_poison_lent_page(const emu_memory *memory, const emu_allocation *allocation, int64_t offset);
// Moves a managed variable's bytes to `allocation->host`, unless they are there.
GH_MUST_USE gh_status emu_move_to_host(emu_memory *memory, emu_allocation *allocation);
// For memory.c: an allocation that has `host` is being released, and is being forgotten.
void emu_release_host(emu_memory *memory, emu_allocation *allocation);
// Registered memory has no zones. An address that just misses some is moved to its window, where it is out of bounds;
// any other is returned as it is.
uint64_t emu_translate_near_miss(const emu_memory *memory, uint64_t address);
void emu_forget_host_range(emu_memory *memory, emu_allocation *allocation);
