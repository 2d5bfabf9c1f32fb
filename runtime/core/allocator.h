// Guarded device memory.
#pragma once

#include "runtime/core/view.h"

typedef struct gh_allocator gh_allocator;

typedef enum gh_guard { GH_GUARD_REDZONE, GH_GUARD_NONE, GH_GUARD_PAGES, GH_GUARD_PAGES_FRONT } gh_guard;

typedef struct gh_allocator_options {
    gh_guard guard;
    uint64_t redzone; // the least on each side that has no guard page
    bool has_pattern; // otherwise each allocation has a pattern of its own
    uint8_t pattern;
    uint64_t limit;    // on one request
    uint64_t capacity; // on all live bytes
} gh_allocator_options;

// Zones are not counted.
typedef struct gh_allocator_stats {
    uint64_t live_buffers, live_bytes, peak_bytes;
} gh_allocator_stats;

gh_allocator_options gh_allocator_defaults(const gh_device *device);
gh_allocator *gh_allocator_create(gh_device *device, const gh_allocator_options *options);
// Borrowed: it lasts as long as the runtime.
gh_allocator *gh_default_allocator(gh_device *device);
gh_allocator *gh_allocator_retain(gh_allocator *allocator);
void gh_allocator_release(gh_allocator *allocator);
gh_device *gh_allocator_device(const gh_allocator *allocator);
gh_allocator_stats gh_allocator_read_stats(gh_allocator *allocator);

// A poisoned buffer, ready for any stream. `name` may be NULL.
GH_MUST_USE gh_status gh_buffer_alloc(gh_allocator *allocator, gh_type type, int64_t count, const char *name,
                                      gh_view *out);
// Like cudaFree, waits for the device; then checks the zones and frees the whole storage, whatever the wait said. The
// caller keeps its reference. Does nothing a second time.
GH_MUST_USE gh_status gh_buffer_free(gh_view buffer);
// Poisons the view again, after the work queued so far and before any queued later. That does not count as a sync.
GH_MUST_USE gh_status gh_buffer_invalidate(gh_view buffer);

// Watches the buffers that the scenario allocates from now on.
typedef struct gh_leak_watch gh_leak_watch;
gh_leak_watch *gh_leak_watch_begin(gh_runtime *runtime);
// Frees the watch. Fails with GH_LEAK if one of those buffers has not been freed; losing its last reference is no free.
GH_MUST_USE gh_status gh_leak_watch_end(gh_leak_watch *watch);
// The same, but with a GH_LEAK for each line that allocated such buffers, linked by `next`.
GH_MUST_USE gh_status gh_leak_watch_end_by_line(gh_leak_watch *watch);

// Gives back the memory that only finished work still keeps. It does not wait, and leaves a fault for the next wait.
void gh_release_unused(gh_runtime *runtime);
// When memory runs out, an allocation on this thread calls `reclaim` and tries once more. It may release views.
void gh_set_reclaimer(void (*reclaim)(void *context), void *context);
