// One host thread's share of a launch.
#pragma once

#include "runtime/emu/run/run.h"

// Runs blocks until none is left. `tick` is called between turns, and may be NULL.
void emu_worker_run(emu_worker *worker, void (*tick)(void *context), void *context);
// How many blocks of the launch a GPU would hold at once.
uint64_t emu_resident_limit(const emu_launch *launch);
