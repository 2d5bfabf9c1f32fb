// Pools that a program divides for itself, and tells of. Each suballocation is then a bound.
//
// The emulator checks every address in a pool: it must lie in a live suballocation. That cannot see a step from one
// into its neighbour, so a kernel's argument also becomes a slice, where the kernel cannot tell the difference.
//
// An address that is in no allocation of the runtime's is ignored, since pools of host memory are annotated too.
#pragma once

#include "runtime/core/launch.h"

// Nothing in the range may be touched until it is suballocated. Doing this again frees all its suballocations.
GH_MUST_USE gh_status gh_pool_begin(gh_runtime *runtime, uint64_t address, uint64_t bytes);
// `bytes` is that of gh_pool_begin.
void gh_pool_end(gh_runtime *runtime, uint64_t address, uint64_t bytes);
// `name` may be NULL. It replaces whatever it overlaps, which is a doubt if that is live.
GH_MUST_USE gh_status gh_suballocate(gh_runtime *runtime, uint64_t address, uint64_t bytes, const char *name);
// These three fail for one that has been freed.
GH_MUST_USE gh_status gh_suballocation_resize(gh_runtime *runtime, uint64_t address, uint64_t bytes);
GH_MUST_USE gh_status gh_suballocation_rename(gh_runtime *runtime, uint64_t address, const char *name);
GH_MUST_USE gh_status gh_suballocation_free(gh_runtime *runtime, uint64_t address);

// As gh_stream_launch, for a program's raw arguments.
GH_MUST_USE gh_status gh_launch_in_pools(gh_stream *stream, gh_kernel *kernel, const gh_launch_shape *shape,
                                         const gh_argument *arguments, size_t count);
