// Each record makes a new event, so a wait is bound to exactly the work that was queued before it.
#include "runtime/core/operations/operations.h"
#include "runtime/core/rules/effects.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/schedule/trace.h"
#include "runtime/core/schedule/wait.h"

typedef struct event_op {
    gh_op base;
    gh_event *event;
} event_op;

static gh_event *event_of(gh_op *op) { return ((event_op *)op)->event; }

void gh_event_release(gh_event *event) {
    if (!event) return;
    gh_runtime *runtime = event->device->runtime;
    GH_LOCKED(runtime);
    GH_ASSERT(event->references > 0);
    if (--event->references) return;
    if (event->marker) gh_should_succeed(runtime, GH_BACKEND(runtime, release_marker, event->marker));
    gh_stream_error_assign(&event->error, NULL);
    gh_moment_free(&event->moment);
    free(event);
}

static void destroy_event_op(gh_op *op) { gh_event_release(event_of(op)); }

static void cancel_record(gh_op *op) { event_of(op)->is_submitted = true; }

static gh_status run_record(gh_op *op) {
    gh_runtime *runtime = gh_runtime_of(op);
    gh_event *event = event_of(op);
    gh_marker *marker;
    event->is_submitted = true;
    gh_stream_error_assign(&event->error, op->stream->error);
    gh_moment_assign(&event->moment, &op->stream->moment);
    if (gh_must_succeed(runtime, GH_BACKEND(runtime, record, op->stream->queue, true, &marker))) event->marker = marker;
    return NULL;
}

static const gh_op_class record_class = {
    .action = "record",
    .survives_errors = true, // the event passes the failure on
    .run = run_record,
    .cancel = cancel_record,
    .destroy = destroy_event_op,
};

static gh_readiness wait_readiness(gh_op *op) { return event_of(op)->is_submitted ? GH_READY : GH_STUCK; }

static gh_status run_wait(gh_op *op) {
    gh_event *event = event_of(op);
    if (event->error) gh_stream_error_assign(&op->stream->error, event->error);
    if (!event->marker) return NULL;
    GH_RETURN_IF_FAILED(GH_BACKEND(gh_runtime_of(op), wait, op->stream->queue, event->marker));
    gh_moment_join(&op->stream->moment, &event->moment);
    gh_trace_arrow(op, event);
    return NULL;
}

static const gh_op_class wait_class = {
    .action = "wait",
    .readiness = wait_readiness,
    .run = run_wait,
    .destroy = destroy_event_op,
};

gh_status gh_stream_record(gh_stream *stream, gh_event **out) {
    GH_LOCKED(stream->device->runtime);
    GH_RETURN_IF_FAILED(gh_require_device(stream->device->runtime));
    event_op *op = gh_op_create(&record_class, sizeof *op, stream);
    gh_event *event = op->event = GH_NEW(gh_event);
    *event = (gh_event){.references = 2, .device = stream->device, .label = op->base.label, .track = stream->track};
    gh_status status = gh_enqueue(&op->base);
    if (status) gh_event_release(event);
    *out = status ? NULL : event;
    return status;
}

gh_status gh_stream_wait(gh_stream *stream, gh_event *event) {
    GH_LOCKED(stream->device->runtime);
    GH_RETURN_IF_FAILED(gh_require_device(stream->device->runtime));
    event_op *op = gh_op_create(&wait_class, sizeof *op, stream);
    op->event = event;
    event->references++;
    return gh_enqueue(&op->base);
}

gh_status gh_stream_wait_stream(gh_stream *stream, gh_stream *other) {
    gh_event *event = NULL;
    GH_RETURN_IF_FAILED(gh_stream_record(other, &event));
    gh_status status = gh_stream_wait(stream, event);
    gh_event_release(event);
    return status;
}

static gh_readiness event_is_reached(void *context) {
    gh_event *event = context;
    gh_runtime *runtime = event->device->runtime;
    if (!event->is_submitted) return GH_STUCK;
    bool reached = !event->marker || runtime->fault;
    if (!reached) gh_must_succeed(runtime, GH_BACKEND(runtime, poll, event->marker, &reached));
    return reached ? GH_READY : GH_SOON;
}

static gh_status observe(gh_event *event) {
    if (event->marker) gh_order_host_after(event->device->runtime, &event->moment);
    return gh_stream_error_deliver(event->error);
}

gh_status gh_event_sync(gh_event *event) {
    gh_runtime *runtime = event->device->runtime;
    GH_LOCKED(runtime);
    bool dropped;
    GH_RETURN_IF_FAILED(gh_require_may_wait(runtime));
    GH_RETURN_IF_FAILED(gh_apply_rules(event->device->default_stream, GH_TARGET_SYNC, event->label.stream, &dropped));
    if (dropped) return NULL;
    GH_RETURN_IF_FAILED(gh_wait_until(runtime, event_is_reached, event));
    return observe(event);
}

static gh_readiness look_once(GH_UNUSED void *context) { return GH_READY; }

gh_status gh_event_query(gh_event *event, bool *out_done) {
    gh_runtime *runtime = event->device->runtime;
    GH_LOCKED(runtime);
    *out_done = false;
    GH_RETURN_IF_FAILED(gh_wait_until(runtime, look_once, NULL));
    bool reached = event_is_reached(event) == GH_READY;
    GH_RETURN_IF_FAILED(gh_deliver_stored_fault(runtime));
    *out_done = reached;
    return reached ? observe(event) : NULL;
}

static gh_status await_time(gh_event *event) {
    gh_runtime *runtime = event->device->runtime;
    if (!event->marker) {
        return gh_fail(GH_INVALID_ARGUMENT, "the event recorded at %s has no time, since it %s",
                       gh_where_text(event->label.where),
                       event->is_submitted ? "was cancelled" : "is still held; sync it first");
    }
    if (event_is_reached(event) != GH_READY) GH_RETURN_IF_FAILED(gh_wait_for_submitted(runtime));
    return gh_deliver_stored_fault(runtime);
}

gh_status gh_event_elapsed(gh_event *start, gh_event *end, double *out_milliseconds) {
    gh_runtime *runtime = end->device->runtime;
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    if (start->device != end->device) return gh_fail(GH_INVALID_ARGUMENT, "the two events are on different devices");
    GH_RETURN_IF_FAILED(await_time(start));
    GH_RETURN_IF_FAILED(await_time(end));
    return gh_store_and_deliver_fault(runtime,
                                      GH_BACKEND(runtime, elapsed, start->marker, end->marker, out_milliseconds));
}

void gh_event_describe(gh_event *event, gh_text *out) {
    static const char *const states[] = {[GH_READY] = "reached", [GH_SOON] = "pending", [GH_STUCK] = "held"};
    GH_LOCKED(event->device->runtime);
    gh_text_printf(out, "on stream \"%s\", %s", event->label.stream,
                   event->error ? "failed" : states[event_is_reached(event)]);
}
