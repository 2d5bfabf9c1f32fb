// Host memory that kernels reach at its own address: pinned, registered or managed.
#pragma once

#include "runtime/core/memory/memory.h"

extern const gh_storage_class gh_mapped_storage;

// Gives the storage zeroed pages of its own, or else `host`, and maps them for every device.
GH_MUST_USE gh_status gh_mapped_acquire(gh_storage *storage, void *host);
// Reports and repairs what has been written just outside it. No kernel may be running.
void gh_mapped_check_zones(gh_storage *storage);
// From now on a use is a use after free. The memory goes once queued work no longer needs it.
void gh_mapped_mark_freed(gh_storage *storage);
