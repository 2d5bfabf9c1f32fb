// What a launch does for a capture (core/capture.h).
//
// Nobody knows beforehand which launch will fail, so each gets a snapshot as it is submitted (snapshot_contents.c).
// Findings are matched to it by serial number. Once no more can come, it is dropped or written (snapshot_scenario.c).
//
// Invariants:
// - A snapshot adds no order that the race check can see, and no rule sees its copies.
// - What goes wrong with one is a warning, given only if it was to be saved. It never changes the launch's outcome.
#pragma once

#include "runtime/core/launch/launch.h"

typedef struct gh_snapshot gh_snapshot;

// Comes right before the backend's launch. NULL unless launches are being captured. The kernel must outlast the result.
gh_snapshot *gh_snapshot_take(gh_op *op, gh_kernel *kernel, const gh_launch *launch);
// Comes right after it. If the verdict is in already, this finishes and clears the snapshot.
void gh_snapshot_launched(gh_snapshot **snapshot, const gh_report *failure);
// The launch is over. Saves the snapshot if it is wanted, and frees it. NULL is ignored.
void gh_snapshot_finish(gh_snapshot *snapshot);
