// Saying what the bounds check of rewritten code leaves out: for each kernel as it is launched, and then in all.
#pragma once

#include "runtime/core/launch/rewritten.h"

// For a kernel that was not rewritten, or has accesses that no check was written for.
void gh_say_what_is_unchecked(const gh_op *op, const gh_kernel *kernel);
// For a launch in which `looked_up` accesses are held to whatever `table` has at their address.
void gh_say_what_the_table_lacks(const gh_op *op, const gh_kernel *kernel, const gh_bounds_table *table,
                                 uint32_t looked_up);
// Shows the totals, if they are of several kernels, and starts them again. No limit on warnings hides them.
void gh_sum_up_unchecked(gh_runtime *runtime);
