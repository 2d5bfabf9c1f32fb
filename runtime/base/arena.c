#include "runtime/base/arena.h"

void *gh_arena_grow(gh_arena *arena, size_t bytes) {
    if (bytes > GH_ARENA_CHUNK_BYTES / 4) {
        void *own = gh_alloc(bytes, 1);
        GH_PUSH(&arena->large, own);
        return own;
    }
    if (arena->chunks_used == arena->chunks.count) GH_PUSH(&arena->chunks, gh_realloc(NULL, GH_ARENA_CHUNK_BYTES, 1));
    uint8_t *chunk = arena->chunks.items[arena->chunks_used++];
    arena->next = chunk + bytes;
    arena->bytes_left = GH_ARENA_CHUNK_BYTES - bytes;
    return memset(chunk, 0, bytes);
}

void *gh_arena_copy(gh_arena *arena, const void *bytes, size_t size) {
    return size ? memcpy(gh_arena_alloc(arena, size), bytes, size) : NULL;
}

char *gh_arena_string(gh_arena *arena, const char *bytes, size_t size) {
    char *copy = gh_arena_alloc(arena, size + 1);
    if (size) memcpy(copy, bytes, size);
    return copy;
}

void gh_arena_reset(gh_arena *arena, size_t bytes_kept) {
    while (arena->chunks.count > bytes_kept / GH_ARENA_CHUNK_BYTES) free(arena->chunks.items[--arena->chunks.count]);
    if (!arena->chunks.count) GH_VEC_FREE(&arena->chunks);
    GH_EACH (own, &arena->large) free(*own);
    GH_VEC_FREE(&arena->large);
    arena->chunks_used = arena->bytes_left = 0;
}
