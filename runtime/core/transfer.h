// Moving and setting data.
#pragma once

#include "runtime/core/allocator.h"
#include "runtime/core/stream.h"

// Queues a copy between views of equal byte size.
GH_MUST_USE gh_status gh_stream_copy(gh_stream *stream, gh_view to, gh_view from);
// Queues setting each element to the one at `element`.
GH_MUST_USE gh_status gh_stream_fill(gh_stream *stream, gh_view buffer, const void *element);
// Queues a free. A use that is not ordered before it is a finding.
GH_MUST_USE gh_status gh_stream_free(gh_stream *stream, gh_view buffer);
// Queues writing base, base + stride, ... to the first `count` elements of `table`.
GH_MUST_USE gh_status gh_stream_batch_pointers(gh_stream *stream, gh_view base, int64_t stride, int64_t count,
                                               gh_view table);

// The rest run on the buffer's default stream and wait for it.

// A new buffer with the contents of any view. `name` may be NULL.
GH_MUST_USE gh_status gh_buffer_put(gh_allocator *allocator, gh_view source, const char *name, gh_view *out);
// A new array with the buffer's contents.
GH_MUST_USE gh_status gh_buffer_get(gh_view buffer, gh_view *out);
// One element, whose index is in range: implicit transfers.
GH_MUST_USE gh_status gh_buffer_read_element(gh_view buffer, uint64_t index, void *element);
GH_MUST_USE gh_status gh_buffer_write_element(gh_view buffer, uint64_t index, const void *element);

// An array with any view's present contents, for the harness's own use: unguarded, unordered, and without running
// callbacks. For an array it is the array itself.
GH_MUST_USE gh_status gh_view_snapshot(gh_view view, gh_view *out);
