// Queueing copies, and the checks that other operations share with them.
#pragma once

#include "runtime/core/operations/operations.h"

// A copy for the caller to queue, and a further pair of ranges for it, in the same two storages.
GH_MUST_USE gh_status gh_create_copy(gh_stream *stream, gh_view to, gh_view from, gh_op **out);
void gh_add_to_copy(gh_op *op, gh_view to, gh_view from);
// For a copy that runs in a way of its own. Its uses are pairs of a destination and a source.
GH_MUST_USE gh_status gh_create_copy_of_class(const gh_op_class *class, gh_stream *stream, gh_view to, gh_view from,
                                              gh_op **out);
// Queues a copy that has been checked, and that no rule or guard sees.
GH_MUST_USE gh_status gh_enqueue_copy(gh_stream *stream, gh_view to, gh_view from);
// The same, for rules to see.
GH_MUST_USE gh_status gh_enqueue_counted_copy(gh_stream *stream, gh_view to, gh_view from);
// Fails for a freed buffer; but if a stream freed it, records a finding and sets `*out_skip` instead.
GH_MUST_USE gh_status gh_admit_view(gh_view view, const gh_op_label *label, bool *out_skip);
// Fails unless the view is a buffer on the stream's device. `role` names it in the message.
GH_MUST_USE gh_status gh_require_local_buffer(const gh_stream *stream, gh_view view, const char *role);
