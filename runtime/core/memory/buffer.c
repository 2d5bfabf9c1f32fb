// The life of a buffer's memory: prepared on the device's own stream, and checked there once more before it goes.
#include "runtime/core/memory/buffer.h"

#include "runtime/core/memory/allocator.h"
#include "runtime/core/memory/owned.h"
#include "runtime/core/memory/regions.h"
#include "runtime/core/memory/zones.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/flight.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/schedule/wait.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/storage/addresses.h"
#include "runtime/core/storage/pointees.h"

typedef struct prepare_op {
    gh_op base;
    bool with_zones;
} prepare_op;

static gh_status run_prepare(gh_op *op) {
    gh_view view = op->uses.items[0].view;
    gh_note_preparation(op->stream->device);
    if (view.count) {
        GH_RETURN_IF_FAILED(
            GH_BACKEND(gh_runtime_of(op), poison, op->stream->queue, gh_buffer_address(view), gh_view_bytes(view)));
    }
    return ((prepare_op *)op)->with_zones ? gh_zones_fill(op->stream, view.storage) : NULL;
}

static gh_status prepare(gh_view view, bool with_zones) {
    static const gh_op_class class = {.action = "poison", .run = run_prepare};
    prepare_op *op = gh_op_create(&class, sizeof *op, view.storage->device->own_stream);
    op->with_zones = with_zones;
    gh_op_use(&op->base, view, 0, GH_EXACT);
    return gh_enqueue(&op->base);
}

gh_status gh_buffer_adopt_memory(gh_device *device, gh_storage *storage) {
    GH_ASSERT(storage->class == &gh_buffer_storage && !storage->holds_memory);
    storage->device = device;
    storage->holds_memory = true;
    storage->next = device->buffers;
    if (storage->next) storage->next->previous = storage;
    device->buffers = storage;
    gh_addresses_add(storage);
    gh_status status = prepare(gh_whole_view(storage), true);
    if (status) storage->front = storage->rear = 0; // zones that were never filled are not damaged
    return status;
}

static void unlist(gh_storage *storage) {
    GH_ASSERT(storage->holds_memory && storage->held_uses == 0);
    *(storage->previous ? &storage->previous->next : &storage->device->buffers) = storage->next;
    if (storage->next) storage->next->previous = storage->previous;
    storage->holds_memory = false;
}

static bool has_only_own_uses(const gh_storage *storage) { return storage->uses == storage->own_uses; }

// Makes the buffer a pending free, if it is freed or unreachable and only the harness's own stream still uses it.
static void dispose_if_unused(gh_storage *storage) {
    if (storage->references == storage->own_uses) gh_allocator_discount(storage);
    if (!storage->holds_memory || !has_only_own_uses(storage)) return;
    if (!storage->is_freed && storage->references > storage->own_uses) return;
    unlist(storage);
    storage->references++;
    GH_PUSH(&storage->device->pending_frees, storage);
}

const gh_storage_class gh_buffer_storage = {.noun = "a buffer", .released = dispose_if_unused};

typedef struct final_check_op {
    gh_op base;
    gh_storage_list buffers;
} final_check_op;

static gh_status run_final_check(gh_op *op) {
    const gh_storage_list *buffers = &((final_check_op *)op)->buffers;
    return gh_zones_check(op, buffers->items, buffers->count);
}

static void release_memory(gh_op *op) {
    gh_storage_list *buffers = &((final_check_op *)op)->buffers;
    GH_EACH (storage, buffers) {
        gh_regions_release(*storage);
        gh_history_free(&(*storage)->history);
        gh_storage_release(*storage);
    }
    GH_VEC_FREE(buffers);
}

void gh_flush_pending_frees(gh_device *device) {
    static const gh_op_class class = {
        .action = "check before a free", .run = run_final_check, .destroy = release_memory};
    if (!device->pending_frees.count) return;
    final_check_op *op = gh_op_create(&class, sizeof *op, device->own_stream);
    op->buffers = device->pending_frees;
    device->pending_frees = (gh_storage_list){0};
    gh_must_succeed(device->runtime, gh_enqueue(&op->base));
    gh_flight_poll(device->own_stream);
}

void gh_buffers_unlink(gh_device *device) {
    gh_owned_release_all(device->runtime);
    gh_storage_list all = {0};
    for (gh_storage *storage = device->buffers; storage; storage = storage->next) {
        gh_storage_retain(storage);
        GH_PUSH(&all, storage);
    }
    GH_EACH (storage, &all) gh_pointees_clear(*storage);
    GH_EACH (storage, &all) gh_storage_release(*storage);
    GH_VEC_FREE(&all);
}

void gh_buffer_mark_freed(gh_storage *storage) {
    storage->is_freed = true;
    storage->identity->freed_at = gh_caller_in_full();
    gh_allocator_discount(storage);
    gh_pointees_clear(storage);
    dispose_if_unused(storage);
}

gh_status gh_require_freeable(gh_view buffer) {
    if (!buffer.storage->owner) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "\"%s\" is %s, and cannot be freed", buffer.storage->identity->name,
                   buffer.storage->class->noun);
}

// Work behind a closed gate is a deadlock only if it uses this buffer.
static gh_status wait_for_users(gh_storage *storage) {
    gh_status status = gh_wait_for_device(storage->runtime, storage->device);
    if (!status && storage->held_uses) status = gh_wait_for_device(storage->runtime, NULL);
    if (!status || status->kind != GH_DEADLOCK || storage->held_uses) return status;
    gh_report_free(status);
    return NULL;
}

gh_status gh_buffer_free(gh_view buffer) {
    gh_storage *storage = buffer.storage;
    gh_runtime *runtime = storage->runtime;
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_require_freeable(buffer));
    if (storage->is_freed) return NULL;
    if (runtime->fault_is_delivered) {
        gh_buffer_mark_freed(storage);
        return NULL;
    }
    GH_RETURN_IF_FAILED(gh_require_may_wait(runtime));
    gh_status status = wait_for_users(storage);
    if (!storage->is_freed) gh_buffer_mark_freed(storage);
    gh_flush_pending_frees(storage->device);
    if (!status) status = gh_wait_for_submitted_on(storage->device->own_stream);
    return status ? status : gh_take_unseen_stream_error(runtime);
}

gh_status gh_buffer_invalidate(gh_view buffer) {
    gh_runtime *runtime = buffer.storage->runtime;
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    GH_RETURN_IF_FAILED(gh_view_require_live(buffer));
    if (buffer.storage->held_uses) {
        return gh_fail(GH_INVALID_ARGUMENT, "work behind a gate or a callback still uses \"%s\"; sync its stream first",
                       buffer.storage->identity->name);
    }
    GH_RETURN_IF_FAILED(gh_wait_for_submitted(runtime));
    gh_pointees_replace(buffer, NULL);
    return prepare(buffer, false);
}

gh_status gh_finish_pending_frees(gh_device *device) {
    // Work that finishes meanwhile may add more.
    while (device->pending_frees.count) {
        gh_flush_pending_frees(device);
        GH_RETURN_IF_FAILED(gh_wait_for_submitted_on(device->own_stream));
    }
    return NULL;
}
