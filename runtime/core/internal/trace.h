// The timeline. Without a trace hook none of these does anything.
#pragma once

#include "runtime/core/internal/queue.h"

// Bracket the submission of an operation.
void gh_trace_begin(gh_op *op);
void gh_trace_end(gh_op *op);
// Draws an arrow from the event to the running operation, which must keep the event alive.
void gh_trace_arrow(gh_op *op, const gh_event *event);
// Emits the operation once it has finished.
void gh_trace_finish(gh_op *op);

// These go on the host's track. A wait lasted from `start`, a time of gh_now(), until now.
void gh_trace_wait(gh_runtime *runtime, double start);
void gh_trace_report(gh_runtime *runtime, const char *category, const gh_report *report);
void gh_trace_mark(gh_runtime *runtime, const char *category, const char *name, const char *detail);
