// The race check's view of a block's shared memory. A barrier of the whole block orders everything before it, and
// between two barriers most words are only read, or written just once. So an access first only stamps its words. It is
// recorded in the shadow later, and only if some word turns out to have had two accesses that could race.
#include "runtime/emu/checks/shared_watch.h"
#include "runtime/emu/checks/async_watch.h"
#include "runtime/emu/checks/shadow.h"

enum { WORD_BYTES = 4, MAX_DEFERRED = 4096, MAX_COMPARED = 24, THREAD_BITS = 10 };

static uint32_t word_count(const emu_block *block) { return block->worker->launch->shared_bytes / WORD_BYTES; }

static uint32_t page_count(const emu_block *block) { return block->worker->launch->shared_bytes / EMU_PAGE_BYTES + 1; }

// A stamp left from 255 phases ago only costs a closer look.
static uint8_t *stamps_for(emu_block *block, emu_access_kind kind) {
    emu_shared_watch *watch = &block->watch;
    if (!watch->stamps[kind]) watch->stamps[kind] = emu_alloc_lanes(word_count(block));
    watch->kinds |= 1U << kind;
    return watch->stamps[kind];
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

GH_INLINE bool stamp_lanes(uint8_t *stamps, uint8_t phase, const emu_deferred *item, bool tests, bool sets) {
    const uint32_t *at = item->at, size = item->size;
    emu_lanes lanes = item->lanes;
    if (item->is_dense) {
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

static void stamp(emu_block *block, const emu_deferred *item) {
    stamp_lanes(stamps_for(block, item->kind), block->watch.phase, item, false, true);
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
static unsigned run_from(const emu_deferred *item, emu_lanes left, unsigned lane) {
    unsigned end = lane + 1;
    if (item->is_dense && item->at[lane] / EMU_PAGE_BYTES == item->at[emu_last_lane(left)] / EMU_PAGE_BYTES) {
        return emu_last_lane(left) + 1 - lane;
    }
    while (end < EMU_LANES && left >> end & 1 && item->at[end] == item->at[end - 1] + item->size &&
           item->at[end] % EMU_PAGE_BYTES) {
        end++;
    }
    return end - lane;
}

static void record(emu_block *block, const emu_deferred *item) {
    emu_visit visit = {.warp = &block->warps[item->warp],
                       .arena = &block->watch.arena,
                       .extras = &block->watch.extras,
                       .kind = item->kind,
                       .site = item->site,
                       .size = item->size};
    for (emu_lanes left = item->lanes; left;) {
        visit.lane = emu_first_lane(left);
        unsigned count = run_from(item, left, visit.lane);
        visit.shadow = shadow_at(block, item->at[visit.lane]);
        visit.begin = item->at[visit.lane] % EMU_PAGE_BYTES;
        visit.end = visit.begin + count * visit.size;
        emu_shadow_record(&visit, item->supersedes);
        left &= ~emu_lane_range(visit.lane, count);
    }
}

void emu_watch_flush(emu_block *block) {
    stamp_deferred(block);
    GH_EACH (item, &block->watch.deferred) record(block, item);
    block->watch.deferred.count = block->watch.stamped = block->watch.unstamped = 0;
}

// The free slot after the deferred accesses. Filling it has no effect until count_deferred is called.
static emu_deferred *next_deferred(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    if (watch->deferred.count == MAX_DEFERRED) emu_watch_flush(block);
    if (watch->deferred.count == watch->deferred.capacity) GH_RESERVE(&watch->deferred, watch->deferred.count + 1);
    return &watch->deferred.items[watch->deferred.count];
}

static void count_deferred(emu_shared_watch *watch, emu_access_kind kind) {
    watch->deferred.count++;
    watch->kinds |= 1U << kind;
    watch->unstamped |= 1U << kind;
}

static bool meets_copy(const emu_shared_watch *watch, const emu_deferred *item) {
    uint32_t any = 0;
    EMU_EACH_OF (lane, item->lanes) {
        const uint32_t *tags = watch->in_flight + item->at[lane] / WORD_BYTES;
        any |= item->size == 4 * WORD_BYTES ? tags[0] | tags[1] | tags[2] | tags[3]
                                            : tags[0] | tags[(item->size - 1) / WORD_BYTES];
    }
    return any || item->size > 4 * WORD_BYTES;
}

// The place that lane 0 of a dense access has, or would have.
static uint32_t lane_0_place(const emu_deferred *item) {
    return item->lowest - emu_first_lane(item->lanes) * item->size;
}

// While a phase has had few accesses, and all are deferred, it is quickest to look at each. That also sees past a
// thread that comes back to its own element.
static bool is_apart_from_all(const emu_shared_watch *watch, const emu_deferred *item) {
    if (!item->is_dense || watch->deferred.count > MAX_COMPARED || watch->arena.chunks_used) return false;
    unsigned rivals = emu_rivals_of(item->kind);
    GH_EACH (other, &watch->deferred) {
        if (!(rivals >> other->kind & 1) || other->end <= item->lowest || item->end <= other->lowest) continue;
        if (!other->is_dense || other->warp != item->warp || other->size != item->size ||
            lane_0_place(other) != lane_0_place(item))
            return false;
    }
    return true;
}

static bool might_race(emu_block *block, emu_deferred *item) {
    emu_shared_watch *watch = &block->watch;
    unsigned rivals = watch->kinds & emu_rivals_of(item->kind) & ~(1U << item->kind);
    if (watch->in_flight_count && meets_copy(watch, item)) return true;
    if (is_apart_from_all(watch, item)) return false;
    if (emu_rivals_of(item->kind) & watch->unstamped) stamp_deferred(block);
    EMU_EACH_OF (rival, rivals) {
        if (stamp_lanes(watch->stamps[rival], watch->phase, item, true, false)) return true;
    }
    if (!emu_is_among(item->kind, emu_rivals_of(item->kind))) return false;
    // Two lanes of this write may have the same word, so each stamps its own before the next is tested.
    item->is_stamped = true;
    return stamp_lanes(stamps_for(block, item->kind), watch->phase, item, true, true);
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

bool emu_watch_defers(const emu_access *access, const emu_places *places) {
    emu_warp *warp = access->warp;
    emu_shared_watch *watch = &warp->block->watch;
    emu_deferred *item = access->is_async ? access->context : next_deferred(warp->block);
    memcpy(item->at, places->at, sizeof item->at);
    item->lanes = access->lanes;
    item->site = emu_user_site(warp, warp->frame, access->instruction);
    item->warp = (uint8_t)warp->index;
    item->kind = (uint8_t)emu_watch_kind_of(access);
    item->size = (uint8_t)access->size;
    item->supersedes = access->kind == EMU_UPDATE && access->ordering & EMU_OBSERVES;
    item->is_dense = places->is_dense;
    item->is_stamped = false;
    item->lowest = places->lowest;
    item->end = places->end;
    bool is_safe = !might_race(warp->block, item);
    if (access->is_async) {
        item->lanes = 0;
        item->is_dense = false;
        if (is_safe) put_in_flight(warp->block, item, access->lanes);
    } else if (is_safe) {
        count_deferred(watch, item->kind);
    }
    return is_safe;
}

emu_shadow *emu_watch_admit(const emu_access *access, const emu_span *span) {
    emu_block *block = span->owner;
    uint32_t first = span->at / WORD_BYTES, last = (span->at + span->length - 1) / WORD_BYTES;
    if (block->watch.deferred.count) emu_watch_flush(block);
    memset(stamps_for(block, emu_watch_kind_of(access)) + first, block->watch.phase, last - first + 1);
    return shadow_at(block, span->at);
}

void emu_watch_reset(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    if (!watch->kinds) return;
    watch->phase = watch->phase % UINT8_MAX + 1;
    watch->kinds = watch->unstamped = 0;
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

void emu_watch_start_copy(const emu_access *access, const emu_span *span) {
    emu_deferred *copy = access->context;
    for (unsigned i = 0; i < span->count; i++) copy->at[span->lane + i] = span->at + i * access->size;
    put_in_flight(access->warp->block, copy, emu_lane_range(span->lane, span->count));
}

void emu_watch_finish_copy(emu_warp *warp, const emu_deferred *copy) {
    emu_deferred *write = next_deferred(warp->block);
    *write = *copy;
    write->is_stamped = false;
    count_deferred(&warp->block->watch, EMU_WRITE);
    if (warp->block->async) emu_async_record_copy(warp, copy);
}

// Returns how many words were still the copy's.
GH_INLINE uint32_t clear_tags(uint32_t *in_flight, const emu_deferred *copy, uint32_t words) {
    uint32_t cleared = 0, first_tag = copy_tag(copy->site, copy->warp, 0);
    EMU_EACH_OF (lane, copy->lanes) {
        uint32_t *tags = in_flight + copy->at[lane] / WORD_BYTES;
        for (uint32_t word = 0; word < words; word++) {
            bool is_own = tags[word] == first_tag + lane;
            tags[word] &= is_own - 1U;
            cleared += is_own;
        }
    }
    return cleared;
}

void emu_watch_land_copy(emu_block *block, const emu_deferred *copy) {
    block->watch.in_flight_count -= copy->size == 4 * WORD_BYTES
                                        ? clear_tags(block->watch.in_flight, copy, 4)
                                        : clear_tags(block->watch.in_flight, copy, copy->size / WORD_BYTES);
}

bool emu_watch_copy_at(const emu_block *block, uint32_t at, emu_witness *out) {
    uint32_t tag = block->watch.in_flight[at / WORD_BYTES];
    *out = (emu_witness){block->index, tag % EMU_MAX_THREADS, (tag >> THREAD_BITS) - 1};
    return tag;
}
