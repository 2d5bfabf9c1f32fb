// The error state of streams.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Puts the stream in the error state, unless it is in it already. Takes the report.
void gh_stream_fail(gh_stream *stream, gh_report *report);
// Replaces `*to`; `from` may be NULL.
void gh_stream_error_assign(gh_stream_error **to, gh_stream_error *from);
// A copy of the report; NULL for NULL.
GH_MUST_USE gh_status gh_stream_error_deliver(gh_stream_error *error);
// The oldest failure that nobody has seen, which then counts as delivered; or NULL.
GH_MUST_USE gh_status gh_take_unseen_stream_error(gh_runtime *runtime);
