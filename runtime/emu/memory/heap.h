// The heap that kernels allocate from. Each block is an allocation with a window of its own, so it has exact bounds.
// A freed one is barred by a partition until the launch ends, since the checks still refer to its pages.
//
// Only a launch with one worker may call these.
#pragma once

#include "runtime/emu/memory/memory.h"

enum { EMU_MAX_HEAP_CALLS = 1 << 19 }; // of malloc, in one launch

// Sets `*out_address` to 0 if the heap is full. `where` is interned.
GH_MUST_USE gh_status emu_heap_allocate(emu_memory *memory, int device, uint64_t bytes, const char *where,
                                        uint64_t *out_address);
// False, with no effect, unless a live block starts there.
bool emu_heap_free(emu_memory *memory, uint64_t address, const char *where);
// Releases what was freed, and tells any backend's listener of each new block that is left. Returns whether other
// launches had a part in this one's use of the heap: it left a block, freed one of theirs, or found no room.
bool emu_heap_end_launch(emu_memory *memory, const gh_backend *backend);
// Frees all of the device's blocks, and sets the size of its heap.
void emu_heap_reset(emu_memory *memory, int device, uint64_t bytes);
void emu_heap_destroy(emu_memory *memory);
