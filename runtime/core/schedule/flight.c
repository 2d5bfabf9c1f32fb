// Submitted work is tracked in batches, each with one marker behind it.
#include "runtime/core/schedule/flight.h"

#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/stream.h"

enum { OPS_PER_BATCH = 256 };

typedef struct gh_batch {
    struct gh_batch *next;
    gh_op_list ops;
    struct gh_result_page *result_pages; // from the `batch_sealed` hook
    gh_marker *marker;                   // NULL once the device is lost
} gh_batch;

static void seal(gh_stream *stream) {
    if (!stream->unsealed.first) return;
    gh_runtime *runtime = stream->device->runtime;
    gh_batch *batch = GH_NEW(gh_batch);
    batch->result_pages = runtime->schedule_hooks->batch_sealed(stream);
    gh_marker *marker;
    if (!runtime->fault && gh_must_succeed(runtime, GH_BACKEND(runtime, record, stream->queue, false, &marker))) {
        batch->marker = marker;
    }
    batch->ops = stream->unsealed;
    stream->unsealed = (gh_op_list){0};
    *(stream->newest ? &stream->newest->next : &stream->oldest) = batch;
    stream->newest = batch;
}

static bool is_over(gh_runtime *runtime, const gh_batch *batch) {
    bool reached = false;
    if (!runtime->fault) gh_must_succeed(runtime, GH_BACKEND(runtime, poll, batch->marker, &reached));
    return reached || runtime->fault;
}

static void retire_oldest(gh_stream *stream) {
    gh_runtime *runtime = stream->device->runtime;
    gh_batch *batch = stream->oldest;
    stream->oldest = batch->next;
    if (!stream->oldest) stream->newest = NULL;
    runtime->schedule_hooks->batch_retired(stream->device, batch->result_pages);
    for (gh_op *op; (op = gh_op_list_take(&batch->ops));) gh_op_destroy(op);
    if (batch->marker) gh_should_succeed(runtime, GH_BACKEND(runtime, release_marker, batch->marker));
    free(batch);
}

bool gh_flight_poll(gh_stream *stream) {
    GH_ASSERT(gh_holds_lock(stream->device->runtime));
    seal(stream);
    while (stream->oldest && is_over(stream->device->runtime, stream->oldest)) retire_oldest(stream);
    return !stream->oldest;
}

void gh_flight_add(gh_op *op) {
    GH_ASSERT(!op->is_held && !op->stream->is_running);
    gh_stream *stream = op->stream;
    if (op->class->on_host) {
        gh_op_destroy(op);
        return;
    }
    gh_op_list_add(&stream->unsealed, op);
    if (stream->unsealed.count >= OPS_PER_BATCH) gh_flight_poll(stream);
}

static void list_ops(const gh_op_list *ops, gh_op_refs *out) {
    for (const gh_op *op = ops->first; op; op = op->next) GH_PUSH(out, op);
}

void gh_flight_list(const gh_stream *stream, gh_op_refs *out) {
    for (const gh_batch *batch = stream->oldest; batch; batch = batch->next) list_ops(&batch->ops, out);
    list_ops(&stream->unsealed, out);
    if (stream->launched) GH_PUSH(out, stream->launched);
}

void gh_note_preparation(gh_device *device) {
    gh_runtime *runtime = device->runtime;
    if (device->prepared) gh_should_succeed(runtime, GH_BACKEND(runtime, release_marker, device->prepared));
    device->prepared = NULL;
    device->preparations++;
}

static gh_status await_device(gh_stream *stream, gh_device *device) {
    gh_runtime *runtime = device->runtime;
    if (!device->prepared) {
        gh_marker *marker;
        GH_RETURN_IF_FAILED(gh_stream_require_queue(device->own_stream));
        GH_RETURN_IF_FAILED(GH_BACKEND(runtime, record, device->own_stream->queue, false, &marker));
        device->prepared = marker;
    }
    return GH_BACKEND(runtime, wait, stream->queue, device->prepared);
}

gh_status gh_await_preparations(gh_op *op) {
    gh_stream *stream = op->stream;
    if (stream->is_own || op->class->on_host) return NULL;
    if (stream->preparations_seen != stream->device->preparations) {
        GH_RETURN_IF_FAILED(await_device(stream, stream->device));
        stream->preparations_seen = stream->device->preparations;
    }
    GH_EACH (use, &op->uses) {
        gh_device *device = use->view.storage->device;
        if (device && device != stream->device) GH_RETURN_IF_FAILED(await_device(stream, device));
    }
    return NULL;
}
