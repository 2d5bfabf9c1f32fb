// The race check's fast path for shared memory, and the copies in flight to it.
#pragma once

#include "runtime/emu/checks/checks.h"

// Whether an access to shared memory, at the given places in the block's storage, surely races with nothing so far. If
// so the race check has seen it.
bool emu_watch_defers(const emu_access *access, const emu_places *places);
// The shadow of the span's page, with all that was deferred in it.
struct emu_shadow *emu_watch_admit(const emu_access *access, const emu_span *span);
// Records what was deferred. It must precede any change in what is ordered.
void emu_watch_flush(emu_block *block);
// Forgets the accesses so far, but not the copies in flight.
void emu_watch_reset(emu_block *block);
void emu_watch_free(emu_shared_watch *watch);
// A copy is in flight from its start until it lands. It becomes an ordinary write when its thread waits for it.
void emu_watch_start_copy(const emu_access *access, const emu_span *span);
void emu_watch_finish_copy(emu_warp *warp, const emu_deferred *copy);
void emu_watch_land_copy(emu_block *block, const emu_deferred *copy);
// The copy in flight to the word at `at`, if there is one.
bool emu_watch_copy_at(const emu_block *block, uint32_t at, emu_witness *out);

static inline emu_access_kind emu_block_kind_of(const emu_access *access) {
    return access->update ? EMU_BLOCK_UPDATE : access->stored ? EMU_BLOCK_WRITE : EMU_BLOCK_READ;
}

// The kind that an access to shared memory is recorded as. Only .cta can leave out a thread that reaches that memory,
// and only in a cluster.
static inline emu_access_kind emu_watch_kind_of(const emu_access *access) {
    bool is_narrow = (access->ordering & (EMU_BLOCK_ONLY | EMU_WHOLE_CLUSTER)) == EMU_BLOCK_ONLY &&
                     access->warp->block->cluster->size > 1 && !access->is_mbarrier;
    return is_narrow ? emu_block_kind_of(access) : access->kind;
}
