// A vector clock over the threads of a launch: for each, the time before which its accesses are known.
//
// It is a binary tree over thread numbers, in which a node's time holds for every thread below it. Views share their
// subtrees, and a shared node never changes, so passing one down a chain of a million threads takes linear time. They
// are counted, and belong to one host thread. NULL knows nothing.
#pragma once

#include <stdint.h>

typedef struct emu_view {
    uint32_t references;
    uint64_t time;
    struct emu_view *halves[2];
    uint64_t serial;   // of this content
    uint64_t includes; // the serial of a view that it was last found to include
} emu_view;

void emu_view_release(emu_view *view);
// Replaces `*into` by a view that also knows all that `other` does.
void emu_view_join(emu_view **into, emu_view *other);
// The same for the `2^width` threads around `first`, of the `2^levels` in all.
void emu_view_add(emu_view **into, unsigned levels, uint64_t first, unsigned width, uint64_t time);
uint64_t emu_view_time(const emu_view *view, unsigned levels, uint64_t thread);
