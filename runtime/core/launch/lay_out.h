// Building a struct argument from members by name.
#pragma once

#include "runtime/core/launch/launch.h"

// Makes the struct for parameter `index` from its members by name, as gh_kernel_layout places them. `doubt` gets the
// first doubt about them, unless it has one. `out` must be empty, and needs freeing after a failure too.
GH_MUST_USE gh_status gh_lay_out(gh_kernel *kernel, size_t index, const gh_argument *fields, gh_struct *out,
                                 gh_report **doubt);
