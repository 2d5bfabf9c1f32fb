// Queued operations on data: copy, fill, batch pointers and free.
#include "runtime/core/operations/copy.h"

#include <inttypes.h>

#include "runtime/core/memory/array.h"
#include "runtime/core/memory/buffer.h"
#include "runtime/core/memory/own_kernels.h"
#include "runtime/core/rules/effects.h"
#include "runtime/core/rules/transfer_guard.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/host_watch.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/storage/pointees.h"
#include "runtime/core/transfer.h"

gh_status gh_admit_view(gh_view view, const gh_op_label *label, bool *out_skip) {
    if (!view.storage->is_freed_in_order) return gh_view_require_live(view);
    gh_report_late_use(view, label);
    *out_skip = true;
    return NULL;
}

static gh_status admit(const gh_stream *stream, const char *action, const gh_view *views, size_t count,
                       bool *out_skip) {
    gh_runtime *runtime = stream->device->runtime;
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    gh_op_label label = gh_new_op_label(runtime, action);
    label.stream = stream->name;
    for (size_t i = 0; i < count; i++) GH_RETURN_IF_FAILED(gh_admit_view(views[i], &label, out_skip));
    return NULL;
}

gh_status gh_require_local_buffer(const gh_stream *stream, gh_view view, const char *role) {
    const gh_device *device = view.storage->device;
    const char *name = view.storage->identity->name;
    if (device == stream->device) return NULL;
    if (!device) return gh_fail(GH_INVALID_ARGUMENT, "%s must be a buffer, but \"%s\" is a host array", role, name);
    return gh_fail(GH_INVALID_ARGUMENT, "%s, \"%s\", is on device %d, but stream \"%s\" is on device %d", role, name,
                   device->ordinal, stream->name, stream->device->ordinal);
}

static gh_endpoint endpoint_of(gh_view view) {
    gh_storage *storage = view.storage;
    if (storage->device) return (gh_endpoint){.device = storage->device->ordinal, .address = gh_buffer_address(view)};
    // A program's stores are not seen, so its memory always counts as defined.
    gh_marks *marks = gh_is_mapped(storage) ? NULL : &storage->marks;
    return (gh_endpoint){.host = storage->host + view.offset, .marks = marks, .offset = view.offset};
}

static gh_status run_copy(gh_op *op) {
    for (size_t i = 0; i < op->uses.count; i += 2) {
        gh_view to = op->uses.items[i].view, from = op->uses.items[i + 1].view;
        if (!to.count) continue;
        GH_RETURN_IF_FAILED(GH_BACKEND(gh_runtime_of(op), copy, op->stream->queue, endpoint_of(to), endpoint_of(from),
                                       gh_view_bytes(to)));
    }
    return NULL;
}

static void copy_on_host(gh_view to, gh_view from) {
    gh_marks *target = &to.storage->marks;
    const gh_marks *source = &from.storage->marks;
    uint64_t bytes = gh_view_bytes(to), end = from.offset + bytes, shift = to.offset - from.offset;
    memcpy(to.storage->host + to.offset, from.storage->host + from.offset, bytes);
    gh_marks_set(target, to.offset, bytes, false);
    uint64_t first = gh_marks_find(source, from.offset, end, true);
    if (first < end) gh_marks_set_source(target, source->source, source->shift - (int64_t)shift, source->origin);
    while (first < end) {
        uint64_t last = gh_marks_find(source, first, end, false);
        gh_marks_set(target, first + shift, last - first, true);
        first = gh_marks_find(source, last, end, true);
    }
}

static gh_status run_host_copy(gh_op *op) {
    for (size_t i = 0; i < op->uses.count; i += 2) copy_on_host(op->uses.items[i].view, op->uses.items[i + 1].view);
    return NULL;
}

void gh_add_to_copy(gh_op *op, gh_view to, gh_view from) {
    gh_op_use(op, to, GH_USE_WRITES, GH_EXACT);
    gh_op_use(op, from, GH_USE_READS, GH_EXACT);
}

gh_status gh_create_copy_of_class(const gh_op_class *class, gh_stream *stream, gh_view to, gh_view from, gh_op **out) {
    if (!class->on_host) GH_RETURN_IF_FAILED(gh_array_pin(to.storage->host ? to.storage : from.storage));
    gh_op *op = *out = gh_op_create(class, sizeof *op, stream);
    gh_add_to_copy(op, to, from);
    gh_watch_storage(to.storage);
    gh_watch_storage(from.storage);
    return NULL;
}

gh_status gh_create_copy(gh_stream *stream, gh_view to, gh_view from, gh_op **out) {
    static const gh_op_class on_device = {.action = "copy", .run = run_copy};
    static const gh_op_class on_host = {.action = "copy", .on_host = true, .run = run_host_copy};
    return gh_create_copy_of_class(to.storage->host && from.storage->host ? &on_host : &on_device, stream, to, from,
                                   out);
}

gh_status gh_enqueue_copy(gh_stream *stream, gh_view to, gh_view from) {
    gh_op *op = NULL;
    GH_RETURN_IF_FAILED(gh_create_copy(stream, to, from, &op));
    return gh_enqueue(op);
}

gh_status gh_enqueue_counted_copy(gh_stream *stream, gh_view to, gh_view from) {
    gh_op *op = NULL;
    GH_RETURN_IF_FAILED(gh_create_copy(stream, to, from, &op));
    gh_candidate candidate = {GH_TARGET_COPY, {to.storage->identity->name, from.storage->identity->name}, to};
    GH_RETURN_IF_FAILED(gh_enqueue_under_rules(op, &candidate));
    gh_pointees_replace(to, &from);
    return NULL;
}

static gh_status check_copy(const gh_stream *stream, gh_view to, gh_view from) {
    uint64_t bytes = gh_view_bytes(to);
    if (bytes != gh_view_bytes(from)) {
        return gh_fail(GH_INVALID_ARGUMENT, "cannot copy the %" PRIu64 " bytes of \"%s\" to the %" PRIu64 " of \"%s\"",
                       gh_view_bytes(from), from.storage->identity->name, bytes, to.storage->identity->name);
    }
    if (to.storage == from.storage && to.offset < from.offset + bytes && from.offset < to.offset + bytes) {
        return gh_fail(GH_INVALID_ARGUMENT, "the two sides of a copy overlap in \"%s\"", to.storage->identity->name);
    }
    if (from.storage->device == stream->device) return NULL;
    if (to.storage->device) return gh_require_local_buffer(stream, to, "the destination");
    return from.storage->device ? gh_require_local_buffer(stream, from, "the source") : NULL;
}

gh_status gh_stream_copy(gh_stream *stream, gh_view to, gh_view from) {
    GH_LOCKED(stream->device->runtime);
    bool skip = false;
    GH_RETURN_IF_FAILED(check_copy(stream, to, from));
    GH_RETURN_IF_FAILED(admit(stream, "copy", (gh_view[]){to, from}, 2, &skip));
    if (skip) return NULL;
    GH_RETURN_IF_FAILED(gh_check_transfer(from, to.storage->device, true));
    return gh_enqueue_counted_copy(stream, to, from);
}

typedef struct fill_op {
    gh_op base;
    uint64_t pattern;
} fill_op;

static gh_status run_fill(gh_op *op) {
    gh_view view = op->uses.items[0].view;
    return gh_fill_range(op->stream, (gh_zone){gh_buffer_address(view), gh_view_bytes(view), ((fill_op *)op)->pattern});
}

// The fill kernel writes byte `address % 8` of the pattern, and a view may start at any address, so this rotates it.
static uint64_t repeat_element(gh_view buffer, const uint8_t *element) {
    uint64_t pattern = 0, address = gh_buffer_address(buffer);
    for (uint64_t i = 0; i < 8; i++)
        pattern |= (uint64_t)element[i % gh_type_size(buffer.type)] << (address + i) % 8 * 8;
    return pattern;
}

gh_status gh_stream_fill(gh_stream *stream, gh_view buffer, const void *element) {
    static const gh_op_class class = {.action = "fill", .run = run_fill};
    GH_LOCKED(stream->device->runtime);
    bool skip = false;
    GH_RETURN_IF_FAILED(gh_require_local_buffer(stream, buffer, "what is filled"));
    GH_RETURN_IF_FAILED(admit(stream, class.action, &buffer, 1, &skip));
    if (skip) return NULL;
    fill_op *op = gh_op_create(&class, sizeof *op, stream);
    op->pattern = repeat_element(buffer, element);
    gh_op_use(&op->base, buffer, GH_USE_WRITES, GH_EXACT);
    GH_RETURN_IF_FAILED(
        gh_enqueue_under_rules(&op->base, &(gh_candidate){GH_TARGET_FILL, {buffer.storage->identity->name}, buffer}));
    gh_pointees_replace(buffer, NULL);
    return NULL;
}

typedef struct batch_op {
    gh_op base;
    uint64_t first;
    int64_t stride;
} batch_op;

static gh_status run_batch_pointers(gh_op *op) {
    const batch_op *batch = (batch_op *)op;
    gh_view table = op->uses.items[0].view;
    uint64_t address = gh_buffer_address(table);
    gh_own_launch launch = {.kernel = GH_OWN_BATCH_POINTERS,
                            .threads = table.count,
                            .arguments = {&batch->first, &batch->stride, &table.count, &address}};
    return gh_launch_own(op->stream, &launch);
}

static gh_status check_table(gh_view table, int64_t count) {
    const char *name = table.storage->identity->name;
    if (count < 0) return gh_fail(GH_INVALID_ARGUMENT, "a count of %" PRId64 " pointers is negative", count);
    if (table.type != GH_PTR) {
        return gh_fail(GH_INVALID_ARGUMENT, "the output, \"%s\", must be of type ptr, not %s", name,
                       gh_type_names[table.type]);
    }
    if ((uint64_t)count > table.count) {
        return gh_fail(GH_INVALID_ARGUMENT, "the output, \"%s\", has room for %" PRIu64 " pointers, not %" PRId64, name,
                       table.count, count);
    }
    if (gh_buffer_address(table) % sizeof(uint64_t) == 0) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "the output, a view of \"%s\", is not 8-byte aligned", name);
}

gh_status gh_stream_batch_pointers(gh_stream *stream, gh_view base, int64_t stride, int64_t count, gh_view table) {
    static const gh_op_class class = {.action = "batch_pointers", .run = run_batch_pointers};
    GH_LOCKED(stream->device->runtime);
    bool skip = false;
    GH_RETURN_IF_FAILED(gh_require_local_buffer(stream, base, "the base"));
    GH_RETURN_IF_FAILED(gh_require_local_buffer(stream, table, "the output"));
    GH_RETURN_IF_FAILED(check_table(table, count));
    GH_RETURN_IF_FAILED(admit(stream, class.action, (gh_view[]){base, table}, 2, &skip));
    if (skip || !count) return NULL;
    table.count = (uint64_t)count;
    batch_op *op = gh_op_create(&class, sizeof *op, stream);
    op->first = gh_buffer_address(base);
    op->stride = stride;
    gh_op_use(&op->base, table, GH_USE_WRITES, GH_EXACT);
    gh_pointees_replace(table, NULL);
    gh_pointees_add(table, base);
    return gh_enqueue(&op->base);
}

static gh_status run_free(gh_op *op) {
    gh_storage *storage = op->uses.items[0].view.storage;
    // A stream in the error state has skipped its waits, so a race with this free would be a false alarm.
    if (!op->stream->error) gh_races_check_free(op, storage);
    storage->freeing = gh_copy_bytes(&op->label, sizeof op->label);
    return NULL;
}

gh_status gh_stream_free(gh_stream *stream, gh_view buffer) {
    static const gh_op_class class = {.action = "free", .survives_errors = true, .run = run_free};
    gh_storage *storage = buffer.storage;
    GH_LOCKED(storage->runtime);
    // A program may free on a stream of any device.
    if (!storage->owned) GH_RETURN_IF_FAILED(gh_require_local_buffer(stream, buffer, "what is freed"));
    GH_RETURN_IF_FAILED(gh_require_freeable(buffer));
    if (storage->runtime->fault_is_delivered) return gh_buffer_free(buffer);
    bool skip = false;
    GH_RETURN_IF_FAILED(admit(stream, class.action, &buffer, 1, &skip));
    if (skip) return NULL;
    gh_op *op = gh_op_create(&class, sizeof *op, stream);
    gh_op_use(op, buffer, 0, GH_EXACT);
    storage->is_freed_in_order = true;
    gh_buffer_mark_freed(storage);
    return gh_enqueue(op);
}
