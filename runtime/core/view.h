// Views: typed ranges of memory. A view of host memory is an array; a view of device memory is a buffer.
#pragma once

#include "runtime/core/runtime.h"

typedef struct gh_storage gh_storage;

// A view is passed by value. One that a function returns through `out` holds a reference to its storage.
typedef struct gh_view {
    gh_storage *storage;
    uint64_t offset; // in bytes, from the start of the storage
    uint64_t count;
    gh_type type;
    const struct gh_slice *slice; // the slice that it lies in, or NULL; the storage owns slices
} gh_view;

static inline uint64_t gh_view_bytes(gh_view view) { return view.count * gh_type_size(view.type); }

gh_view gh_view_retain(gh_view view);
// Clears `view`; a cleared one is ignored. Never waits: memory goes once no handle and no queued work needs it.
void gh_view_release(gh_view *view);

// `count` elements of `type`, from `offset` of `view`'s own elements. A negative `count` takes all that fit.
GH_MUST_USE gh_status gh_view_slice(gh_view view, int64_t offset, int64_t count, gh_type type, gh_view *out);

// The same in a buffer's own type, but kernels cannot leave it where the backend has exact bounds. `name` may be NULL.
GH_MUST_USE gh_status gh_buffer_slice(gh_view buffer, int64_t offset, int64_t count, const char *name, gh_view *out);

// Of the slice, if it is in one, else of the storage.
const char *gh_view_name(gh_view view);
// Of the whole storage.
const gh_identity *gh_view_identity(gh_view view);
gh_runtime *gh_view_runtime(gh_view view);
// NULL for an array.
gh_device *gh_view_device(gh_view view);
uint64_t gh_buffer_address(gh_view buffer);
// The bytes from `address` to the end of the buffer, variable or mapped host memory that holds it, which may have been
// freed. Returns false, and clears `out`, if there is none. It takes logarithmic time.
bool gh_view_at(gh_runtime *runtime, uint64_t address, gh_view *out);
// Fails with GH_USE_AFTER_FREE once the buffer has been freed.
GH_MUST_USE gh_status gh_view_require_live(gh_view view);

// Notes that element `index` of a `ptr` view holds an address within `target`. The target then lives as long as the
// table and its copies, and is an argument of every launch that gets one of them.
void gh_view_points_to(gh_view table, uint64_t index, gh_view target);

// Undoes that, for an element that is about to be overwritten.
void gh_view_forget_pointer(gh_view table, uint64_t index);

// A zeroed array. `name` may be NULL.
GH_MUST_USE gh_status gh_array_create(gh_runtime *runtime, gh_type type, int64_t count, const char *name, gh_view *out);
// The scenario's own access to `count` elements from `index`, which must be in range. It records a finding if queued
// work races with it, or if it reads what is undefined. The pointer is good until the next call that takes the array.
void *gh_array_access(gh_view array, uint64_t index, uint64_t count, gh_access access);
// A fast path: the elements if gh_array_access would have nothing to check, else NULL. It needs no gh_set_caller.
void *gh_array_access_unwatched(gh_view array);
// The elements, with no check. `out_defined`, if given, tells whether all are defined.
void *gh_array_peek(gh_view array, bool *out_defined);
