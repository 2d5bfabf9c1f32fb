// Small zeroed allocations that are all released together.
#pragma once

#include "runtime/base/memory.h"

// All zeros is empty. It is not safe to share between threads.
typedef struct gh_arena {
    uint8_t *next;
    size_t bytes_left, chunks_used;
    GH_VEC(uint8_t *) chunks;
    GH_VEC(void *) large; // allocations that would waste much of a chunk
} gh_arena;

enum { GH_ARENA_CHUNK_BYTES = 64 << 10 };

// The slow half of gh_arena_alloc.
__attribute__((returns_nonnull)) void *gh_arena_grow(gh_arena *arena, size_t bytes);

// Zeroed and aligned to 8 bytes. Never NULL.
static inline void *gh_arena_alloc(gh_arena *arena, size_t bytes) {
    bytes = (bytes + 7) & ~(size_t)7;
    if (bytes >= arena->bytes_left) return gh_arena_grow(arena, bytes);
    arena->bytes_left -= bytes;
    arena->next += bytes;
    return memset(arena->next - bytes, 0, bytes);
}

// NULL when `size` is 0.
void *gh_arena_copy(gh_arena *arena, const void *bytes, size_t size);
// A copy of `size` bytes, followed by a NUL.
__attribute__((returns_nonnull)) char *gh_arena_string(gh_arena *arena, const char *bytes, size_t size);
// Releases all allocations, and keeps up to `bytes_kept` of the memory for the next ones.
void gh_arena_reset(gh_arena *arena, size_t bytes_kept);

#define GH_ARENA_NEW(arena, type) ((type *)gh_arena_alloc(arena, sizeof(type)))
// A copy of a GH_VEC's items.
#define GH_ARENA_KEEP(arena, vec) gh_arena_copy(arena, (vec)->items, (vec)->count * sizeof(__typeof__(*(vec)->items)))
