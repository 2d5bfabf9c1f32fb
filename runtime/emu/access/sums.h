// Reductions into buffers that a launch does nothing else with, made in the order of the blocks by any number of host
// threads. So a sum of floats is rounded as it would be with one thread, and nothing needs a lock.
//
// Invariants:
// - One batch of blocks is *due*: the first that has not been applied. Only its worker changes such a buffer.
// - Any other worker keeps its reductions in a log, which is applied when its batch has become due.
#pragma once

#include "runtime/emu/access/access.h"

// One warp's reduction in global memory.
typedef struct emu_sum {
    struct emu_sum *next; // in a log
    emu_reducer *reduce;
    const emu_instruction *instruction;
    emu_lanes lanes;
    uint8_t size, pattern;
    const uint8_t *values;   // one lane after another
    uint8_t *const *targets; // by lane if they are scattered; else only the lowest
} emu_sum;

static inline emu_sum emu_sum_of(const emu_access *access, emu_lanes lanes, uint8_t *const *targets) {
    return (emu_sum){.reduce = access->reduce,
                     .instruction = access->instruction,
                     .lanes = lanes,
                     .size = (uint8_t)access->size,
                     .pattern = EMU_SCATTERED,
                     .values = access->stored->bytes,
                     .targets = targets};
}

static inline uint8_t *emu_target_of(const emu_sum *sum, unsigned lane) {
    if (sum->pattern == EMU_SCATTERED) return sum->targets[lane];
    return sum->targets[0] + (sum->pattern == EMU_DENSE ? (lane - emu_first_lane(sum->lanes)) * sum->size : 0);
}

// Applies it now, or keeps a copy.
void emu_sums_add(emu_worker *worker, const emu_sum *sum);
// Waits while the logs are too long. The caller holds no page's lock.
void emu_sums_throttle(emu_worker *worker);
// After the last block of the worker's batch, or once it has stopped. It does nothing a second time.
void emu_sums_end_batch(emu_worker *worker);
