// The timeline in Chrome's trace format, which Perfetto reads too.
#pragma once

#include "runtime/core/timeline.h"

// The event as one JSON object, which the caller frees. It names this process, so that several can share a file.
char *gh_chrome_trace_event(const gh_trace_event *event);
