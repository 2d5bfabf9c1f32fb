// Vector clocks. The host and each stream have a slot, whose tick counts what they have done.
#pragma once

#include "runtime/base/memory.h"

enum { GH_HOST_SLOT = 0 };
// For a moment that only gathers others, and is in nobody's life.
#define GH_NO_SLOT UINT32_MAX

// A point in one slot's life, with all that is ordered before it. Slot and tick alone identify it, so that joining a
// moment that is already known costs nothing.
typedef struct gh_moment {
    struct gh_clock *others; // shared between moments until one of them learns something
    uint32_t slot;
    uint64_t tick;
} gh_moment;

// The latest tick of `slot` that is ordered before the moment.
uint64_t gh_moment_tick_of(const gh_moment *moment, uint32_t slot);

static inline bool gh_moment_follows(const gh_moment *moment, const gh_moment *earlier) {
    return gh_moment_tick_of(moment, earlier->slot) >= earlier->tick;
}

// Advances `moment` to follow `earlier`.
void gh_moment_join(gh_moment *moment, const gh_moment *earlier);
// Replaces `to`, which is all zeros or a moment.
void gh_moment_assign(gh_moment *to, const gh_moment *from);
void gh_moment_free(gh_moment *moment);
