// Happens-before: which accesses of other threads are ordered before a thread's next one.
#pragma once

#include "runtime/emu/checks/checks.h"
#include "runtime/emu/machine/strands.h"

void emu_order_reset(emu_block *block);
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
// An mbarrier's lanes arrive, it completes a phase, and lanes see that it has. Relaxed lanes need a fence as well.
void emu_order_phase_arrive(emu_warp *warp, emu_lanes lanes, uint32_t mbarrier, bool is_relaxed);
void emu_order_phase_complete(emu_block *block, uint32_t mbarrier);
void emu_order_phase_depart(emu_warp *warp, emu_lanes lanes, uint32_t mbarrier, bool is_relaxed);
// Whether a lane has learnt, other than by a barrier of its whole block or warp, of a thread's accesses at `time`.
bool emu_order_knows(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time);
// Whether a fence would let it know of them: it has seen their release, other than by taking a lock.
bool emu_order_has_seen(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time);

// How many scopes, from the narrowest on, an access or a fence has.
static inline int emu_scopes_of(unsigned ordering) { return ordering & EMU_BLOCK_ONLY ? 1 : EMU_SCOPES; }

// Returns true if it has parked the access's lanes, before a release.
static inline bool emu_order_yields(const emu_access *access) {
    return access->ordering && access->warp->checks & GH_CHECK_RACE && emu_order_may_publish(access) &&
           emu_yields_before_release(access->warp, access->instruction, access->lanes);
}
