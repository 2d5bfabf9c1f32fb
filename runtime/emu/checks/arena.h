// Small zeroed allocations that are all released together. All zeros is empty.
#pragma once

#include "runtime/base/memory.h"

// Each thread has one, so they keep apart in the cache.
typedef struct emu_arena {
    _Alignas(64) uint8_t *next;
    size_t bytes_left, chunks_used;
    GH_VEC(uint8_t *) chunks;
} emu_arena;

enum { EMU_ARENA_CHUNK_BYTES = 64 << 10 };

void emu_arena_grow(emu_arena *arena);

// `bytes` is a multiple of 8, and no more than a chunk.
static inline void *emu_arena_take(emu_arena *arena, size_t bytes) {
    if (arena->bytes_left < bytes) emu_arena_grow(arena);
    arena->bytes_left -= bytes;
    arena->next += bytes;
    return memset(arena->next - bytes, 0, bytes);
}

// Keeps up to `bytes_kept` of the memory for reuse.
void emu_arena_reset(emu_arena *arena, size_t bytes_kept);
