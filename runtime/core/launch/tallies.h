// From what a rewritten kernel has tallied to the findings that the emulator would give.
#pragma once

#include "runtime/core/launch/checked.h"

// Records one finding for each kind, line and buffer. The kernel could have written anything to `tallies`.
void gh_report_tallies(const gh_tallies *tallies, const gh_bounds_table *table, gh_op *op, const gh_kernel *kernel,
                       const gh_launch *launch);
