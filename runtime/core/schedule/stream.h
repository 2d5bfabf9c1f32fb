// A stream's lifetime.
#pragma once

#include "runtime/core/schedule/schedule.h"

gh_stream *gh_stream_new(gh_device *device, const char *name, bool is_own);
// Creates its queue on the backend, if it has none yet.
GH_MUST_USE gh_status gh_stream_require_queue(gh_stream *stream);
// Puts it in the runtime's active list, unless it is there.
void gh_stream_activate(gh_stream *stream);
// Drops from the active list each stream that is idle, and that the host has synced with.
void gh_sweep_streams(gh_runtime *runtime);
