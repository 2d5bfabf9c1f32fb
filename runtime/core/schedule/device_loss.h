// Faults: storing the first, and delivering it to the client.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Fails with GH_DEVICE_LOST once a fault has been delivered.
GH_MUST_USE gh_status gh_require_device(gh_runtime *runtime);
// If `status` is a fault, which loses the device, stores it for the next wait and returns NULL. Returns any other.
GH_MUST_USE gh_status gh_store_fault(gh_runtime *runtime, gh_status status);
// The same, but a fault is delivered at once: for a call that cannot go on without its result.
GH_MUST_USE gh_status gh_store_and_deliver_fault(gh_runtime *runtime, gh_status status);
// The fault the first time, GH_DEVICE_LOST after that, NULL if there is none.
GH_MUST_USE gh_status gh_deliver_stored_fault(gh_runtime *runtime);
// Whether a backend call that the checks depend on has succeeded. Any failure is stored as a fault, since the test
// could otherwise pass unchecked.
bool gh_must_succeed(gh_runtime *runtime, gh_status status);
// For releasing: a failure is a warning.
void gh_should_succeed(gh_runtime *runtime, gh_status status);
