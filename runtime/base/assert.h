// Checks of the invariants that each folder's main header states. Only sanitized builds make them, so a condition may
// be slow, and must have no effect. They are for this project's own mistakes: bad input gets a gh_report.
#pragma once

#ifdef GH_ASSERTIONS
#undef NDEBUG
#include <assert.h>
#define GH_ASSERT(condition) assert(condition)
#else
// Still compiled, so that it cannot go stale.
#define GH_ASSERT(condition) ((void)(0 && (condition)))
#endif
