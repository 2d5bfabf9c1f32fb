// The memory that a launch can reach.
#pragma once

#include "runtime/core/launch/launch.h"

typedef struct gh_reach {
    gh_op *op; // what is reached is added to its uses
    const gh_kernel *kernel;
    bool checks_slices;   // those among the arguments, or else says which it cannot
    bool is_examined;     // for whether it signals the host
    gh_view first_output; // the first view that the kernel may write, which a flip rule hits
    bool is_left_out;     // the launch would touch freed or refused memory, and a finding says so
} gh_reach;

// Whether the backend reports the bytes that a launch touches, so that extents are not needed.
static inline bool gh_has_footprint(const gh_runtime *runtime) { return runtime->backend->checks & GH_CHECK_RACE; }

// Adds a buffer and all that it points to.
void gh_reach_buffer(gh_reach *reach, gh_view view, ptx_use use);
// The same for the memory that holds `address`, if there is any.
void gh_reach_address(gh_reach *reach, uint64_t address, ptx_use use);
// Shows the transfer guard what a launch has touched of mapped memory that its arguments did not name.
void gh_reach_touched(const gh_op *op, const gh_touch *touch);
