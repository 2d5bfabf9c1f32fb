// What can still be said when the program crashes.
#pragma once

#include "runtime/core/runtime.h"

// The first call takes those fatal signals that the program has no handler for. The process still dies of them.
void gh_explain_crashes(gh_runtime *runtime);
