// Transfers that wait: put, get and single elements.
#include "runtime/core/transfer.h"
#include "runtime/core/memory/array.h"
#include "runtime/core/memory/buffer.h"
#include "runtime/core/operations/copy.h"
#include "runtime/core/operations/operations.h"
#include "runtime/core/rules/transfer_guard.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/schedule/wait.h"
#include "runtime/core/storage/pointees.h"

static gh_status admit(gh_view view) {
    GH_RETURN_IF_FAILED(gh_require_may_wait(view.storage->runtime));
    return gh_view_require_live(view);
}

static gh_status copy_and_wait(gh_device *device, gh_view to, gh_view from, bool is_explicit) {
    gh_stream *stream = device->default_stream;
    GH_RETURN_IF_FAILED(gh_stream_error_deliver(stream->error));
    GH_RETURN_IF_FAILED(is_explicit ? gh_enqueue_counted_copy(stream, to, from) : gh_enqueue_copy(stream, to, from));
    return gh_wait_for_stream(stream);
}

gh_status gh_buffer_put(gh_allocator *allocator, gh_view source, const char *name, gh_view *out) {
    gh_device *device = gh_allocator_device(allocator);
    GH_LOCKED(device->runtime);
    gh_view buffer;
    GH_RETURN_IF_FAILED(admit(source));
    GH_RETURN_IF_FAILED(gh_check_transfer(source, device, true));
    GH_RETURN_IF_FAILED(gh_buffer_alloc(allocator, source.type, (int64_t)source.count, name, &buffer));
    gh_status status = copy_and_wait(device, buffer, source, true);
    if (status) {
        gh_buffer_mark_freed(buffer.storage);
        gh_view_release(&buffer);
    }
    *out = buffer;
    return status;
}

static gh_status create_host_copy(gh_view buffer, gh_view *out) {
    char *name = gh_format("host copy of %s", buffer.storage->identity->name);
    gh_status status = gh_array_create_pinned(buffer.storage->runtime, buffer.type, buffer.count, name, out);
    free(name);
    return status;
}

static bool is_inspected(const gh_runtime *runtime) {
    return runtime->is_at_stop || (runtime->is_post_mortem && runtime->fault);
}

// For a debugger: the memory as it is now, with no wait, rule or check.
static gh_status peek(gh_view buffer, gh_view *out) {
    gh_device *device = buffer.storage->device;
    GH_RETURN_IF_FAILED(gh_view_require_live(buffer));
    GH_RETURN_IF_FAILED(gh_array_create(device->runtime, buffer.type, (int64_t)buffer.count, NULL, out));
    gh_endpoint to = {.host = out->storage->host};
    gh_endpoint from = {.device = device->ordinal, .address = buffer.storage->memory.address + buffer.offset};
    gh_status status =
        buffer.count ? GH_BACKEND(device->runtime, copy, device->own_stream->queue, to, from, gh_view_bytes(buffer))
                     : NULL;
    if (status) gh_view_release(out);
    return status;
}

static gh_status fetch(gh_view buffer, bool is_explicit, gh_view *out) {
    if (is_inspected(buffer.storage->runtime)) return peek(buffer, out);
    gh_view array;
    GH_RETURN_IF_FAILED(admit(buffer));
    GH_RETURN_IF_FAILED(gh_check_transfer(buffer, NULL, is_explicit));
    GH_RETURN_IF_FAILED(create_host_copy(buffer, &array));
    // Pinned memory is recycled. If a rule drops the copy, old contents that happen to be right must not show.
    if (array.storage->is_pinned && buffer.storage->runtime->rules.count) {
        memset(array.storage->host, 0, gh_view_bytes(array));
    }
    gh_status status = copy_and_wait(buffer.storage->device, array, buffer, is_explicit);
    if (status) gh_view_release(&array);
    *out = array;
    return status;
}

gh_status gh_buffer_get(gh_view buffer, gh_view *out) {
    GH_LOCKED(buffer.storage->runtime);
    return fetch(buffer, true, out);
}

static gh_view element_of(gh_view view, uint64_t index) {
    return (gh_view){view.storage, view.offset + index * gh_type_size(view.type), 1, view.type, view.slice};
}

gh_status gh_buffer_read_element(gh_view buffer, uint64_t index, void *element) {
    GH_LOCKED(buffer.storage->runtime);
    gh_view array = {0};
    GH_RETURN_IF_FAILED(fetch(element_of(buffer, index), false, &array));
    memcpy(element, gh_array_access(array, 0, 1, GH_READ), gh_type_size(buffer.type));
    gh_view_release(&array);
    return NULL;
}

gh_status gh_buffer_write_element(gh_view buffer, uint64_t index, const void *element) {
    gh_storage *storage = buffer.storage;
    GH_LOCKED(storage->runtime);
    gh_view array;
    GH_RETURN_IF_FAILED(admit(buffer));
    GH_RETURN_IF_FAILED(gh_array_create_pinned(storage->runtime, buffer.type, 1, "the script", &array));
    memcpy(array.storage->host, element, gh_type_size(buffer.type));
    gh_status status = gh_check_transfer(array, storage->device, false);
    if (!status) status = copy_and_wait(storage->device, element_of(buffer, index), array, false);
    gh_view_release(&array);
    return status;
}

static gh_status copy_unordered(gh_view array, gh_view buffer) {
    gh_stream *stream = buffer.storage->device->own_stream;
    GH_RETURN_IF_FAILED(gh_enqueue_copy(stream, array, buffer));
    GH_RETURN_IF_FAILED(gh_wait_for_submitted_on(stream));
    return gh_report_copy(stream->device->runtime->fault);
}

gh_status gh_view_snapshot(gh_view view, gh_view *out) {
    gh_runtime *runtime = view.storage->runtime;
    GH_LOCKED(runtime);
    if (view.storage->host) {
        *out = gh_view_retain(view);
        return NULL;
    }
    if (is_inspected(runtime)) return peek(view, out);
    gh_view array;
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    GH_RETURN_IF_FAILED(gh_view_require_live(view));
    GH_RETURN_IF_FAILED(gh_wait_for_submitted(runtime));
    GH_RETURN_IF_FAILED(gh_report_copy(runtime->fault));
    GH_RETURN_IF_FAILED(create_host_copy(view, &array));
    gh_status status = copy_unordered(array, view);
    if (status) {
        gh_view_release(&array);
    } else {
        gh_pointees_replace(array, &view);
    }
    *out = array;
    return status;
}
