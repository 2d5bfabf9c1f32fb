// The streams' tracks of the timeline. Without a trace hook none of these does anything.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Bracket the submission of an operation.
void gh_trace_begin(gh_op *op);
void gh_trace_end(gh_op *op);
// Draws an arrow from the event to the running operation, which must keep the event alive.
void gh_trace_arrow(gh_op *op, const gh_event *event);
// Emits the operation once it has finished.
void gh_trace_finish(gh_op *op);
