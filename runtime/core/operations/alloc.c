// Allocating a buffer: the rules have their say, and then its allocator provides the memory.
#include "runtime/core/operations/alloc.h"

#include <inttypes.h>

#include "runtime/core/memory/allocator.h"
#include "runtime/core/memory/buffer.h"
#include "runtime/core/memory/leaks.h"
#include "runtime/core/memory/mapped.h"
#include "runtime/core/rules/effects.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/state/thread.h"

gh_storage *gh_new_allocation(gh_runtime *runtime, const gh_storage_class *class, const char *name, gh_type type,
                              uint64_t bytes) {
    char *label = name ? gh_copy_string(name) : gh_format("buffer#%" PRIu64, ++runtime->numbering.buffers);
    gh_storage *storage = gh_storage_create(class, runtime, label, type, bytes);
    free(label);
    return storage;
}

gh_status gh_give_memory(gh_allocator *allocator, gh_storage *storage, void *host) {
    gh_device *device = gh_allocator_device(allocator);
    const gh_identity *identity = storage->identity;
    gh_flush_pending_frees(device);
    gh_status status = gh_apply_rules(device->default_stream, GH_TARGET_ALLOC, identity->name, NULL);
    if (!status)
        status = gh_is_mapped(storage) ? gh_mapped_acquire(storage, host) : gh_allocator_acquire(allocator, storage);
    if (status && status->kind == GH_OUT_OF_MEMORY) {
        status->buffer = gh_copy_string(identity->name);
        gh_report_prefix(status, "cannot allocate %" PRIu64 " bytes for \"%s\": ", identity->bytes, identity->name);
    }
    return status || gh_is_mapped(storage) ? status : gh_buffer_adopt_memory(device, storage);
}

gh_status gh_buffer_alloc(gh_allocator *allocator, gh_type type, int64_t elements, const char *name, gh_view *out) {
    gh_runtime *runtime = gh_allocator_device(allocator)->runtime;
    GH_LOCKED(runtime);
    uint64_t bytes;
    GH_RETURN_IF_FAILED(gh_size_in_bytes(type, elements, &bytes));
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    gh_storage *storage = gh_new_allocation(runtime, &gh_buffer_storage, name, type, bytes);
    gh_status status = gh_give_memory(allocator, storage, NULL);
    if (status) {
        gh_storage_release(storage);
        return status;
    }
    if (!gh_is_own_work()) {
        gh_allocator_count(allocator, storage);
        gh_leak_watches_add(storage);
    }
    *out = gh_whole_view(storage);
    return NULL;
}
