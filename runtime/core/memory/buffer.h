// The life of a buffer's memory.
#pragma once

#include "runtime/core/memory/memory.h"

extern const gh_storage_class gh_buffer_storage;

// Fails for a storage that has an owner, such as a module's variable.
GH_MUST_USE gh_status gh_require_freeable(gh_view buffer);
// From now on a use of the buffer is a use after free. Its memory goes once queued work no longer needs it.
void gh_buffer_mark_freed(gh_storage *storage);
// Queues the last check of the pending frees; their memory goes once that has finished.
void gh_flush_pending_frees(gh_device *device);
// Drops what a program owns and breaks cycles among tables of pointers, so that closing frees them all.
void gh_buffers_unlink(gh_device *device);
// Makes a storage that has just been given memory a buffer of the device, and queues its poison and its zones' fill.
GH_MUST_USE gh_status gh_buffer_adopt_memory(gh_device *device, gh_storage *storage);
// Flushes the pending frees, and waits until their memory has gone.
GH_MUST_USE gh_status gh_finish_pending_frees(gh_device *device);
