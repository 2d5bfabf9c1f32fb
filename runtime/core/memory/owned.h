// The memory that a program owns. The runtime holds the reference that a script's handle would.
#pragma once

#include "runtime/core/memory/memory.h"

// Takes the caller's reference.
void gh_owned_add(gh_storage *storage, gh_device *device, unsigned flags);
// The storage has been freed. Its record stays until many more have been.
void gh_owned_retire(gh_storage *storage);
// The latest live storage that was allocated for the device, or NULL.
gh_storage *gh_owned_latest(gh_device *device);
// Checks the zones of all pinned and managed memory. No kernel may be running.
void gh_owned_check_host_zones(gh_runtime *runtime);
// For closing the runtime.
void gh_owned_release_all(gh_runtime *runtime);
// What a program takes the storage for; NULL is pageable.
gh_memory_kind gh_kind_of_storage(const gh_storage *storage);
// Whether there has been any.
bool gh_has_mapped_memory(const gh_runtime *runtime);
