#include "runtime/emu/checks/arena.h"

void emu_arena_grow(emu_arena *arena) {
    if (arena->chunks_used == arena->chunks.count) GH_PUSH(&arena->chunks, gh_realloc(NULL, EMU_ARENA_CHUNK_BYTES, 1));
    arena->next = arena->chunks.items[arena->chunks_used++];
    arena->bytes_left = EMU_ARENA_CHUNK_BYTES;
}

void emu_arena_reset(emu_arena *arena, size_t bytes_kept) {
    while (arena->chunks.count > bytes_kept / EMU_ARENA_CHUNK_BYTES) free(arena->chunks.items[--arena->chunks.count]);
    if (!arena->chunks.count) GH_VEC_FREE(&arena->chunks);
    arena->chunks_used = arena->bytes_left = 0;
}
