// How much of a kernel fits on a device at once.
#pragma once

#include "bindings/cuda/calls/registration.h"

enum { GH_PORTABLE_CLUSTER_BLOCKS = 8, GH_MAX_CLUSTER_BLOCKS = 16 };

// The blocks that one multiprocessor holds; 0 if such a block cannot be launched.
GH_MUST_USE gh_status gh_resident_blocks(gh_call *call, const gh_loaded_kernel *kernel, int threads,
                                         size_t shared_bytes, int *out);
// The threads that its launch bounds and its registers allow in a block.
GH_MUST_USE gh_status gh_largest_block(gh_call *call, const gh_loaded_kernel *kernel, int *out);
// The size that was compiled in, or else set by the program; all 0 for none.
void gh_required_cluster(const gh_loaded_kernel *kernel, int out[3]);
