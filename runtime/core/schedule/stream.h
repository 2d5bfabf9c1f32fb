// A stream's lifetime.
#pragma once

#include "runtime/core/schedule/schedule.h"

gh_stream *gh_stream_new(gh_device *device, const char *name, bool is_own);
GH_MUST_USE gh_status gh_stream_require_queue(gh_stream *stream);
void gh_stream_activate(gh_stream *stream);
// Drops the streams whose work the host is ordered after from the active list.
void gh_sweep_streams(gh_runtime *runtime);
