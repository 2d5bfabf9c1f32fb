// The steps that all allocations share.
#pragma once

#include "runtime/core/operations/operations.h"

// A storage with no memory yet. Without a `name` it gets a number.
gh_storage *gh_new_allocation(gh_runtime *runtime, const gh_storage_class *class, const char *name, gh_type type,
                              uint64_t bytes);
// Asks the rules, and then gives a buffer or mapped storage its memory. `host` is as for gh_mapped_acquire.
GH_MUST_USE gh_status gh_give_memory(gh_allocator *allocator, gh_storage *storage, void *host);
