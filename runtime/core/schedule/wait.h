// Every way in which the host waits.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Runs held work, callbacks included, until `goal` is ready. Fails with the fault, GH_DEADLOCK or GH_INTERRUPTED.
GH_MUST_USE gh_status gh_wait_until(gh_runtime *runtime, gh_readiness (*goal)(void *context), void *context);
// Waits for the stream and orders the host after it. Also fails with the stream's error.
GH_MUST_USE gh_status gh_wait_for_stream(gh_stream *stream);
// The same if it would not block, but only when asked a second time. See gh_stream_query_reluctantly.
GH_MUST_USE gh_status gh_poll_stream(gh_stream *stream, bool *out_done);
// Waits for one device, or for all if that is NULL, and orders the host after what has finished, even on GH_DEADLOCK.
GH_MUST_USE gh_status gh_wait_for_device(gh_runtime *runtime, gh_device *device);
// These wait for the work that has been submitted: on all streams, and on one. They run no held work, do not count as a
// sync for the race check, and leave a fault stored.
GH_MUST_USE gh_status gh_wait_for_submitted(gh_runtime *runtime);
GH_MUST_USE gh_status gh_wait_for_submitted_on(gh_stream *stream);
// Fails within a callback, and once the device's loss has been delivered.
GH_MUST_USE gh_status gh_require_may_wait(gh_runtime *runtime);
// Lets the device work for a moment, without the lock. `turns` counts the calls of one wait.
void gh_pause(gh_runtime *runtime, unsigned *turns);
