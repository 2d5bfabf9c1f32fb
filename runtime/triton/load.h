// From Triton's description of a kernel to one of the core's.
#pragma once

#include "runtime/core/module.h"
#include "runtime/triton/call.h"

enum { GH_WARP_THREADS = 32 };

// Loads the kernel of a call, whose PTX may take up to two pointers beyond `visible` parameters. The caller gets a
// reference to its module.
GH_MUST_USE gh_status gh_triton_load(gh_device *device, const gh_triton_kernel *kernel, size_t visible,
                                     gh_kernel **out);
// The one kernel at or below a path in Triton's cache, ready to launch with only a grid and its visible arguments. The
// caller gets a reference to its module.
GH_MUST_USE gh_status gh_triton_load_cached(gh_device *device, const char *path, gh_kernel **out,
                                            gh_triton_layouts *out_layouts);
// The same for the .json of a kernel that a running Triton has built, and so has assembled.
GH_MUST_USE gh_status gh_triton_load_assembled(gh_device *device, const char *json_path, gh_kernel **out,
                                               gh_triton_layouts *out_layouts);
