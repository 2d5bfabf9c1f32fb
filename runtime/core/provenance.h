// Where a value came from. Only a backend that keeps a history can tell.
#pragma once

#include "runtime/core/view.h"

enum { GH_DEFAULT_HISTORY = -1 };

// Has the backend keep a history from here on; called as each test or top level begins. A top level starts with the
// default limit, and a test with its top level's.
void gh_begin_history(gh_runtime *runtime, bool is_top_level);
// How many bytes of overwritten data may be kept. With 0 there is no history.
void gh_limit_history(gh_runtime *runtime, int64_t bytes);

// Finds the last store to an element of a buffer, among the work that has run. `*out` is NULL if there has been none.
// Fails with GH_UNSUPPORTED if that cannot be known.
GH_MUST_USE gh_status gh_buffer_writer(gh_view buffer, uint64_t index, gh_report **out);
