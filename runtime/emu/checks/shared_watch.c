// The race check's view of a block's shared memory. A barrier of the whole block orders everything before it, and
// between two barriers most words are only read, or written just once. So an access first only stamps its words. It is
// recorded in the shadow later, and only if some word turns out to have had two accesses that could race.
#include "runtime/emu/checks/shadow.h"

enum { WORD_BYTES = 4, MAX_DEFERRED = 4096, MAX_COMPARED = 24, THREAD_BITS = 10 };

static uint32_t word_count(const emu_block *block) { return block->worker->launch->shared_bytes / WORD_BYTES; }

static uint32_t page_count(const emu_block *block) { return block->worker->launch->shared_bytes / EMU_PAGE_BYTES + 1; }

// A stamp left from 255 phases ago only costs a closer look.
static uint8_t *stamps_for(emu_block *block, emu_access access) {
    emu_shared_watch *watch = &block->watch;
    if (!watch->stamps[access]) watch->stamps[access] = emu_alloc_lanes(word_count(block));
    watch->accesses |= 1U << access;
    return watch->stamps[access];
}

static emu_shadow *shadow_at(emu_block *block, uint32_t at) {
    emu_shared_watch *watch = &block->watch;
    if (!watch->shadows) watch->shadows = gh_alloc(page_count(block), sizeof *watch->shadows);
    emu_shadow **shadow = &watch->shadows[at / EMU_PAGE_BYTES];
    if (!*shadow) *shadow = emu_shadow_create(&watch->arena);
    return *shadow;
}

// Stamps the lanes' words if `sets`, and returns whether any had the stamp already if `tests`.
GH_INLINE bool stamp_words(uint8_t *stamps, uint8_t phase, const uint32_t *at, emu_lanes lanes, unsigned words,
                            bool tests, bool sets) {
    bool found = false;
    EMU_EACH_OF (lane, lanes) {
        uint8_t *stamp = stamps + at[lane] / WORD_BYTES;
        for (unsigned i = 0; tests && i < words; i++) found |= stamp[i] == phase;
        if (sets) memset(stamp, phase, words);
    }
    return found;
}

GH_INLINE bool stamp_lanes(uint8_t *stamps, uint8_t phase, const emu_deferred *access, bool tests, bool sets) {
    const uint32_t *at = access->at, size = access->size;
    emu_lanes lanes = access->lanes;
    if (access->is_dense) {
        uint32_t first = at[emu_first_lane(lanes)] / WORD_BYTES,
                 count = (at[emu_last_lane(lanes)] + size - 1) / WORD_BYTES + 1 - first;
        bool found = tests && memchr(stamps + first, phase, count);
        if (sets) memset(stamps + first, phase, count);
        return found;
    }
    if (size <= WORD_BYTES) return stamp_words(stamps, phase, at, lanes, 1, tests, sets);
    if (size == 2 * WORD_BYTES) return stamp_words(stamps, phase, at, lanes, 2, tests, sets);
    if (size == 4 * WORD_BYTES) return stamp_words(stamps, phase, at, lanes, 4, tests, sets);
    return stamp_words(stamps, phase, at, lanes, size / WORD_BYTES, tests, sets);
}

static void stamp(emu_block *block, const emu_deferred *access) {
    stamp_lanes(stamps_for(block, access->access), block->watch.phase, access, false, true);
}

// Accesses are stamped only once another has come that could race with them.
static void stamp_deferred(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    watch->unstamped = 0;
    for (; watch->stamped < watch->deferred.count; watch->stamped++) {
        if (!watch->deferred.items[watch->stamped].is_stamped) stamp(block, &watch->deferred.items[watch->stamped]);
    }
}

// How many lanes in a row, from `lane` on, have consecutive bytes of one page.
static unsigned run_from(const emu_deferred *access, emu_lanes left, unsigned lane) {
    unsigned end = lane + 1;
    if (access->is_dense && access->at[lane] / EMU_PAGE_BYTES == access->at[emu_last_lane(left)] / EMU_PAGE_BYTES) {
        return emu_last_lane(left) + 1 - lane;
    }
    while (end < EMU_LANES && left >> end & 1 && access->at[end] == access->at[end - 1] + access->size &&
           access->at[end] % EMU_PAGE_BYTES) {
        end++;
    }
    return end - lane;
}

static void record(emu_block *block, const emu_deferred *access) {
    emu_visit visit = {.warp = &block->warps[access->warp],
                       .arena = &block->watch.arena,
                       .extras = &block->watch.extras,
                       .access = access->access,
                       .site = access->site,
                       .size = access->size};
    for (emu_lanes left = access->lanes; left;) {
        visit.lane = emu_first_lane(left);
        unsigned count = run_from(access, left, visit.lane);
        visit.shadow = shadow_at(block, access->at[visit.lane]);
        visit.begin = access->at[visit.lane] % EMU_PAGE_BYTES;
        visit.end = visit.begin + count * visit.size;
        emu_shadow_record(&visit, access->supersedes);
        left &= ~emu_lane_range(visit.lane, count);
    }
}

void emu_watch_flush(emu_block *block) {
    stamp_deferred(block);
    GH_EACH (access, &block->watch.deferred) record(block, access);
    block->watch.deferred.count = block->watch.stamped = block->watch.unstamped = 0;
}

// The place for one more, which is deferred only once it is counted.
static emu_deferred *next_deferred(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    if (watch->deferred.count == MAX_DEFERRED) emu_watch_flush(block);
    if (watch->deferred.count == watch->deferred.capacity) GH_RESERVE(&watch->deferred, watch->deferred.count + 1);
    return &watch->deferred.items[watch->deferred.count];
}

static void count_deferred(emu_shared_watch *watch, emu_access access) {
    watch->deferred.count++;
    watch->accesses |= 1U << access;
    watch->unstamped |= 1U << access;
}

static bool meets_copy(const emu_shared_watch *watch, const emu_deferred *access) {
    uint32_t any = 0;
    EMU_EACH_OF (lane, access->lanes) {
        const uint32_t *tags = watch->in_flight + access->at[lane] / WORD_BYTES;
        any |= access->size == 4 * WORD_BYTES ? tags[0] | tags[1] | tags[2] | tags[3]
                                              : tags[0] | tags[(access->size - 1) / WORD_BYTES];
    }
    return any || access->size > 4 * WORD_BYTES;
}

// The place that lane 0 of a dense access has, or would have.
static uint32_t lane_0_place(const emu_deferred *access) {
    return access->lowest - emu_first_lane(access->lanes) * access->size;
}

// While a phase has had few accesses, and all are deferred, it is quickest to look at each. That also sees past a
// thread that comes back to its own element.
static bool is_apart_from_all(const emu_shared_watch *watch, const emu_deferred *access) {
    if (!access->is_dense || watch->deferred.count > MAX_COMPARED || watch->arena.chunks_used) return false;
    unsigned rivals = emu_rivals_of(access->access);
    GH_EACH (other, &watch->deferred) {
        if (!(rivals >> other->access & 1) || other->end <= access->lowest || access->end <= other->lowest) continue;
        if (!other->is_dense || other->warp != access->warp || other->size != access->size ||
            lane_0_place(other) != lane_0_place(access))
            return false;
    }
    return true;
}

static bool might_race(emu_block *block, emu_deferred *access) {
    emu_shared_watch *watch = &block->watch;
    unsigned rivals = watch->accesses & emu_rivals_of(access->access) & ~(1U << access->access);
    if (watch->in_flight_count && meets_copy(watch, access)) return true;
    if (is_apart_from_all(watch, access)) return false;
    if (emu_rivals_of(access->access) & watch->unstamped) stamp_deferred(block);
    EMU_EACH_OF (rival, rivals) {
        if (stamp_lanes(watch->stamps[rival], watch->phase, access, true, false)) return true;
    }
    if (!emu_is_among(access->access, emu_rivals_of(access->access))) return false;
    // Its own lanes may meet, so it leaves its stamps as it goes.
    access->is_stamped = true;
    return stamp_lanes(stamps_for(block, access->access), watch->phase, access, true, true);
}

static uint32_t copy_tag(uint32_t site, uint32_t warp, unsigned lane) {
    return (site + 1) << THREAD_BITS | (warp * EMU_LANES + lane);
}

// Adds some lanes, whose places it has, to a copy.
static void put_in_flight(emu_block *block, emu_deferred *copy, emu_lanes lanes) {
    emu_shared_watch *watch = &block->watch;
    uint32_t words = copy->size / WORD_BYTES, added = 0;
    if (!watch->in_flight) watch->in_flight = gh_alloc(word_count(block), sizeof *watch->in_flight);
    EMU_EACH_OF (lane, lanes) {
        uint32_t *tags = watch->in_flight + copy->at[lane] / WORD_BYTES, tag = copy_tag(copy->site, copy->warp, lane);
        for (uint32_t word = 0; word < words; word++) {
            added += !tags[word];
            tags[word] = tag;
        }
    }
    watch->in_flight_count += added;
    copy->lanes |= lanes;
}

bool emu_watch_defers(const emu_transfer *transfer, const emu_places *places) {
    emu_warp *warp = transfer->warp;
    emu_shared_watch *watch = &warp->block->watch;
    emu_deferred *access = transfer->is_async ? transfer->context : next_deferred(warp->block);
    memcpy(access->at, places->at, sizeof access->at);
    access->lanes = transfer->lanes;
    access->site = emu_user_site(warp, warp->frame, transfer->instruction);
    access->warp = (uint8_t)warp->index;
    access->access = (uint8_t)transfer->access;
    access->size = (uint8_t)transfer->size;
    access->supersedes = transfer->access == EMU_UPDATE && transfer->ordering & EMU_OBSERVES;
    access->is_dense = places->is_dense;
    access->is_stamped = false;
    access->lowest = places->lowest;
    access->end = places->end;
    bool is_safe = !might_race(warp->block, access);
    if (transfer->is_async) {
        access->lanes = 0;
        access->is_dense = false;
        if (is_safe) put_in_flight(warp->block, access, transfer->lanes);
    } else if (is_safe) {
        count_deferred(watch, access->access);
    }
    return is_safe;
}

emu_shadow *emu_watch_admit(const emu_transfer *transfer, const emu_span *span) {
    emu_block *block = transfer->warp->block;
    uint32_t first = span->at / WORD_BYTES, last = (span->at + span->length - 1) / WORD_BYTES;
    if (block->watch.deferred.count) emu_watch_flush(block);
    memset(stamps_for(block, transfer->access) + first, block->watch.phase, last - first + 1);
    return shadow_at(block, span->at);
}

void emu_watch_reset(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    if (!watch->accesses) return;
    watch->phase = watch->phase % UINT8_MAX + 1;
    watch->accesses = watch->unstamped = 0;
    watch->deferred.count = watch->stamped = 0;
    if (!watch->arena.chunks_used) return;
    memset(watch->shadows, 0, page_count(block) * sizeof *watch->shadows);
    watch->extras = (emu_extras){0};
    gh_arena_reset(&watch->arena, SIZE_MAX);
}

void emu_watch_free(emu_shared_watch *watch) {
    for (int i = 0; i < EMU_ACCESS_KINDS; i++) free(watch->stamps[i]);
    GH_VEC_FREE(&watch->deferred);
    gh_arena_reset(&watch->arena, 0);
    free(watch->shadows);
    free(watch->in_flight);
}

void emu_watch_start_copy(const emu_transfer *transfer, const emu_span *span) {
    emu_deferred *copy = transfer->context;
    for (unsigned i = 0; i < span->count; i++) copy->at[span->lane + i] = span->at + i * transfer->size;
    put_in_flight(transfer->warp->block, copy, emu_lane_range(span->lane, span->count));
}

void emu_watch_finish_copy(emu_warp *warp, const emu_deferred *copy) {
    emu_deferred *write = next_deferred(warp->block);
    *write = *copy;
    write->is_stamped = false;
    count_deferred(&warp->block->watch, EMU_WRITE);
}

void emu_watch_land_copy(emu_block *block, const emu_deferred *copy) {
    EMU_EACH_OF (lane, copy->lanes) {
        uint32_t *tags = block->watch.in_flight + copy->at[lane] / WORD_BYTES;
        for (uint32_t word = 0; word < copy->size / WORD_BYTES; word++) {
            if (tags[word] != copy_tag(copy->site, copy->warp, lane)) continue;
            tags[word] = 0;
            block->watch.in_flight_count--;
        }
    }
}

bool emu_watch_copy_at(const emu_block *block, uint32_t at, emu_witness *out) {
    uint32_t tag = block->watch.in_flight[at / WORD_BYTES];
    *out = (emu_witness){block->index, tag % EMU_MAX_THREADS, (tag >> THREAD_BITS) - 1};
    return tag;
}
