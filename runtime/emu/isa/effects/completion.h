// How an asynchronous operation starts, and how threads learn that it has completed.
//
// An instruction begins an emu_operation (checks/checks.h), makes its accesses through access/bulk.h, and, if an
// mbarrier completes it, ends it. Nothing needs releasing. A multicast is one operation for each destination. `name`
// is a literal such as "bulk copy". A function that returns false has ended the launch, unless it says otherwise.
#pragma once

#include "runtime/emu/isa/effects/effects.h"

// The decoder of every instruction that begins an operation calls this.
void emu_note_async(emu_decoder *decoder);

// One thread's operation, completed through the mbarrier at a shared::cluster address.
bool emu_begin_on_mbarrier(emu_operation *operation, emu_warp *warp, const emu_instruction *instruction, unsigned lane,
                           const char *name, uint32_t mbarrier);
// Its complete-tx.
bool emu_end_on_mbarrier(emu_operation *operation, uint32_t bytes);

// A sequence of groups of operations, which complete in order.
typedef enum emu_queue {
    EMU_BULK_QUEUE,      // a thread's: cp.async.bulk with .bulk_group
    EMU_TENSOR_QUEUE,    // a thread's: tcgen05.mma, .cp and .shift
    EMU_WARPGROUP_QUEUE, // one for four warps: wgmma. Each warp makes its own operation, with all its lanes
} emu_queue;

// An operation in the queue's open group. For a thread's queue, `lanes` is one lane.
void emu_begin_in_group(emu_operation *operation, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                        const char *name, emu_queue queue);
void emu_commit_group(emu_warp *warp, emu_lanes lanes, emu_queue queue);
// Waits for all but the latest `left` groups; with `only_reads`, just until they have read their sources. In a
// warpgroup's queue the other warps must have committed those groups too: until then it parks the lanes, to execute the
// instruction again, and returns false.
bool emu_wait_for_groups(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_queue queue,
                         uint32_t left, bool only_reads);
// Commits a thread's group, and arrives once at an mbarrier when all its groups have completed: tcgen05.commit.
bool emu_commit_to_mbarrier(emu_warp *warp, const emu_instruction *instruction, unsigned lane, emu_queue queue,
                            uint32_t mbarrier);
