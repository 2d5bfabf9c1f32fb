#include "runtime/emu/checks/stamps.h"

// A stamp, from its lowest bit: the lane, a bit for several lanes, the warp, a bit for several warps, the epoch.
enum {
    SEVERAL_LANES = 1 << 5,
    WARP_SHIFT = 6,
    SEVERAL_WARPS = 1 << 11,
    WARP_FIELD = SEVERAL_WARPS | (EMU_MAX_WARPS - 1) << WARP_SHIFT,
    EPOCH_SHIFT = 12,
};

typedef int32_t stamp;
typedef enum mode { TEST, ADD, CLAIM } mode;

typedef struct stamper {
    stamp *stamps;
    stamp oldest; // any stamp below this is from before the barrier
    stamp own;    // of lane 0
    unsigned granule_log;
} stamper;

static unsigned granule_log_of(const emu_block *block) {
    return (unsigned)__builtin_ctz(EMU_COARSEST_GRANULE) - block->watch.refinements;
}

static size_t granule_count(const emu_block *block) {
    return (block->worker->launch->shared_bytes >> granule_log_of(block)) + 1;
}

static stamp *stamps_for(emu_block *block, emu_access_kind kind) {
    stamp **stamps = &block->watch.stamps[kind];
    if (!*stamps) *stamps = emu_alloc_lanes(granule_count(block) * sizeof **stamps);
    return *stamps;
}

static stamper stamper_for(const emu_block *block, stamp *stamps, const emu_deferred *item) {
    return (stamper){stamps, (stamp)(block->watch.phase << EPOCH_SHIFT),
                     (stamp)(item->epoch << EPOCH_SHIFT | (uint32_t)item->warp << WARP_SHIFT), granule_log_of(block)};
}

// Which of the three reasons holds is hard to predict, so there is no branch between them.
GH_INLINE bool precedes(stamper s, stamp old, stamp own) {
    stamp harmless_below = GH_MAX(s.oldest, (old ^ s.own) & WARP_FIELD ? 0 : s.own);
    return (old == own ? 0 : old) < harmless_below;
}

// Deferred accesses are not always stamped in their order, so the old stamp may be the later one.
GH_INLINE stamp merged(stamper s, stamp old, stamp own) {
    stamp shared = GH_MAX(old, own) | ((old ^ own) & WARP_FIELD ? SEVERAL_WARPS : SEVERAL_LANES);
    return precedes(s, old, own) ? own : shared;
}

// For consecutive lanes that each have whole granules. `count` is often a constant, and then there is no loop.
GH_INLINE bool stamp_run(stamper s, stamp *stamps, uint32_t count, stamp first, unsigned per_lane_log, mode how) {
    if (how != ADD) {
        int32_t all = 1;
        for (uint32_t i = 0; i < count; i++) all &= precedes(s, stamps[i], first + (stamp)(i >> per_lane_log));
        if (!all) return false;
    }
    for (uint32_t i = 0; how != TEST && i < count; i++) {
        stamp own = first + (stamp)(i >> per_lane_log);
        stamps[i] = how == ADD ? merged(s, stamps[i], own) : own;
    }
    return true;
}

GH_INLINE bool stamp_granule(stamper s, stamp *place, stamp own, mode how) {
    if (how != ADD && __builtin_expect(!precedes(s, *place, own), false)) return false;
    if (how != TEST) *place = how == ADD ? merged(s, *place, own) : own;
    return true;
}

GH_INLINE bool stamp_lane(stamper s, uint32_t at, unsigned lane, uint32_t granules, mode how) {
    stamp *stamps = s.stamps + (at >> s.granule_log);
    for (uint32_t i = 0; i < granules; i++) {
        if (!stamp_granule(s, stamps + i, s.own + (stamp)lane, how)) return false;
    }
    return true;
}

// The old stamps of a whole warp are gathered, so that they can be judged in vectors. Lanes that share a granule
// overwrite each other's stamps, which the second look finds.
GH_INLINE bool stamp_warp(stamper s, const uint32_t *at, mode how) {
    _Alignas(64) stamp old[EMU_LANES], fresh[EMU_LANES], index[EMU_LANES];
    stamp all = 1, overwritten = 0;
    EMU_EACH_LANE (i) index[i] = (stamp)(at[i] >> s.granule_log);
    EMU_EACH_LANE (i) old[i] = s.stamps[index[i]];
    EMU_EACH_LANE (i) all &= precedes(s, old[i], s.own + (stamp)i);
    if (how == TEST || (how == CLAIM && !all)) return all;
    EMU_EACH_LANE (i) fresh[i] = how == ADD ? merged(s, old[i], s.own + (stamp)i) : s.own + (stamp)i;
    _Pragma("GCC unroll 8") for (unsigned i = 0; i < EMU_LANES; i++) s.stamps[index[i]] = fresh[i];
    EMU_EACH_LANE (i) overwritten |= s.stamps[index[i]] ^ fresh[i];
    for (unsigned i = 0; overwritten && i < EMU_LANES; i++) {
        stamp *place = &s.stamps[index[i]];
        *place = how == CLAIM ? old[i] : *place == fresh[i] ? fresh[i] : *place | SEVERAL_LANES;
    }
    return how == ADD || !overwritten;
}

GH_INLINE bool stamp_scattered(stamper s, const emu_places *places, uint32_t granules, mode how) {
    if (granules == 1 && places->lanes == EMU_ALL_LANES) return stamp_warp(s, places->at, how);
    EMU_EACH_OF (lane, places->lanes) {
        if (!stamp_lane(s, places->at[lane], lane, granules, how)) return false;
    }
    return true;
}

GH_INLINE bool stamp_places(stamper s, const emu_places *places, mode how) {
    uint32_t granules = GH_MAX((uint32_t)places->size >> s.granule_log, 1);
    unsigned first = emu_first_lane(places->lanes);
    if (places->pattern == EMU_SCATTERED) {
        return granules == 1 ? stamp_scattered(s, places, 1, how) : stamp_scattered(s, places, granules, how);
    }
    // Two lanes stand for all.
    if (places->pattern == EMU_UNIFORM) {
        if (how == CLAIM && first != emu_last_lane(places->lanes)) return false;
        return stamp_lane(s, places->lowest, first, granules, how) &&
               stamp_lane(s, places->lowest, emu_last_lane(places->lanes), granules, how);
    }
    if (places->size >> s.granule_log) {
        stamp *stamps = s.stamps + (places->lowest >> s.granule_log);
        if (granules == 1 && places->lanes == EMU_ALL_LANES) return stamp_run(s, stamps, EMU_LANES, s.own, 0, how);
        return stamp_run(s, stamps, (places->end - places->lowest) >> s.granule_log, s.own + (stamp)first,
                         (unsigned)__builtin_ctz(granules), how);
    }
    EMU_EACH_OF (lane, places->lanes) {
        if (!stamp_lane(s, places->lowest + (lane - first) * places->size, lane, 1, how)) return false;
    }
    return true;
}

GH_VECTORISED(test_places, (const emu_block *block, stamp *stamps, const emu_deferred *item, bool *out),
              (block, stamps, item, out)) {
    *out = stamp_places(stamper_for(block, stamps, item), &item->places, TEST);
}

GH_VECTORISED(add_places, (const emu_block *block, stamp *stamps, const emu_deferred *item), (block, stamps, item)) {
    stamp_places(stamper_for(block, stamps, item), &item->places, ADD);
}

GH_VECTORISED(claim_places, (const emu_block *block, stamp *stamps, const emu_deferred *item, bool *out),
              (block, stamps, item, out)) {
    *out = stamp_places(stamper_for(block, stamps, item), &item->places, CLAIM);
}

bool emu_stamps_precede(const emu_block *block, emu_access_kind kind, const emu_deferred *item) {
    bool precede = true;
    stamp *stamps = block->watch.stamps[kind];
    if (stamps) test_places[block->warps->level](block, stamps, item, &precede);
    return precede;
}

void emu_stamps_add(emu_block *block, const emu_deferred *item) {
    add_places[block->warps->level](block, stamps_for(block, item->kind), item);
}

bool emu_stamps_claim(emu_block *block, const emu_deferred *item) {
    bool is_claimed;
    claim_places[block->warps->level](block, stamps_for(block, item->kind), item, &is_claimed);
    return is_claimed;
}

void emu_stamps_crowd(emu_block *block, emu_access_kind kind, uint32_t begin, uint32_t end) {
    stamp *stamps = stamps_for(block, kind);
    for (uint32_t i = begin >> granule_log_of(block); i <= (end - 1) >> granule_log_of(block); i++)
        stamps[i] = (stamp)(block->watch.phase << EPOCH_SHIFT) | SEVERAL_WARPS;
}

void emu_stamps_refine(emu_block *block, uint32_t size) {
    emu_shared_watch *watch = &block->watch;
    GH_ASSERT(size >> granule_log_of(block) == 0);
    unsigned steps = granule_log_of(block) - (unsigned)__builtin_ctz(size);
    watch->refinements += (uint8_t)steps;
    for (int kind = 0; kind < EMU_ACCESS_KINDS; kind++) {
        stamp *coarse = watch->stamps[kind];
        if (!coarse) continue;
        watch->stamps[kind] = NULL;
        stamp *fine = stamps_for(block, kind);
        for (size_t i = 0, count = granule_count(block); i < count; i++) fine[i] = coarse[i >> steps];
        free(coarse);
    }
}

// All that matters of an epoch is whether it is before the barrier, its warp's present one, or between the two.
void emu_stamps_renumber(emu_block *block) {
    enum { PAST = 1, PRESENT };
    emu_shared_watch *watch = &block->watch;
    GH_ASSERT(!watch->deferred.count);
    for (int kind = 0; kind < EMU_ACCESS_KINDS; kind++) {
        stamp *stamps = watch->stamps[kind];
        for (size_t i = 0; stamps && i < granule_count(block); i++) {
            uint32_t epoch = (uint32_t)stamps[i] >> EPOCH_SHIFT, warp = (uint32_t)stamps[i] >> WARP_SHIFT;
            stamp fresh = epoch == emu_epoch_of(&block->warps[warp % EMU_MAX_WARPS]) ? PRESENT : PAST;
            stamps[i] = epoch < watch->phase ? 0 : fresh << EPOCH_SHIFT | stamps[i] % (1 << EPOCH_SHIFT);
        }
    }
    for (uint32_t i = 0; i < block->worker->launch->warp_count; i++) block->warps[i].order.epoch = PRESENT;
    watch->phase = PAST;
    watch->epoch = PRESENT;
}
