// A launch of a rewritten kernel: the parameter that it has gained, and the tallies that it leaves.
//
// The tallies are copied to the host behind the kernel, and become findings when the operation ends. So nothing waits.
#pragma once

#include "runtime/core/launch/observer.h"
#include "runtime/core/launch/rewritten.h"

// A view that the caller passed at a byte of the arguments. It says more than the address does.
typedef struct gh_passed_view {
    uint32_t offset;
    gh_view view; // which the operation uses
    bool escapes;
} gh_passed_view;

// All zeros at first.
typedef struct gh_checked_launch {
    GH_VEC(gh_passed_view) views;
    gh_bounds_table *table;
    struct gh_tally_page *page;
} gh_checked_launch;

// Whether rewritten code checks some, or all, of the kernel's accesses.
bool gh_kernel_is_checked(const gh_kernel *kernel);
bool gh_kernel_is_fully_checked(const gh_kernel *kernel);

// These two go around the backend's launch. The first fills in the last of `arguments`, and says what goes unchecked.
GH_MUST_USE gh_status gh_checked_begin(gh_checked_launch *checked, gh_op *op, const gh_kernel *kernel, uint64_t seed,
                                       uint8_t *arguments);
GH_MUST_USE gh_status gh_checked_end(gh_checked_launch *checked, gh_op *op);
// Once the operation is over or cancelled: records the findings, and frees the rest.
void gh_checked_finish(gh_checked_launch *checked, gh_op *op, const gh_kernel *kernel, const gh_launch *launch);
void gh_tally_pages_free_spares(gh_device *device);
