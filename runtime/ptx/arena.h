// Memory that is handed out in pieces and released all at once.
#pragma once

#include <stddef.h>

// All zeros is empty.
typedef struct ptx_arena {
    struct ptx_arena_block *blocks;
    char *next;
    size_t left;
} ptx_arena;

// Zeroed and aligned to 8 bytes.
__attribute__((returns_nonnull)) void *ptx_arena_alloc(ptx_arena *arena, size_t size);
// NULL when `size` is 0.
void *ptx_arena_copy(ptx_arena *arena, const void *bytes, size_t size);
// A copy of `size` bytes, followed by a NUL.
__attribute__((returns_nonnull)) char *ptx_arena_string(ptx_arena *arena, const char *bytes, size_t size);
void ptx_arena_free(ptx_arena *arena);

#define PTX_NEW(arena, type) ((type *)ptx_arena_alloc(arena, sizeof(type)))
// A copy of a GH_VEC's items.
#define PTX_KEEP(arena, vec) ptx_arena_copy(arena, (vec)->items, (vec)->count * sizeof(__typeof__(*(vec)->items)))
