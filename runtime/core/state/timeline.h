// The host's track of the timeline. Without a trace hook, marks and waits are ignored.
#pragma once

#include "runtime/core/state/state.h"

// These go on the host's track. A wait lasted from `start`, a time of gh_now(), until now.
void gh_trace_wait(gh_runtime *runtime, double start);
void gh_trace_report(gh_runtime *runtime, const char *category, const gh_report *report);
void gh_trace_mark(gh_runtime *runtime, const char *category, const char *name, const char *detail);
// Passes an event to the trace hook, which must exist.
void gh_trace_emit(gh_runtime *runtime, const gh_trace_event *event);
