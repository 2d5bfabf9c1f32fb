// Happens-before: which accesses of other threads are ordered before a thread's next one.
#pragma once

#include "runtime/emu/checks/checks.h"
#include "runtime/emu/machine/strands.h"

// Sets the parts of the launch's `records` that concern clocks.
void emu_order_lay_out(emu_launch *launch, unsigned block_bits);
void emu_order_start(emu_block *block);
void emu_order_reset(emu_block *block);
void emu_order_reset_cluster(emu_cluster *cluster);
void emu_order_end_launch(emu_launch *launch);
void emu_order_block_barrier(emu_block *block);
void emu_order_warp_barrier(emu_warp *warp, emu_lanes lanes);
// The two halves of any other barrier.
void emu_order_arrive(emu_warp *warp, emu_lanes lanes, emu_knowledge *gathered);
void emu_order_depart(emu_warp *warp, emu_lanes lanes, const emu_knowledge *gathered);
void emu_knowledge_clear(emu_knowledge *knowledge);
// `ordering` has EMU_ACQUIRES, EMU_RELEASES and EMU_BLOCK_ONLY.
void emu_order_fence(emu_warp *warp, emu_lanes lanes, unsigned ordering);
bool emu_order_may_publish(const emu_access *access);
// Whether a strong access to shared memory could pass on, or pick up, any order.
bool emu_order_has_releases(const emu_access *access);
// After a strong access has been recorded.
void emu_order_observe(const emu_access *access, const emu_span *span);
// The address is that of a valid access.
emu_phases *emu_phases_of(emu_block *block, uint32_t mbarrier);
void emu_phases_clear(emu_phases *phases);
// Lanes arrive at an mbarrier or the cluster's barrier, it completes a phase, and lanes see that it has. Relaxed lanes
// need a fence as well.
void emu_order_phase_arrive(emu_warp *warp, emu_lanes lanes, emu_phases *phases, bool is_relaxed);
void emu_order_phase_complete(const emu_launch *launch, emu_phases *phases);
void emu_order_phase_depart(emu_warp *warp, emu_lanes lanes, const emu_phases *phases, bool is_relaxed);
// Whether a lane has learnt, other than by a barrier of its whole block or warp, of a thread's accesses at `time`.
bool emu_order_knows(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time);
// Whether a fence would let it know of them: it has seen their release, other than by taking a lock.
bool emu_order_has_seen(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time);

// The time of an event of the warp's, such as an access, that happens now.
static inline uint64_t emu_order_now(const emu_warp *warp) { return warp->block->order.now; }

// A time after that of every access so far, which orders nothing.
uint64_t emu_order_tick(emu_warp *warp);

// Whether a thread's event happens before the lane's next one, by any means.
bool emu_order_precedes(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time);

// What follows is only for launches whose clocks have agents and views; see order.c.

// The ways in which a thread can know of an access.
typedef enum emu_view {
    EMU_ORDERED,
    EMU_FENCED_SHARED, // a proxy fence for that space lies between
    EMU_FENCED_GLOBAL,
    EMU_HANDED_BACK, // an arrival at an mbarrier, or a warpgroup's product, lies between
    EMU_EXECUTED,    // it has been made, but a relaxed arrival lies between
} emu_view;

// The agents that every block has.
enum { EMU_START_AGENT, EMU_DEPENDENCY_AGENT, EMU_FIXED_AGENTS, EMU_AGENT_BITS = 13 };

// The first of `count` new agents of the block.
uint32_t emu_order_add_agents(emu_block *block, uint32_t count);
void emu_order_add_ticket(const emu_launch *launch, emu_knowledge *knowledge, emu_ticket ticket);
void emu_order_learn(emu_warp *warp, emu_lanes lanes, emu_ticket ticket);
// Those of the lanes that know of a completion; all of them if races are not checked.
emu_lanes emu_order_completed(const emu_warp *warp, emu_lanes lanes, emu_ticket ticket);
// Adds all that happens before the lanes to one view of `into`.
void emu_order_add_view(emu_warp *warp, emu_lanes lanes, emu_view view, emu_knowledge *into);
// The time before which some of the lanes know, in a view, the events of a thread, or of all its warp. It leaves out
// what emu_order_precedes learns from barriers and from the thread itself.
uint64_t emu_order_known_until(const emu_warp *warp, emu_lanes lanes, emu_view view, uint64_t block, uint32_t thread,
                               bool of_whole_warp);
// Lets each thread of a block that has exited know what any of them did.
void emu_order_pool_exited(emu_block *block);

// How many scopes, from the narrowest on, an access or a fence has.
static inline int emu_scopes_of(unsigned ordering) {
    return !(ordering & EMU_BLOCK_ONLY) ? EMU_SCOPES : ordering & EMU_WHOLE_CLUSTER ? EMU_CLUSTER_SCOPE + 1 : 1;
}

// Returns true if it has parked the access's lanes, before a release.
static inline bool emu_order_yields(const emu_access *access) {
    return access->ordering && access->warp->checks & GH_CHECK_RACE && emu_order_may_publish(access) &&
           emu_yields_before_release(access->warp, access->instruction, access->lanes);
}
