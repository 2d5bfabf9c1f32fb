// A vector clock over the threads of a launch: for each, the time before which its accesses are known.
//
// It is a binary tree over thread numbers, in which a node's time holds for every thread below it. Clocks share their
// subtrees, and a shared node never changes, so passing one down a chain of a million threads takes linear time. They
// are counted, and belong to one host thread. NULL knows nothing.
#pragma once

#include "runtime/emu/checks/checks.h"

struct emu_clock {
    uint32_t references;
    uint64_t time;
    struct emu_clock *halves[2];
    uint64_t serial;   // of this content
    uint64_t includes; // the serial of a clock that it was last found to include
};

// The slow halves of the functions below.
void emu_clock_destroy(emu_clock *clock);
void emu_clock_merge(emu_clock **into, emu_clock *other);

static inline emu_clock *emu_clock_retain(emu_clock *clock) {
    if (clock) clock->references++;
    return clock;
}

static inline void emu_clock_release(emu_clock *clock) {
    GH_ASSERT(!clock || clock->references);
    if (clock && !--clock->references) emu_clock_destroy(clock);
}

// Replaces `*into` by a clock that also knows all that `other` does.
static inline void emu_clock_join(emu_clock **into, emu_clock *other) {
    if (!*into) {
        *into = emu_clock_retain(other);
    } else if (other && *into != other) {
        emu_clock_merge(into, other);
    }
}

// The same for the `2^width` threads around `first`, of the `2^levels` in all.
void emu_clock_add(emu_clock **into, unsigned levels, uint64_t first, unsigned width, uint64_t time);
// The time that holds for all the `2^width` threads around `first`, as far as it was added for them together.
uint64_t emu_clock_floor(const emu_clock *clock, unsigned levels, uint64_t first, unsigned width);
// The nodes at `depth` have numbers. Adds what node `from` of `source` knows to node `to`. No node above has a time.
void emu_clock_graft(emu_clock **into, unsigned depth, unsigned to, emu_clock *source, unsigned from);
