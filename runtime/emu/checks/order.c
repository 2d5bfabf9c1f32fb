// Each block counts time, and an access bears the time at which it was made. A barrier of a whole block or warp only
// notes the time, since everything earlier is ordered before everything later. Every other kind of order passes vector
// clocks from thread to thread: a release leaves one at an address or a barrier, and an acquire picks it up.
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/clock.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/locks.h"
#include "runtime/emu/checks/shared_watch.h"

enum { LANE_BITS = 5, THREAD_BITS = 10 };

typedef struct phase_clocks {
    emu_knowledge gathering, completed;
} phase_clocks;

static bool is_checked(const emu_block *block) { return block->worker->launch->checks & GH_CHECK_RACE; }

void emu_knowledge_clear(emu_knowledge *knowledge) {
    emu_clock_release(knowledge->before);
    for (int scope = 0; scope < EMU_SCOPES; scope++) {
        emu_clock_release(knowledge->fenced[scope]);
        emu_clock_release(knowledge->seen[scope]);
    }
    *knowledge = (emu_knowledge){0};
}

static void join(emu_knowledge *into, const emu_knowledge *other) {
    emu_clock_join(&into->before, other->before);
    for (int scope = 0; scope < EMU_SCOPES; scope++) {
        emu_clock_join(&into->fenced[scope], other->fenced[scope]);
        emu_clock_join(&into->seen[scope], other->seen[scope]);
    }
}

// A lane's own knowledge, to be added to.
static emu_knowledge *inform(emu_warp *warp, unsigned lane) {
    if (!warp->order.lanes) warp->order.lanes = gh_alloc(EMU_LANES, sizeof *warp->order.lanes);
    warp->order.informed |= emu_lane_bit(lane);
    warp->block->order.informed_warps |= UINT32_C(1) << warp->index;
    return &warp->order.lanes[lane];
}

// Adds what the lanes know beyond their block.
static void gather(const emu_warp *warp, emu_lanes lanes, emu_knowledge *into) {
    const emu_knowledge *previous = NULL;
    EMU_EACH_OF (lane, lanes & warp->order.informed) {
        const emu_knowledge *own = &warp->order.lanes[lane];
        if (!previous || memcmp(previous, own, sizeof *own)) join(into, own);
        previous = own;
    }
}

void emu_order_depart(emu_warp *warp, emu_lanes lanes, const emu_knowledge *gathered) {
    static const emu_knowledge nothing;
    if (!memcmp(gathered, &nothing, sizeof nothing)) return;
    emu_watch_flush(warp->block);
    // Neighbours mostly know the same, and then can share the outcome.
    emu_knowledge from = {0}, to = {0};
    join(&to, gathered);
    EMU_EACH_OF (lane, lanes) {
        emu_knowledge *own = inform(warp, lane);
        if (memcmp(own, &from, sizeof from)) {
            emu_knowledge_clear(&from);
            emu_knowledge_clear(&to);
            join(&from, own);
            join(&to, own);
            join(&to, gathered);
        }
        emu_knowledge_clear(own);
        join(own, &to);
    }
    emu_knowledge_clear(&from);
    emu_knowledge_clear(&to);
}

// Returns a time after that of every access so far.
static uint64_t tick(emu_block *block) {
    emu_launch *launch = block->worker->launch;
    if (block->watch.deferred.count) emu_watch_flush(block);
    GH_ASSERT(block->order.barrier_time <= block->order.now);
    if (block->order.now < launch->records.last_time) return ++block->order.now;
    launch->clock_overflowed = true;
    return block->order.now;
}

// Clocks tell blocks apart only if they can pass between them.
static uint64_t thread_number(const emu_launch *launch, uint64_t block, uint32_t thread) {
    return (launch->program->order_matters ? block << THREAD_BITS : 0) | thread;
}

static void add_lanes(emu_clock **clock, unsigned levels, uint64_t first, emu_lanes lanes, uint64_t time) {
    while (lanes) {
        unsigned lane = emu_first_lane(lanes), width = lane ? emu_first_lane(lane) : LANE_BITS;
        while (~lanes & emu_lane_range(lane, 1U << width)) width--;
        emu_clock_add(clock, levels, first + lane, width, time);
        lanes &= ~emu_lane_range(lane, 1U << width);
    }
}

// Adds the lanes' accesses so far, and all that is ordered before them by barriers of their whole block or warp.
static void add_own_accesses(emu_warp *warp, emu_lanes lanes, emu_clock **clock) {
    emu_block *block = warp->block;
    const emu_launch *launch = warp->worker->launch;
    unsigned levels = launch->records.clock_levels;
    uint64_t first = thread_number(launch, block->index, warp->index * EMU_LANES);
    emu_clock_add(clock, levels, first, THREAD_BITS, block->order.barrier_time);
    emu_clock_add(clock, levels, first, LANE_BITS, warp->order.sync_time);
    add_lanes(clock, levels, first, lanes, tick(block));
}

void emu_order_arrive(emu_warp *warp, emu_lanes lanes, emu_knowledge *gathered) {
    if (!is_checked(warp->block)) return;
    gather(warp, lanes, gathered);
    add_own_accesses(warp, lanes, &gathered->before);
}

// Moves what single lanes know to their block, or drops it.
static void pool_knowledge(emu_block *block, bool keeps) {
    EMU_EACH_OF (index, block->order.informed_warps) {
        emu_warp *warp = &block->warps[index];
        if (keeps) gather(warp, EMU_ALL_LANES, &block->order.common);
        EMU_EACH_OF (lane, warp->order.informed) emu_knowledge_clear(&warp->order.lanes[lane]);
        warp->order.informed = 0;
    }
    block->order.informed_warps = 0;
}

void emu_order_block_barrier(emu_block *block) {
    if (!is_checked(block)) return;
    emu_watch_reset(block);
    block->order.barrier_time = tick(block);
    pool_knowledge(block, true);
}

void emu_order_warp_barrier(emu_warp *warp, emu_lanes lanes) {
    if (!is_checked(warp->block)) return;
    emu_knowledge gathered = {0};
    if (lanes == warp->live) {
        warp->order.sync_time = tick(warp->block);
        if (!warp->order.informed) return;
        gather(warp, EMU_ALL_LANES, &gathered);
    } else {
        emu_order_arrive(warp, lanes, &gathered);
    }
    emu_order_depart(warp, lanes, &gathered);
    emu_knowledge_clear(&gathered);
}

// All that is ordered before the lanes' next access. The caller releases it.
static emu_clock *happens_before(emu_warp *warp, emu_lanes lanes) {
    emu_clock *clock = NULL;
    emu_clock_join(&clock, warp->block->order.common.before);
    EMU_EACH_OF (lane, lanes & warp->order.informed) emu_clock_join(&clock, warp->order.lanes[lane].before);
    add_own_accesses(warp, lanes, &clock);
    return clock;
}

// Lanes that execute a fence together count as one thread, as they do on a GPU.
void emu_order_fence(emu_warp *warp, emu_lanes lanes, unsigned ordering) {
    if (!is_checked(warp->block)) return;
    emu_knowledge known = {0}, gained = {0};
    emu_locks_note_acquire(warp, lanes, ordering);
    join(&known, &warp->block->order.common);
    gather(warp, lanes, &known);
    for (int scope = 0; ordering & EMU_ACQUIRES && scope < emu_scopes_of(ordering); scope++) {
        emu_clock_join(&gained.before, known.seen[scope]);
    }
    if (ordering & EMU_RELEASES) {
        emu_clock_join(&known.before, gained.before);
        add_own_accesses(warp, lanes, &known.before);
        for (int scope = 0; scope < emu_scopes_of(ordering); scope++)
            emu_clock_join(&gained.fenced[scope], known.before);
    }
    emu_order_depart(warp, lanes, &gained);
    emu_knowledge_clear(&known);
    emu_knowledge_clear(&gained);
}

static gh_map *releases_in(const emu_warp *warp, int scope) {
    return scope == EMU_BLOCK_SCOPE ? &warp->block->order.releases : &warp->worker->launch->releases;
}

bool emu_order_may_publish(const emu_access *access) {
    const emu_warp *warp = access->warp;
    if (access->ordering & EMU_RELEASES) return true;
    return access->ordering & EMU_PUBLISHES &&
           (warp->order.informed || warp->block->order.common.fenced[EMU_BLOCK_SCOPE]);
}

bool emu_order_has_releases(const emu_access *access) {
    return emu_order_may_publish(access) || access->warp->block->order.releases.entries;
}

// A release goes on through its thread's later strong writes to the word, and an acquire reaches back to its thread's
// earlier strong reads of it (the manual's release and acquire patterns). Only a relaxed store makes either matter.
typedef struct pattern_key {
    uint64_t address;
    uint32_t thread;
    uint16_t scope, is_release;
} pattern_key;

static pattern_key key_for(const emu_warp *warp, unsigned lane, uint64_t address, int scope, bool is_release) {
    return (pattern_key){address, warp->index * EMU_LANES + lane, (uint16_t)scope, is_release};
}

static emu_clock *begun_pattern(const emu_warp *warp, pattern_key key) {
    return gh_map_get(&warp->block->order.begun, &key, sizeof key);
}

static void begin_pattern(emu_warp *warp, pattern_key key, emu_clock *added) {
    unsigned needed = EMU_HAS_RELAXED_STORES | (key.is_release ? 0 : EMU_HAS_ACQUIRES);
    if ((warp->worker->launch->program->traits & needed) != needed) return;
    emu_clock *clock = begun_pattern(warp, key);
    emu_clock_join(&clock, added);
    gh_map_set(&warp->block->order.begun, &key, sizeof key, clock);
}

static void observe(const emu_access *access, unsigned lane, uint64_t address, int scopes) {
    emu_warp *warp = access->warp;
    bool acquires = access->ordering & EMU_ACQUIRES;
    for (int scope = 0; scope < scopes; scope++) {
        pattern_key key = key_for(warp, lane, address, scope, false);
        emu_clock *released = gh_map_get(releases_in(warp, scope), &address, sizeof address);
        emu_clock *seen_before = acquires ? begun_pattern(warp, key) : NULL;
        if (!released && !seen_before) continue;
        emu_watch_flush(warp->block);
        emu_knowledge *own = inform(warp, lane);
        emu_clock_join(acquires ? &own->before : &own->seen[scope], released);
        emu_clock_join(&own->before, seen_before);
        if (!acquires) begin_pattern(warp, key, released);
    }
}

static void leave_at(gh_map *releases, uint64_t address, emu_clock *added, bool keeps_old) {
    emu_clock *old = gh_map_get(releases, &address, sizeof address), *clock = NULL;
    if (keeps_old) emu_clock_join(&clock, old);
    emu_clock_join(&clock, added);
    if (clock != old) gh_map_set(releases, &address, sizeof address, clock);
    emu_clock_release(old);
}

// An update adds to what has been released at its address, and a store replaces it.
static void publish(const emu_access *access, unsigned lane, uint64_t address, int scopes) {
    emu_warp *warp = access->warp;
    emu_clock *own = access->ordering & EMU_RELEASES ? happens_before(warp, emu_lane_bit(lane)) : NULL;
    for (int scope = 0; scope < scopes; scope++) {
        emu_clock *added = NULL;
        pattern_key key = key_for(warp, lane, address, scope, true);
        emu_clock_join(&added, own);
        emu_clock_join(&added, begun_pattern(warp, key));
        emu_clock_join(&added, warp->block->order.common.fenced[scope]);
        if (warp->order.informed >> lane & 1) emu_clock_join(&added, warp->order.lanes[lane].fenced[scope]);
        if (own) begin_pattern(warp, key, own);
        emu_clock *left = scope == EMU_DEVICE_SCOPE && emu_locks_withhold(access, lane) ? NULL : added;
        if (left || !access->update) leave_at(releases_in(warp, scope), address, left, access->update);
        emu_clock_release(added);
    }
    emu_clock_release(own);
    emu_locks_note_release(access, lane);
}

void emu_order_observe(const emu_access *access, const emu_span *span) {
    const emu_launch *launch = access->warp->worker->launch;
    if (!emu_order_has_releases(access) && !launch->releases.entries) return;
    int scopes = span->page && launch->program->order_matters ? emu_scopes_of(access->ordering) : 1;
    uint64_t first = span->page ? span->allocation->address + (uint64_t)span->offset : span->at;
    for (unsigned i = 0; i < span->count; i++) {
        uint64_t address = (first + i * access->size) & ~UINT64_C(3);
        if (access->ordering & EMU_OBSERVES) observe(access, span->lane + i, address, scopes);
        if (access->ordering & EMU_PUBLISHES) publish(access, span->lane + i, address, scopes);
    }
}

static phase_clocks *phases_of(emu_block *block, uint32_t mbarrier) {
    phase_clocks *clocks = gh_map_get(&block->order.phases, &mbarrier, sizeof mbarrier);
    if (!clocks) gh_map_set(&block->order.phases, &mbarrier, sizeof mbarrier, clocks = GH_NEW(phase_clocks));
    return clocks;
}

void emu_order_phase_arrive(emu_warp *warp, emu_lanes lanes, uint32_t mbarrier, bool is_relaxed) {
    emu_knowledge *gathering = &phases_of(warp->block, mbarrier)->gathering;
    if (!is_relaxed) {
        emu_order_arrive(warp, lanes, gathering);
        return;
    }
    emu_clock_join(&gathering->before, warp->block->order.common.fenced[EMU_BLOCK_SCOPE]);
    EMU_EACH_OF (lane, lanes & warp->order.informed) {
        emu_clock_join(&gathering->before, warp->order.lanes[lane].fenced[EMU_BLOCK_SCOPE]);
    }
}

void emu_order_phase_complete(emu_block *block, uint32_t mbarrier) {
    phase_clocks *clocks = phases_of(block, mbarrier);
    join(&clocks->completed, &clocks->gathering);
}

void emu_order_phase_depart(emu_warp *warp, emu_lanes lanes, uint32_t mbarrier, bool is_relaxed) {
    const emu_knowledge *completed = &phases_of(warp->block, mbarrier)->completed;
    emu_knowledge seen = {.seen[EMU_BLOCK_SCOPE] = completed->before};
    emu_order_depart(warp, lanes, is_relaxed ? &seen : completed);
}

static bool is_in_clock(const emu_warp *warp, const emu_clock *clock, uint64_t block, uint32_t thread, uint64_t time) {
    const emu_launch *launch = warp->worker->launch;
    if (block != warp->block->index && !launch->program->order_matters) return false;
    return time < emu_clock_time(clock, launch->records.clock_levels, thread_number(launch, block, thread));
}

bool emu_order_knows(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time) {
    if (is_in_clock(warp, warp->block->order.common.before, block, thread, time)) return true;
    return warp->order.informed >> lane & 1 && is_in_clock(warp, warp->order.lanes[lane].before, block, thread, time);
}

bool emu_order_has_seen(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time) {
    for (int scope = 0; scope < EMU_SCOPES; scope++) {
        if (warp->order.unfenced[scope] >> lane & 1) continue;
        const emu_clock *own = warp->order.informed >> lane & 1 ? warp->order.lanes[lane].seen[scope] : NULL;
        if (is_in_clock(warp, own, block, thread, time)) return true;
        if (is_in_clock(warp, warp->block->order.common.seen[scope], block, thread, time)) return true;
    }
    return false;
}

static void release_clock(void *clock) { emu_clock_release(clock); }

static void release_phases(void *item) {
    phase_clocks *clocks = item;
    emu_knowledge_clear(&clocks->gathering);
    emu_knowledge_clear(&clocks->completed);
    free(clocks);
}

void emu_order_reset(emu_block *block) {
    emu_watch_reset(block);
    pool_knowledge(block, false);
    emu_knowledge_clear(&block->order.common);
    gh_map_clear(&block->order.releases, release_clock);
    gh_map_clear(&block->order.begun, release_clock);
    gh_map_clear(&block->order.phases, release_phases);
    block->order.now = block->order.barrier_time = 0;
    for (uint32_t i = 0; i < block->worker->launch->warp_count; i++) {
        emu_warp_order *order = &block->warps[i].order;
        *order = (emu_warp_order){.lanes = order->lanes, .locks = order->locks};
    }
}

void emu_order_end_launch(emu_launch *launch) {
    gh_map_clear(&launch->releases, release_clock);
    gh_map_clear(&launch->flags, NULL);
}
