// Faults: storing the first, and delivering it to the client.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Fails with GH_DEVICE_LOST once a fault has been delivered.
GH_MUST_USE gh_status gh_require_device(gh_runtime *runtime);
// Keeps a status that loses the device for the next wait; returns any other.
GH_MUST_USE gh_status gh_defer_fault(gh_runtime *runtime, gh_status status);
// For a call that cannot go on without its result: a fault is delivered at once.
GH_MUST_USE gh_status gh_surface_fault(gh_runtime *runtime, gh_status status);
// The fault the first time, GH_DEVICE_LOST after that, NULL if there is none.
GH_MUST_USE gh_status gh_deliver_fault(gh_runtime *runtime);
// For the harness's own bookkeeping, without which no verdict holds: any failure loses the device. True on success.
bool gh_must_succeed(gh_runtime *runtime, gh_status status);
// For releasing: a failure is a warning.
void gh_should_succeed(gh_runtime *runtime, gh_status status);
