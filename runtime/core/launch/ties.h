// Deciding, from a launch's arguments, what each tie of a rewritten kernel holds its accesses to.
#pragma once

#include "runtime/core/launch/checked.h"

typedef struct gh_tying {
    const gh_checked_launch *checked;
    const gh_op *op;
    const gh_kernel *kernel;
    const gh_rewritten_kernel *plan;
    const uint8_t *arguments;
} gh_tying;

// Whether an argument is certainly used as an address, and lies in no region.
bool gh_is_given_unknown_memory(const gh_tying *tying);
// Writes each tie's window, and then each one's target. Warns of the slices that this leaves unchecked.
// Returns how many of their accesses are held to nothing, and so are looked up.
uint32_t gh_resolve_ties(const gh_tying *tying, uint8_t *out);
