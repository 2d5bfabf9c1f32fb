// The memory that a launch can reach.
#pragma once

#include "runtime/core/launch/launch.h"

typedef struct gh_reach {
    gh_op *op;            // what is reached is added to its uses
    gh_view first_output; // the first view that the kernel may write, which a flip rule hits
    bool is_left_out;     // the launch would touch freed memory, and a finding says so
} gh_reach;

// Whether the backend reports the bytes that a launch touches, so that extents are not needed.
static inline bool gh_has_footprint(const gh_runtime *runtime) { return runtime->backend->checks & GH_CHECK_RACE; }

// Adds a buffer and all that it points to.
void gh_reach_buffer(gh_reach *reach, gh_view view, ptx_use use);
// The same for the live buffer that holds `address`, if there is one.
void gh_reach_address(gh_reach *reach, uint64_t address, ptx_use use);
