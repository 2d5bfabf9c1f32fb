// Programmatic dependent launch. Such a launch may run beside its predecessor, so until a thread is ordered after a
// griddepcontrol.wait, its accesses race with the predecessor's.
//
// Launches still run one after another. Instead, each queue keeps the shadows of its latest launch, if the device or
// the code is for sm_90 or later.
#pragma once

#include "runtime/emu/checks/checks.h"

// Before a checked launch: sets its `predecessor` if it overlaps one, and otherwise drops the queue's.
void emu_dependency_begin(emu_launch *launch, const gh_queue *queue);
// While the worker still has all the launch's pages and their shadows.
void emu_dependency_keep_pages(emu_worker *worker);
// Once its workers have ended. The record may take the machine's arenas, and give it others.
void emu_dependency_end(emu_launch *launch);
// Drops the records of a queue or of an image; all of them if both are NULL.
void emu_dependency_forget(emu_machine *machine, const gh_queue *queue, const gh_image *image);

// griddepcontrol.wait and griddepcontrol.launch_dependents.
void emu_dependency_resolve(emu_warp *warp, emu_lanes lanes);
void emu_dependency_trigger(emu_warp *warp);

// These are for global memory, in a launch that has a predecessor.
void emu_dependency_observe(const emu_access *access, const emu_span *span);
void emu_dependency_observe_operation(const emu_operation *operation, const emu_span *span, emu_access_kind kind);
