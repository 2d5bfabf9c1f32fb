// The two operations that order streams: recording an event, and waiting for one.
#pragma once

#include "runtime/core/schedule/schedule.h"

// `is_implicit` is as in gh_op. An implicit record has a time only for the timeline.
GH_MUST_USE gh_status gh_enqueue_record(gh_stream *stream, bool is_implicit, gh_event **out);
GH_MUST_USE gh_status gh_enqueue_wait(gh_stream *stream, gh_event *event, bool is_implicit);
