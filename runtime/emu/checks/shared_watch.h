// The race check's fast path for shared memory, and the copies in flight to it.
#pragma once

#include "runtime/emu/checks/stamps.h"

// Before a block starts.
void emu_watch_start(emu_block *block);

// The slow halves of the functions below.
void emu_watch_make_room(emu_block *block);
bool emu_watch_is_safe(emu_block *block, emu_deferred *item);

// The free slot after the deferred accesses, for the places of the next one. Filling it has no effect.
GH_INLINE emu_deferred *emu_watch_next(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    if (watch->deferred.count == watch->deferred.capacity) emu_watch_make_room(block);
    return &watch->deferred.items[watch->deferred.count];
}

GH_INLINE uint64_t emu_zones_of(const emu_shared_watch *watch, const emu_places *places) {
    return (UINT64_C(2) << ((places->end - 1) >> watch->zone_shift)) -
           (UINT64_C(1) << (places->lowest >> watch->zone_shift));
}

GH_INLINE void emu_watch_note(emu_shared_watch *watch, emu_access_kind kind, uint64_t zones) {
    watch->kinds |= 1U << kind;
    watch->zones[kind] |= zones;
    if (emu_is_among(kind, EMU_WRITE_KINDS)) watch->written_zones |= zones;
}

// Sets all of the item but its places.
GH_INLINE void emu_watch_label(emu_deferred *item, const emu_warp *warp, const emu_instruction *instruction,
                               emu_access_kind kind) {
    item->site = emu_user_site(warp, warp->frame, instruction);
    item->epoch = emu_epoch_of(warp);
    item->warp = (uint8_t)warp->index;
    item->kind = (uint8_t)kind;
    item->supersedes = item->is_stamped = false;
}

// Whether the access that fills the free slot surely races with nothing so far. If so the race check has seen it.
GH_INLINE bool emu_watch_defers(emu_block *block, emu_deferred *item, emu_access_kind kind) {
    emu_shared_watch *watch = &block->watch;
    uint64_t zones = emu_zones_of(watch, &item->places);
    bool is_alone = emu_is_among(kind, EMU_LOAD_KINDS) && !((watch->written_zones | watch->flight_zones) & zones);
    if (!is_alone && !emu_watch_is_safe(block, item)) return false;
    emu_watch_note(watch, kind, zones);
    watch->deferred.count++;
    return true;
}

// The same for any access with these places, a copy's included.
bool emu_watch_passes(const emu_access *access, const emu_places *places);
// The shadow of the span's page, with all that was deferred in it.
struct emu_shadow *emu_watch_admit(const emu_access *access, const emu_span *span);
// Records what was deferred. It must precede any change in what is ordered, but for the next one.
void emu_watch_flush(emu_block *block);
// Before a barrier of the whole warp.
void emu_watch_note_warp_barrier(emu_warp *warp);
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
