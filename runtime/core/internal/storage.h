// The memory behind views.
#pragma once

#include "runtime/core/internal/state.h"

// Bytes [begin, end) of a table hold addresses within `target`.
typedef struct gh_pointee {
    uint64_t begin, end;
    gh_view target;
} gh_pointee;

typedef struct gh_slice {
    gh_identity *identity;
    uint64_t offset;  // in the storage
    uint64_t address; // that kernels get for its start
    struct gh_slice *next;
} gh_slice;

struct gh_storage {
    gh_runtime *runtime;
    size_t references;
    size_t uses, held_uses; // by operations that have not finished, and that have not been submitted
    size_t own_uses;        // those of `uses` on the stream that also makes the last check, and so keeps them in order
    gh_identity *identity;
    gh_history history;
    GH_VEC(gh_pointee) pointees;
    uint64_t pointees_end; // none of them lies beyond this byte
    uint64_t stamp;

    // An array's.
    uint8_t *host;
    bool is_pinned;
    gh_marks marks;

    // A buffer's.
    gh_device *device;
    gh_memory memory;
    struct gh_module *module; // for a variable, whose references are the module's
    gh_allocator *allocator;  // while it counts as live there
    bool holds_memory;        // it is in the device's list
    gh_storage *previous, *next;
    uint64_t front, rear, pattern;
    gh_slice *slices; // a list
    gh_map slices_by_key;
    bool is_freed;            // the handle is dead
    bool is_freed_in_order;   // by a stream
    const gh_origin *freeing; // that stream's operation, once it has been submitted
};

gh_storage *gh_storage_create(gh_runtime *runtime, const char *name, gh_type type, uint64_t bytes);
void gh_storage_retain(gh_storage *storage);
void gh_storage_release(gh_storage *storage);
// For its owner, once nothing refers to it.
void gh_storage_destroy(gh_storage *storage);
// Borrows the reference.
gh_view gh_whole_view(gh_storage *storage);
GH_MUST_USE gh_status gh_size_in_bytes(gh_type type, int64_t count, uint64_t *out);

void gh_slices_free(gh_storage *storage);
// For a view that a kernel gets: warns if it is in a slice that the backend cannot check.
void gh_note_slice_use(gh_view view, const gh_origin *origin);

// Updates what `to` points to, for a copy from `from`; for an overwrite if that is NULL.
void gh_pointees_replace(gh_view to, const gh_view *from);
void gh_pointees_add(gh_view table, gh_view target);
void gh_pointees_clear(gh_storage *storage);

// A new array for the device to copy to; its contents are unspecified.
GH_MUST_USE gh_status gh_array_create_pinned(gh_runtime *runtime, gh_type type, uint64_t count, const char *name,
                                             gh_view *out);
// Moves an array to memory that the device can copy to and from.
GH_MUST_USE gh_status gh_array_pin(gh_storage *storage);
void gh_array_free_memory(gh_storage *storage);
// Records a finding of `origin` if some of the array is undefined. `verb` is what the script did with it.
void gh_array_check_defined(gh_view array, const char *verb, const gh_origin *origin);

GH_MUST_USE gh_status gh_require_freeable(gh_view buffer);
// Ends the buffer's life as the scenario sees it.
void gh_buffer_mark_freed(gh_storage *storage);
// Sends the buffer's memory to the graveyard, if it is freed or unreachable and nothing uses it.
void gh_buffer_dispose_if_unused(gh_storage *storage);
// Queues the last check of the graveyard's buffers; their memory goes once that has finished.
void gh_graveyard_flush(gh_device *device);
// Breaks cycles among tables of pointers, so that closing frees them all.
void gh_buffers_unlink(gh_device *device);
// Makes a storage that has just been given memory a buffer of the device, and queues its poison and its zones' fill.
GH_MUST_USE gh_status gh_buffer_adopt_memory(gh_device *device, gh_storage *storage);

// Takes the buffer out of its allocator's statistics, once.
void gh_allocator_discount(gh_storage *storage);
void gh_leak_watches_add(gh_storage *storage);
