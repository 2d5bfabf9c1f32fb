// Each block counts time, and an access bears the time at which it was made. A barrier of a whole block or warp only
// notes the time, since everything earlier is ordered before everything later. Every other kind of order passes vector
// clocks from thread to thread: a release leaves one at an address or a barrier, and an acquire picks it up.
//
// A number in a clock is a view, a block and a slot. Most launches have one view, and a slot for each thread. One with
// compact addresses, or that overlaps its predecessor, has more:
// - Further slots are agents. An agent's time counts completions, such as an mbarrier's phases.
// - Further views are copies of the first, taken at proxy fences and the like. They travel with it, so "an access, a
//   fence and this thread are ordered, in that sequence" is one look-up.
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/clock.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/locks.h"
#include "runtime/emu/checks/shared_watch.h"

enum { LANE_BITS = 5, THREAD_BITS = 10, VIEW_BITS = 3 };

static bool is_checked(const emu_block *block) { return block->worker->launch->checks & GH_CHECK_RACE; }

void emu_order_lay_out(emu_launch *launch, unsigned block_bits) {
    bool has_agents = launch->program->is_compact || launch->predecessor;
    emu_record_layout *layout = &launch->records;
    layout->slot_bits = has_agents ? EMU_AGENT_BITS : THREAD_BITS;
    layout->view_shift = (uint8_t)(layout->slot_bits + block_bits);
    layout->clock_levels = (uint8_t)(layout->view_shift + (has_agents ? VIEW_BITS : 0));
}

static bool has_peers(const emu_block *block) { return block->is_compact && block->cluster->size > 1; }

// A cluster of one block has nothing to keep under its own scope.
static int next_scope(const emu_warp *warp, int scope) {
    return scope == EMU_BLOCK_SCOPE && warp->block->cluster->size == 1 ? EMU_DEVICE_SCOPE : scope + 1;
}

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

static bool are_equal(const emu_knowledge *a, const emu_knowledge *b) {
    uintptr_t difference = (uintptr_t)a->before ^ (uintptr_t)b->before;
    for (int scope = 0; scope < EMU_SCOPES; scope++) {
        difference |= ((uintptr_t)a->fenced[scope] ^ (uintptr_t)b->fenced[scope]) |
                      ((uintptr_t)a->seen[scope] ^ (uintptr_t)b->seen[scope]);
    }
    return !difference;
}

// The first of the lanes, and those straight after it that know the same.
static emu_lanes run_of_equals(const emu_knowledge *all, emu_lanes lanes) {
    const emu_knowledge *first = &all[emu_first_lane(lanes)];
    emu_lanes left = lanes & (lanes - 1);
    while (left && are_equal(first, &all[emu_first_lane(left)])) left &= left - 1;
    return lanes & ~left;
}

// Adds what the lanes know beyond their block.
static void gather(const emu_warp *warp, emu_lanes lanes, emu_knowledge *into) {
    for (emu_lanes left = lanes & warp->order.informed; left; left &= ~run_of_equals(warp->order.lanes, left)) {
        join(into, &warp->order.lanes[emu_first_lane(left)]);
    }
}

// `count` holders of the clock `old` take `fresh` instead.
static void move_references(emu_clock *old, emu_clock *fresh, uint32_t count) {
    if (fresh) fresh->references += count;
    if (old) old->references -= count - 1;
    emu_clock_release(old);
}

// Gives `outcome` to lanes that all know what `first`, the first of them, does.
static void share(emu_knowledge *first, emu_lanes lanes, const emu_knowledge *outcome) {
    uint32_t count = (uint32_t)__builtin_popcount(lanes);
    move_references(first->before, outcome->before, count);
    for (int scope = 0; scope < EMU_SCOPES; scope++) {
        move_references(first->fenced[scope], outcome->fenced[scope], count);
        move_references(first->seen[scope], outcome->seen[scope], count);
    }
    EMU_EACH_OF (distance, lanes >> emu_first_lane(lanes)) first[distance] = *outcome;
}

void emu_order_depart(emu_warp *warp, emu_lanes lanes, const emu_knowledge *gathered) {
    static const emu_knowledge nothing;
    if (!lanes || are_equal(gathered, &nothing)) return;
    emu_watch_flush(warp->block);
    // Neighbours mostly know the same, and then can share the outcome.
    emu_knowledge *all = inform(warp, emu_first_lane(lanes)) - emu_first_lane(lanes);
    warp->order.informed |= lanes;
    for (emu_lanes left = lanes, same; left; left &= ~same) {
        emu_knowledge *first = &all[emu_first_lane(left)], outcome = {0};
        same = run_of_equals(all, left);
        join(&outcome, first);
        join(&outcome, gathered);
        share(first, same, &outcome);
        emu_knowledge_clear(&outcome);
    }
}

static uint64_t advance(emu_block *block) {
    emu_launch *launch = block->worker->launch;
    GH_ASSERT(block->order.barrier_time <= block->order.now);
    if (block->order.now < launch->records.last_time) return ++block->order.now;
    launch->clock_overflowed = true;
    return block->order.now;
}

// Returns a time after that of every access so far.
static uint64_t tick(emu_block *block) {
    if (block->watch.deferred.count) emu_watch_flush(block);
    return advance(block);
}

uint64_t emu_order_tick(emu_warp *warp) { return tick(warp->block); }

// Clocks tell blocks apart only if they can pass between them.
static uint64_t thread_number(const emu_launch *launch, uint64_t block, uint32_t thread) {
    if (!launch->program->order_matters) block = launch->cluster_size == 1 ? 0 : block % launch->cluster_size;
    return block << launch->records.slot_bits | thread;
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
        for (emu_lanes left = warp->order.informed, same; left; left &= ~same) {
            emu_knowledge *first = &warp->order.lanes[emu_first_lane(left)];
            same = run_of_equals(warp->order.lanes, left);
            if (keeps) join(&block->order.common, first);
            share(first, same, &(emu_knowledge){0});
        }
        warp->order.informed = 0;
    }
    block->order.informed_warps = 0;
}

void emu_order_block_barrier(emu_block *block) {
    if (!is_checked(block)) return;
    // The barrier orders nothing for the other blocks of the cluster, if they can reach this one's data.
    if (!has_peers(block) || !(block->worker->launch->program->traits & EMU_HAS_PEER_DATA)) emu_watch_reset(block);
    block->order.barrier_time = tick(block);
    pool_knowledge(block, true);
}

void emu_order_warp_barrier(emu_warp *warp, emu_lanes lanes) {
    if (!is_checked(warp->block)) return;
    emu_knowledge gathered = {0};
    if (lanes == warp->live) {
        emu_watch_note_warp_barrier(warp);
        warp->order.sync_time = advance(warp->block);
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
    const emu_clock *previous = NULL;
    EMU_EACH_OF (lane, lanes & warp->order.informed) {
        if (warp->order.lanes[lane].before != previous) emu_clock_join(&clock, warp->order.lanes[lane].before);
        previous = warp->order.lanes[lane].before;
    }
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
        for (int scope = 0; scope < emu_scopes_of(ordering); scope = next_scope(warp, scope))
            emu_clock_join(&gained.fenced[scope], known.before);
    }
    emu_order_depart(warp, lanes, &gained);
    emu_knowledge_clear(&known);
    emu_knowledge_clear(&gained);
}

static gh_map *releases_in(const emu_warp *warp, int scope) {
    if (scope == EMU_CLUSTER_SCOPE) return &warp->block->cluster->releases;
    return scope == EMU_BLOCK_SCOPE ? &warp->block->order.releases : &warp->worker->launch->releases;
}

bool emu_order_may_publish(const emu_access *access) {
    const emu_warp *warp = access->warp;
    if (access->ordering & EMU_RELEASES) return true;
    return access->ordering & EMU_PUBLISHES &&
           (warp->order.informed || warp->block->order.common.fenced[EMU_BLOCK_SCOPE]);
}

bool emu_order_has_releases(const emu_access *access) {
    const emu_block *block = access->warp->block;
    return emu_order_may_publish(access) || block->order.releases.entries || block->cluster->releases.entries;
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
    for (int scope = 0; scope < scopes; scope = next_scope(warp, scope)) {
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
    for (int scope = 0; scope < scopes; scope = next_scope(warp, scope)) {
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
    int widest = span->page && launch->program->order_matters ? EMU_DEVICE_SCOPE : EMU_CLUSTER_SCOPE;
    int scopes = GH_MIN(emu_scopes_of(access->ordering), widest + 1);
    uint64_t first = span->page ? span->allocation->address + (uint64_t)span->offset
                                : emu_cluster_address(span->owner->rank, span->at);
    for (unsigned i = 0; i < span->count; i++) {
        uint64_t address = (first + i * access->size) & ~UINT64_C(3);
        if (access->ordering & EMU_OBSERVES) observe(access, span->lane + i, address, scopes);
        if (access->ordering & EMU_PUBLISHES) publish(access, span->lane + i, address, scopes);
    }
}

emu_phases *emu_phases_of(emu_block *block, uint32_t mbarrier) {
    emu_block *owner = emu_owner_of(block, mbarrier);
    gh_map *all = &(owner ? owner : block)->order.phases;
    emu_phases *phases = gh_map_get(all, &mbarrier, sizeof mbarrier);
    if (!phases) gh_map_set(all, &mbarrier, sizeof mbarrier, phases = GH_NEW(emu_phases));
    return phases;
}

void emu_phases_clear(emu_phases *phases) {
    emu_knowledge_clear(&phases->gathering);
    emu_knowledge_clear(&phases->completed);
}

void emu_order_phase_arrive(emu_warp *warp, emu_lanes lanes, emu_phases *phases, bool is_relaxed) {
    emu_block *block = warp->block;
    emu_knowledge *gathering = &phases->gathering;
    if (!is_checked(block)) return;
    if (!is_relaxed) {
        emu_order_arrive(warp, lanes, gathering);
        if (block->cluster->size > 1) emu_clock_join(&gathering->before, block->order.common.before);
        if (block->async && phases != &block->cluster->barrier) {
            if (block->cluster->size == 1) emu_clock_join(&gathering->before, block->order.common.before);
            emu_clock_graft(&gathering->before, VIEW_BITS, EMU_HANDED_BACK, gathering->before, EMU_ORDERED);
        }
        return;
    }
    emu_clock_join(&gathering->before, block->order.common.fenced[EMU_BLOCK_SCOPE]);
    EMU_EACH_OF (lane, lanes & warp->order.informed) {
        emu_clock_join(&gathering->before, warp->order.lanes[lane].fenced[EMU_BLOCK_SCOPE]);
    }
    if (has_peers(block)) emu_order_add_view(warp, lanes, EMU_EXECUTED, gathering);
}

void emu_order_phase_complete(const emu_launch *launch, emu_phases *phases) {
    phases->late = phases->has_operations ? phases->next : (emu_ticket){0};
    if (phases->has_operations) memset(phases->failed_waits, 0, sizeof phases->failed_waits);
    phases->has_operations = false;
    if (phases->next.time) {
        emu_order_add_ticket(launch, &phases->gathering, phases->next);
        phases->next.time++;
    }
    join(&phases->completed, &phases->gathering);
}

void emu_order_phase_depart(emu_warp *warp, emu_lanes lanes, const emu_phases *phases, bool is_relaxed) {
    if (!is_relaxed) {
        emu_order_depart(warp, lanes, &phases->completed);
        return;
    }
    emu_knowledge seen = {.seen[EMU_BLOCK_SCOPE] = phases->completed.before};
    if (has_peers(warp->block)) {
        emu_clock_graft(&seen.before, VIEW_BITS, EMU_EXECUTED, phases->completed.before, EMU_ORDERED);
        emu_clock_graft(&seen.before, VIEW_BITS, EMU_EXECUTED, phases->completed.before, EMU_EXECUTED);
    }
    emu_order_depart(warp, lanes, &seen);
    emu_clock_release(seen.before);
}

static bool can_know_of(const emu_warp *warp, uint64_t block) {
    return warp->worker->launch->program->order_matters || emu_is_in_cluster(warp->block, block);
}

static bool is_in_clock(const emu_warp *warp, const emu_clock *clock, uint64_t block, uint32_t thread, uint64_t time) {
    const emu_launch *launch = warp->worker->launch;
    if (!clock || !can_know_of(warp, block)) return false;
    uint64_t number = thread_number(launch, block, thread);
    emu_lookup *known = &warp->worker->lookups[(clock->serial + thread + 5 * block) % GH_COUNT(warp->worker->lookups)];
    if (known->serial != clock->serial || known->thread != number) {
        *known = (emu_lookup){clock->serial, number, emu_clock_floor(clock, launch->records.clock_levels, number, 0)};
    }
    return time < known->time;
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

bool emu_order_precedes(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time) {
    if (block == warp->block->index) {
        if (time < warp->block->order.barrier_time) return true;
        if (thread / EMU_LANES == warp->index && (thread % EMU_LANES == lane || time < warp->order.sync_time))
            return true;
    }
    return emu_order_knows(warp, lane, block, thread, time);
}

uint32_t emu_order_add_agents(emu_block *block, uint32_t count) {
    uint32_t first = EMU_FIXED_AGENTS + block->order.agent_count;
    if (EMU_MAX_THREADS + first + count <= 1U << EMU_AGENT_BITS) {
        block->order.agent_count += count;
        return first;
    }
    block->worker->launch->clock_overflowed = true;
    return first - count;
}

void emu_order_add_ticket(const emu_launch *launch, emu_knowledge *knowledge, emu_ticket ticket) {
    emu_clock_add(&knowledge->before, launch->records.clock_levels,
                  thread_number(launch, ticket.block, EMU_MAX_THREADS + ticket.agent), 0, ticket.time);
}

void emu_order_learn(emu_warp *warp, emu_lanes lanes, emu_ticket ticket) {
    emu_knowledge gained = {0};
    if (!is_checked(warp->block)) return;
    emu_order_add_ticket(warp->worker->launch, &gained, ticket);
    emu_order_depart(warp, lanes, &gained);
    emu_knowledge_clear(&gained);
}

emu_lanes emu_order_completed(const emu_warp *warp, emu_lanes lanes, emu_ticket ticket) {
    uint32_t slot = EMU_MAX_THREADS + ticket.agent;
    if (!ticket.time || !is_checked(warp->block) || warp->worker->launch->clock_overflowed) return lanes;
    if (is_in_clock(warp, warp->block->order.common.before, ticket.block, slot, ticket.time - 1)) return lanes;
    emu_lanes knowing = 0;
    const emu_clock *previous = NULL;
    bool knows = false;
    EMU_EACH_OF (lane, lanes & warp->order.informed) {
        const emu_clock *own = warp->order.lanes[lane].before;
        if (own != previous) knows = is_in_clock(warp, own, ticket.block, slot, ticket.time - 1);
        previous = own;
        knowing |= (emu_lanes)knows << lane;
    }
    return knowing;
}

void emu_order_add_view(emu_warp *warp, emu_lanes lanes, emu_view view, emu_knowledge *into) {
    emu_clock *known = happens_before(warp, lanes);
    emu_clock_graft(&into->before, VIEW_BITS, view, known, EMU_ORDERED);
    if (view == EMU_EXECUTED) emu_clock_graft(&into->before, VIEW_BITS, view, known, view);
    emu_clock_release(known);
}

uint64_t emu_order_known_until(const emu_warp *warp, emu_lanes lanes, emu_view view, uint64_t block, uint32_t thread,
                               bool of_whole_warp) {
    const emu_launch *launch = warp->worker->launch;
    if (!can_know_of(warp, block)) return 0;
    uint64_t number = (uint64_t)view << launch->records.view_shift | thread_number(launch, block, thread);
    unsigned levels = launch->records.clock_levels, width = of_whole_warp ? LANE_BITS : 0;
    const emu_clock *previous = warp->block->order.common.before;
    uint64_t time = emu_clock_floor(previous, levels, number, width);
    EMU_EACH_OF (lane, lanes & warp->order.informed) {
        const emu_clock *own = warp->order.lanes[lane].before;
        if (own == previous) continue;
        uint64_t own_time = emu_clock_floor(own, levels, number, width);
        time = GH_MAX(time, own_time);
        previous = own;
    }
    return time;
}

void emu_order_pool_exited(emu_block *block) { pool_knowledge(block, true); }

static void release_clock(void *clock) { emu_clock_release(clock); }

static void release_phases(void *phases) {
    emu_phases_clear(phases);
    free(phases);
}

void emu_order_reset(emu_block *block) {
    emu_watch_start(block);
    pool_knowledge(block, false);
    emu_knowledge_clear(&block->order.common);
    gh_map_clear(&block->order.releases, release_clock);
    gh_map_clear(&block->order.begun, release_clock);
    gh_map_clear(&block->order.phases, release_phases);
    block->order.now = block->order.barrier_time = block->order.agent_count = 0;
    block->order.has_triggered = false;
    for (uint32_t i = 0; i < block->worker->launch->warp_count; i++) {
        emu_warp_order *order = &block->warps[i].order;
        *order = (emu_warp_order){.lanes = order->lanes, .locks = order->locks};
    }
}

void emu_order_reset_cluster(emu_cluster *cluster) {
    emu_phases_clear(&cluster->barrier);
    gh_map_clear(&cluster->releases, release_clock);
}

void emu_order_start(emu_block *block) {
    if (has_peers(block) && is_checked(block)) {
        emu_order_add_ticket(block->worker->launch, &block->order.common,
                             (emu_ticket){block->index, EMU_START_AGENT, 1});
    }
}

void emu_order_end_launch(emu_launch *launch) {
    gh_map_clear(&launch->releases, release_clock);
    gh_map_clear(&launch->flags, NULL);
    free(launch->spare_bits);
}
