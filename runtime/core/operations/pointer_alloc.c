// Allocating and freeing what a program holds by address, and letting devices reach each other's memory.
#include <inttypes.h>

#include "runtime/core/memory/allocator.h"
#include "runtime/core/memory/buffer.h"
#include "runtime/core/memory/leaks.h"
#include "runtime/core/memory/mapped.h"
#include "runtime/core/memory/owned.h"
#include "runtime/core/operations/alloc.h"
#include "runtime/core/operations/reservation.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/schedule/wait.h"
#include "runtime/core/storage/addresses.h"
#include "runtime/core/transfer.h"

// The allocation counts as a write, so the race check finds a stream that does not wait for it.
static gh_status order_allocation(gh_stream *stream, gh_storage *storage) {
    static const gh_op_class class = {.action = "allocation"};
    gh_op *op = gh_op_create(&class, sizeof *op, stream);
    gh_op_use(op, gh_whole_view(storage), GH_USE_WRITES, GH_EXACT);
    return gh_enqueue(op);
}

gh_status gh_pointer_alloc(const gh_pointer_request *request, uint64_t *out_address) {
    gh_device *device = gh_allocator_device(request->allocator);
    gh_runtime *runtime = device->runtime;
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    if (request->bytes > INT64_MAX)
        return gh_fail(GH_OUT_OF_MEMORY, "no machine has %" PRIu64 " bytes", request->bytes);
    bool is_device = request->kind == GH_MEMORY_DEVICE;
    gh_storage *storage = gh_new_allocation(runtime, is_device ? &gh_buffer_storage : &gh_mapped_storage, request->name,
                                            GH_U8, request->bytes);
    storage->kind = request->kind;
    storage->is_from_stream = request->stream;
    storage->is_watchable = !is_device && !request->is_read_only;
    gh_status status = gh_give_memory(request->allocator, storage, request->host);
    if (!status && request->stream) status = order_allocation(request->stream, storage);
    if (status) {
        gh_storage_release(storage);
        return status;
    }
    if (is_device) gh_allocator_count(request->allocator, storage);
    gh_leak_watches_add(storage);
    gh_owned_add(storage, device, request->flags);
    *out_address = storage->memory.address;
    return NULL;
}

static gh_status refuse_free(gh_kind kind, gh_view view, const char *reason) {
    gh_text text = {0};
    gh_identity_describe(view.storage->identity, &text);
    gh_report *report =
        view.offset ? gh_fail(kind, "the address is %" PRIu64 " bytes into %s, %s", view.offset, text.data, reason)
                    : gh_fail(kind, "%s %s", text.data, reason);
    report->buffer = gh_copy_string(view.storage->identity->name);
    report->space = view.storage->device ? "global" : "host";
    gh_text_free(&text);
    return report;
}

static gh_status check_free(gh_view view, uint64_t address, unsigned kinds) {
    static const char *const mismatches[] = {
        [GH_MEMORY_DEVICE] = "is device memory, which this call does not free",
        [GH_MEMORY_PINNED] = "is pinned host memory, which this call does not free",
        [GH_MEMORY_REGISTERED] = "is registered host memory, which this call does not free",
        [GH_MEMORY_MANAGED] = "is managed memory, which this call does not free"};
    const gh_storage *storage = view.storage;
    if (!storage) {
        return gh_fail(GH_INVALID_ARGUMENT, "0x%" PRIx64 " is in no allocation of the runtime's", address);
    }
    if (storage->is_freed || storage->is_vacant)
        return refuse_free(GH_USE_AFTER_FREE, view, view.offset ? "which has been freed" : "has been freed already");
    GH_RETURN_IF_FAILED(gh_require_freeable(view));
    if (view.offset) return refuse_free(GH_INVALID_ARGUMENT, view, "not at its start");
    gh_memory_kind kind = gh_kind_of_storage(storage);
    return kinds >> kind & 1 ? NULL : refuse_free(GH_INVALID_ARGUMENT, view, mismatches[kind]);
}

static gh_status free_host_memory(gh_storage *storage) {
    gh_runtime *runtime = storage->runtime;
    if (!runtime->fault_is_delivered) GH_RETURN_IF_FAILED(gh_require_may_wait(runtime));
    gh_status status = runtime->fault_is_delivered ? NULL : gh_wait_for_device(runtime, NULL);
    if (!storage->is_freed) gh_mapped_mark_freed(storage);
    return status;
}

static gh_status free_device_memory(gh_view buffer, gh_stream *stream) {
    gh_storage *storage = buffer.storage;
    if (stream) return gh_stream_free(stream, buffer);
    if (!storage->is_from_stream) return gh_buffer_free(buffer);
    if (!storage->is_vacant) gh_races_check_host_free(storage);
    gh_buffer_mark_freed(storage);
    gh_flush_pending_frees(storage->device);
    return NULL;
}

static gh_status free_storage(gh_storage *storage, gh_stream *stream) {
    // A wait lets other threads in.
    gh_view view = gh_view_retain(gh_whole_view(storage));
    gh_status status = storage->host ? free_host_memory(storage) : free_device_memory(view, stream);
    if (storage->is_freed) gh_owned_retire(storage);
    gh_view_release(&view);
    return status;
}

gh_status gh_pointer_free(gh_runtime *runtime, uint64_t address, unsigned kinds, gh_stream *stream) {
    GH_LOCKED(runtime);
    gh_view view = gh_address_lookup(runtime, address);
    GH_RETURN_IF_FAILED(check_free(view, address, kinds));
    return view.storage->reservations ? gh_reservation_free(view.storage, stream) : free_storage(view.storage, stream);
}

void gh_device_reset_heap(gh_device *device, uint64_t bytes) {
    GH_LOCKED(device->runtime);
    gh_backend *backend = device->runtime->backend;
    if (backend->calls->reset_heap) backend->calls->reset_heap(backend, device->ordinal, bytes);
}

gh_status gh_pointers_free_all(gh_device *device) {
    GH_LOCKED(device->runtime);
    if (!device->runtime->fault_is_delivered) GH_RETURN_IF_FAILED(gh_wait_for_device(device->runtime, device));
    gh_device_reset_heap(device, GH_DEFAULT_HEAP_BYTES);
    for (gh_storage *storage; (storage = gh_owned_latest(device));) GH_RETURN_IF_FAILED(free_storage(storage, NULL));
    return NULL;
}

gh_status gh_pointer_await_device(gh_device *device) {
    GH_LOCKED(device->runtime);
    return gh_wait_for_device(device->runtime, device);
}

gh_status gh_device_can_reach(gh_device *device, gh_device *peer, bool *out) {
    GH_LOCKED(device->runtime);
    return GH_BACKEND(device->runtime, can_reach, device->ordinal, peer->ordinal, out);
}

gh_status gh_device_set_reach(gh_device *device, gh_device *peer, bool is_allowed) {
    gh_runtime *runtime = device->runtime;
    GH_LOCKED(runtime);
    if (!is_allowed) GH_RETURN_IF_FAILED(gh_wait_for_device(runtime, device));
    return gh_store_and_deliver_fault(runtime,
                                      GH_BACKEND(runtime, set_reach, device->ordinal, peer->ordinal, is_allowed));
}
