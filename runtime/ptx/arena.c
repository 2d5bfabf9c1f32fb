#include "runtime/ptx/arena.h"

#include "runtime/base/memory.h"

enum { BLOCK_BYTES = 32 << 10, ALIGNMENT = 8 };

typedef struct ptx_arena_block {
    struct ptx_arena_block *next;
    char bytes[];
} ptx_arena_block;

static char *add_block(ptx_arena *arena, size_t size) {
    ptx_arena_block *block = gh_alloc(1, sizeof *block + size);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *ptx_arena_alloc(ptx_arena *arena, size_t size) {
    size = gh_round_up(size, ALIGNMENT);
    if (size > BLOCK_BYTES / 4) return add_block(arena, size);
    if (size >= arena->left) {
        arena->next = add_block(arena, BLOCK_BYTES);
        arena->left = BLOCK_BYTES;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void *ptx_arena_copy(ptx_arena *arena, const void *bytes, size_t size) {
    return size ? memcpy(ptx_arena_alloc(arena, size), bytes, size) : NULL;
}

char *ptx_arena_string(ptx_arena *arena, const char *bytes, size_t size) {
    char *copy = ptx_arena_alloc(arena, size + 1);
    if (size) memcpy(copy, bytes, size);
    return copy;
}

void ptx_arena_free(ptx_arena *arena) {
    for (ptx_arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (ptx_arena){0};
}
