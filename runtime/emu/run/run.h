// Running a launch.
//
// A launch has one worker for each host thread. A worker claims clusters in order and runs one at a time, unless
// that waits for others: then it starts more, and they take turns. A block gives each warp a turn, in an order that
// the seed decides. A warp runs until it waits, ends, or has used up its budget of loop turns.
//
// Invariants:
// - A kernel in which blocks can see each other's order (`order_matters`) has one worker, so a run repeats exactly.
// - A cluster belongs to one worker for all its life. Workers share only global memory, whose pages have locks.
// - Between turns, each live lane of a warp is in exactly one strand.
// - Of several faults, the one that a single worker would have met first ends the launch.
#pragma once

#include "runtime/emu/machine/machine.h"
