// What the driver says of a kernel.
#pragma once

#include "runtime/cuda/backend.h"

// `device` is current. `out` starts as zeros, and must be freed even after a failure.
GH_MUST_USE gh_status cuda_read_function(cuda_backend *cuda, int device, cudaKernel_t kernel, gh_function *out);
void cuda_free_function(gh_function *function);
