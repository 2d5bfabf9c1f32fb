// Checking a launch's grid, block and shared memory.
#pragma once

#include "runtime/core/launch/launch.h"

// Checks the shape and fills in those fields of `out` that it decides.
GH_MUST_USE gh_status gh_resolve_shape(const gh_kernel *kernel, const gh_launch_shape *shape, gh_launch *out);
