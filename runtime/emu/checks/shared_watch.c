// The race check's view of a block's shared memory. A barrier of the whole block orders everything before it, and
// between two barriers most words are only read, or belong to one thread. So an access is first only put in a list. It
// is stamped (stamps.h) once another has come near that could race with it, and recorded in the shadow only if the
// stamps cannot rule a race out.
#include "runtime/emu/checks/shared_watch.h"
#include "runtime/emu/checks/async_watch.h"
#include "runtime/emu/checks/shadow.h"
#include "runtime/emu/checks/thinning.h"

enum { WORD_BYTES = 4, ZONES = 64, MIN_THINNED = 1 << 12, MAX_DEFERRED = 1 << 16, THREAD_BITS = 10 };

static uint32_t word_count(const emu_block *block) { return block->worker->launch->shared_bytes / WORD_BYTES; }

static uint32_t page_count(const emu_block *block) { return block->worker->launch->shared_bytes / EMU_PAGE_BYTES + 1; }

void emu_watch_start(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    emu_watch_reset(block);
    watch->epoch = GH_MAX(watch->epoch, watch->phase);
    while (block->worker->launch->shared_bytes > (uint32_t)ZONES << watch->zone_shift) watch->zone_shift++;
}

static emu_shadow *shadow_at(emu_block *block, uint32_t at) {
    emu_shared_watch *watch = &block->watch;
    if (!watch->shadows) watch->shadows = gh_alloc(page_count(block), sizeof *watch->shadows);
    emu_shadow **shadow = &watch->shadows[at / EMU_PAGE_BYTES];
    if (!*shadow) *shadow = emu_shadow_create(&watch->arena);
    return *shadow;
}

// Stamps the deferred accesses of those kinds that lie in those zones, and any others that have been asked for.
static void stamp_deferred(emu_block *block, unsigned kinds, uint64_t zones) {
    emu_shared_watch *watch = &block->watch;
    if (kinds & ~watch->stamped_kinds || zones & ~watch->stamped_zones) watch->scanned = 0;
    watch->stamped_kinds |= kinds;
    watch->stamped_zones |= zones;
    for (; watch->scanned < watch->deferred.count; watch->scanned++) {
        emu_deferred *item = &watch->deferred.items[watch->scanned];
        if (item->is_stamped || !emu_is_among(item->kind, watch->stamped_kinds)) continue;
        item->is_stamped = emu_zones_of(watch, &item->places) & watch->stamped_zones;
        if (item->is_stamped) emu_stamps_add(block, item);
    }
}

// How many lanes in a row, from `lane` on, have consecutive bytes of one page.
static unsigned run_from(const emu_places *places, emu_lanes left, unsigned lane) {
    const uint32_t *at = places->at;
    unsigned end = lane + 1;
    if (places->pattern == EMU_DENSE && at[lane] / EMU_PAGE_BYTES == at[emu_last_lane(left)] / EMU_PAGE_BYTES) {
        return emu_last_lane(left) + 1 - lane;
    }
    while (end < EMU_LANES && left >> end & 1 && at[end] == at[end - 1] + places->size && at[end] % EMU_PAGE_BYTES)
        end++;
    return end - lane;
}

static void record(emu_block *block, emu_deferred *item) {
    emu_places *places = &item->places;
    emu_visit visit = {.warp = &block->warps[item->warp],
                       .arena = &block->watch.arena,
                       .extras = &block->watch.extras,
                       .kind = item->kind,
                       .site = item->site,
                       .size = places->size,
                       .precedes_sync = item->epoch < emu_epoch_of(&block->warps[item->warp])};
    emu_list_places(places);
    for (emu_lanes left = places->lanes; left;) {
        visit.lane = emu_first_lane(left);
        unsigned count = run_from(places, left, visit.lane);
        visit.shadow = shadow_at(block, places->at[visit.lane]);
        visit.begin = places->at[visit.lane] % EMU_PAGE_BYTES;
        visit.end = visit.begin + count * visit.size;
        emu_shadow_record(&visit, item->supersedes);
        left &= ~emu_lane_range(visit.lane, count);
    }
}

void emu_watch_flush(emu_block *block) {
    GH_EACH (item, &block->watch.deferred) {
        if (!item->is_stamped) emu_stamps_add(block, item);
        record(block, item);
    }
    block->watch.deferred.count = block->watch.scanned = 0;
}

void emu_watch_make_room(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    if (watch->deferred.count >= MIN_THINNED) emu_thin_deferred(block);
    if (2 * watch->deferred.count < watch->deferred.capacity) return;
    if (watch->deferred.capacity >= MAX_DEFERRED) {
        emu_watch_flush(block);
    } else {
        GH_RESERVE(&watch->deferred, watch->deferred.capacity + 1);
    }
}

void emu_watch_note_warp_barrier(emu_warp *warp) {
    emu_shared_watch *watch = &warp->block->watch;
    if (!watch->kinds) return;
    if (watch->kinds & ~EMU_TIMELESS_KINDS || watch->epoch == EMU_LAST_EPOCH) emu_watch_flush(warp->block);
    if (watch->epoch == EMU_LAST_EPOCH) emu_stamps_renumber(warp->block);
    warp->order.epoch = ++watch->epoch;
}

GH_INLINE bool has_tags(const uint32_t *in_flight, const emu_places *places, uint32_t words) {
    uint32_t any[EMU_MAX_ACCESS_BYTES / WORD_BYTES] = {0};
    EMU_EACH_OF (lane, places->lanes) {
        const uint32_t *tags = in_flight + places->at[lane] / WORD_BYTES;
        for (uint32_t word = 0; word < words; word++) any[word] |= tags[word];
    }
    for (uint32_t word = 1; word < words; word++) any[0] |= any[word];
    return any[0];
}

static bool meets_copy(const emu_shared_watch *watch, emu_places *places) {
    emu_list_places(places);
    if (places->size <= WORD_BYTES) return has_tags(watch->in_flight, places, 1);
    if (places->size == 4 * WORD_BYTES) return has_tags(watch->in_flight, places, 4);
    return has_tags(watch->in_flight, places, places->size / WORD_BYTES);
}

static void refine_for(emu_block *block, emu_access_kind kind, uint32_t size) {
    if (emu_is_among(kind, EMU_WRITE_KINDS) && size << block->watch.refinements < EMU_COARSEST_GRANULE)
        emu_stamps_refine(block, size);
}

// Which other writes a write stores the same value as, and so does not race with; see exemptions.c.
typedef enum agreement { WITH_NONE, WITH_OWN_LANES, WITH_ALL } agreement;

GH_INLINE bool is_safe(emu_block *block, emu_deferred *item, agreement agrees) {
    emu_shared_watch *watch = &block->watch;
    emu_places *places = &item->places;
    uint64_t zones = emu_zones_of(watch, places);
    unsigned rivals = emu_rivals_of(item->kind), near = 0;
    if (watch->flight_zones & zones && meets_copy(watch, places)) return false;
    // One lane's flag is no reason to make every stamp small.
    refine_for(block, item->kind,
               places->lanes & (places->lanes - 1) ? places->size : GH_MAX(places->size, WORD_BYTES));
    EMU_EACH_OF (kind, rivals & watch->kinds) near |= watch->zones[kind] & zones ? 1U << kind : 0;
    if (near) stamp_deferred(block, near, zones);
    EMU_EACH_OF (kind, near & ~(1U << item->kind)) {
        if (!emu_stamps_precede(block, kind, item)) return false;
    }
    if (agrees) return agrees == WITH_ALL || emu_stamps_precede(block, EMU_WRITE, item);
    // The lanes of a write may race with each other, unless they are dense.
    if (!emu_is_among(item->kind, near) && (!emu_is_among(item->kind, rivals) || places->pattern == EMU_DENSE))
        return true;
    return item->is_stamped = emu_stamps_claim(block, item);
}

bool emu_watch_is_safe(emu_block *block, emu_deferred *item) { return is_safe(block, item, WITH_NONE); }

static agreement agreement_of(const emu_access *access, const emu_places *places) {
    const uint8_t *values = access->stored->bytes, *memory = access->warp->block->shared;
    size_t size = access->size;
    bool changes_nothing = !access->warp->worker->launch->request->is_strict;
    for (emu_lanes left = places->lanes, same; left; left &= ~same) {
        unsigned first = emu_first_lane(left);
        same = 0;
        EMU_EACH_LANE (i) same |= emu_lane_bits[i] & left & -(emu_lanes)(places->at[i] == places->at[first]);
        EMU_EACH_OF (lane, same & (same - 1)) {
            if (memcmp(values + lane * size, values + first * size, size)) return WITH_NONE;
        }
        changes_nothing = changes_nothing && !memcmp(memory + places->at[first], values + first * size, size);
    }
    return changes_nothing ? WITH_ALL : WITH_OWN_LANES;
}

// Many kernels have a whole warp, or a whole block, store one value.
static bool defers_same_value(const emu_access *access, emu_deferred *item) {
    emu_block *block = access->warp->block;
    agreement agrees = item->kind == EMU_WRITE ? agreement_of(access, &item->places) : WITH_NONE;
    if (!agrees || !is_safe(block, item, agrees)) return false;
    emu_watch_note(&block->watch, EMU_WRITE, emu_zones_of(&block->watch, &item->places));
    block->watch.deferred.count++;
    return true;
}

static uint32_t copy_tag(uint32_t site, uint32_t warp, unsigned lane) {
    return (site + 1) << THREAD_BITS | (warp * EMU_LANES + lane);
}

// Returns how many words had no tag.
GH_INLINE uint32_t set_tags(uint32_t *in_flight, const emu_deferred *copy, emu_lanes lanes, uint32_t words) {
    uint32_t added[4] = {0}, first_tag = copy_tag(copy->site, copy->warp, 0);
    EMU_EACH_OF (lane, lanes) {
        uint32_t *tags = in_flight + copy->places.at[lane] / WORD_BYTES;
        for (uint32_t word = 0; word < words; word++) added[word] += !tags[word];
        for (uint32_t word = 0; word < words; word++) tags[word] = first_tag + lane;
    }
    return added[0] + added[1] + added[2] + added[3];
}

// Adds some lanes, whose places it has, to a copy.
static void put_in_flight(emu_block *block, emu_deferred *copy, emu_lanes lanes) {
    emu_shared_watch *watch = &block->watch;
    uint32_t words = copy->places.size / WORD_BYTES;
    if (!watch->in_flight) watch->in_flight = gh_alloc(word_count(block), sizeof *watch->in_flight);
    watch->in_flight_count +=
        words == 4 ? set_tags(watch->in_flight, copy, lanes, 4) : set_tags(watch->in_flight, copy, lanes, words);
    watch->flight_zones |= emu_zones_of(watch, &copy->places);
    copy->places.lanes |= lanes;
}

bool emu_watch_passes(const emu_access *access, const emu_places *places) {
    emu_block *block = access->warp->block;
    emu_deferred *item = access->is_async ? access->context : emu_watch_next(block);
    emu_watch_label(item, access->warp, access->instruction, emu_watch_kind_of(access));
    item->supersedes = access->kind == EMU_UPDATE && access->ordering & EMU_OBSERVES;
    item->places = *places;
    if (!access->is_async) return emu_watch_defers(block, item, item->kind) || defers_same_value(access, item);
    bool passes = emu_watch_is_safe(block, item);
    // What it may have stamped must be forgotten at the next barrier.
    block->watch.kinds |= 1U << EMU_WRITE;
    item->places.lanes = 0;
    item->places.pattern = EMU_SCATTERED;
    if (passes) put_in_flight(block, item, access->lanes);
    return passes;
}

emu_shadow *emu_watch_admit(const emu_access *access, const emu_span *span) {
    emu_block *block = span->owner;
    emu_deferred item;
    item.places.lowest = span->at;
    item.places.end = span->at + span->count * access->size;
    item.places.lanes = emu_lane_range(span->lane, span->count);
    item.places.size = (uint8_t)access->size;
    item.places.pattern = EMU_DENSE;
    emu_watch_label(&item, access->warp, access->instruction, emu_watch_kind_of(access));
    if (block->watch.deferred.count) emu_watch_flush(block);
    refine_for(block, item.kind, access->size);
    if (block == access->warp->block && item.places.end == span->at + span->length) {
        emu_stamps_add(block, &item);
    } else {
        item.places.end = span->at + span->length;
        emu_stamps_crowd(block, item.kind, span->at, item.places.end);
    }
    emu_watch_note(&block->watch, item.kind, emu_zones_of(&block->watch, &item.places));
    return shadow_at(block, span->at);
}

void emu_watch_reset(emu_block *block) {
    emu_shared_watch *watch = &block->watch;
    if (!watch->kinds) return;
    EMU_EACH_OF (kind, watch->kinds) watch->zones[kind] = 0;
    watch->written_zones = watch->stamped_zones = 0;
    watch->kinds = watch->stamped_kinds = 0;
    watch->deferred.count = watch->scanned = 0;
    if (watch->epoch == EMU_LAST_EPOCH) emu_stamps_renumber(block);
    watch->phase = ++watch->epoch;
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
    emu_places *places = &copy->places;
    for (unsigned i = 0; i < span->count; i++) places->at[span->lane + i] = span->at + i * access->size;
    places->lowest = places->lanes ? GH_MIN(places->lowest, span->at) : span->at;
    places->end = GH_MAX(places->end, span->at + span->length);
    put_in_flight(access->warp->block, copy, emu_lane_range(span->lane, span->count));
}

void emu_watch_finish_copy(emu_warp *warp, const emu_deferred *copy) {
    emu_shared_watch *watch = &warp->block->watch;
    emu_deferred *write = emu_watch_next(warp->block);
    *write = *copy;
    write->epoch = emu_epoch_of(warp);
    write->is_stamped = false;
    emu_watch_note(watch, EMU_WRITE, emu_zones_of(watch, &write->places));
    watch->deferred.count++;
    if (warp->block->async) emu_async_record_copy(warp, copy);
}

// Returns how many words were still the copy's.
GH_INLINE uint32_t clear_tags(uint32_t *in_flight, const emu_deferred *copy, uint32_t words) {
    uint32_t cleared[4] = {0}, first_tag = copy_tag(copy->site, copy->warp, 0);
    EMU_EACH_OF (lane, copy->places.lanes) {
        uint32_t *tags = in_flight + copy->places.at[lane] / WORD_BYTES;
        for (uint32_t word = 0; word < words; word++) {
            uint32_t is_own = -(uint32_t)(tags[word] == first_tag + lane);
            tags[word] &= ~is_own;
            cleared[word] -= is_own;
        }
    }
    return cleared[0] + cleared[1] + cleared[2] + cleared[3];
}

void emu_watch_land_copy(emu_block *block, const emu_deferred *copy) {
    uint32_t words = copy->places.size / WORD_BYTES, *in_flight = block->watch.in_flight;
    block->watch.in_flight_count -= words == 4 ? clear_tags(in_flight, copy, 4) : clear_tags(in_flight, copy, words);
    if (!block->watch.in_flight_count) block->watch.flight_zones = 0;
}

bool emu_watch_copy_at(const emu_block *block, uint32_t at, emu_witness *out) {
    uint32_t tag = block->watch.in_flight[at / WORD_BYTES];
    *out = (emu_witness){block->index, tag % EMU_MAX_THREADS, (tag >> THREAD_BITS) - 1};
    return tag;
}
