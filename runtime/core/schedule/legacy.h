// CUDA's legacy default stream: it waits for each blocking stream of its device, and each of those waits for it.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Queues the waits that must come before the stream's next operation, or before a sync of it.
GH_MUST_USE gh_status gh_legacy_catch_up(gh_stream *stream);
// The stream has been given work that the other side must wait for.
void gh_legacy_note_work(gh_stream *stream);
// Lets go of the streams that are remembered for this.
void gh_legacy_forget(gh_device *device);
