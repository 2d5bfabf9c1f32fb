// Launching the harness's own kernels.
#pragma once

#include "kernels/abi.h"
#include "runtime/core/memory/memory.h"

typedef enum gh_own_kernel {
    GH_OWN_FILL,
    GH_OWN_CHECK,
    GH_OWN_BATCH_POINTERS,
    GH_OWN_POKE,
    GH_OWN_FLIP_BIT,
    GH_OWN_TRAP,
    GH_OWN_KERNEL_COUNT
} gh_own_kernel;

typedef struct gh_own_launch {
    gh_own_kernel kernel;
    uint64_t threads; // wanted in x; the kernels are right for any number
    uint32_t rows;    // the grid's size in y, or 0 for 1
    const void *arguments[4];
    const gh_launch_observer *observer;
} gh_own_launch;

GH_MUST_USE gh_status gh_launch_own(gh_stream *stream, const gh_own_launch *launch);
// Runs a kernel that takes gh_zones. `damage` is the check's second argument.
GH_MUST_USE gh_status gh_launch_on_zones(gh_stream *stream, gh_own_kernel kernel, const gh_zones *zones, size_t count,
                                         uint64_t damage);
GH_MUST_USE gh_status gh_fill_range(gh_stream *stream, gh_zone range);
void gh_own_kernels_unload(gh_device *device);
