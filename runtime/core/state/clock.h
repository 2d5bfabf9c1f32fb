// Vector clocks, which decide happens-before between operations. The host and each stream own one slot of the vector,
// and advance its tick as they go. A moment is one value of such a clock.
#pragma once

#include "runtime/base/memory.h"

enum { GH_HOST_SLOT = 0 };
// The slot of a moment that belongs to neither the host nor a stream, and is just the join of other moments.
#define GH_NO_SLOT UINT32_MAX

// The owner's slot and tick are kept apart from the rest of the vector. They alone identify the moment, like an epoch
// in FastTrack, so testing happens-before, or joining a moment that is already known, takes constant time.
typedef struct gh_moment {
    struct gh_clock *others; // the other slots' ticks; copy-on-write
    uint32_t slot;
    uint64_t tick;
} gh_moment;

// The latest tick of `slot` that is ordered before the moment.
uint64_t gh_moment_tick_of(const gh_moment *moment, uint32_t slot);

static inline bool gh_happens_after(const gh_moment *moment, const gh_moment *earlier) {
    return gh_moment_tick_of(moment, earlier->slot) >= earlier->tick;
}

// Makes `earlier` happen before `moment`: the element-wise maximum.
void gh_moment_join(gh_moment *moment, const gh_moment *earlier);
// Replaces `to`, which is all zeros or a moment.
void gh_moment_assign(gh_moment *to, const gh_moment *from);
void gh_moment_free(gh_moment *moment);
