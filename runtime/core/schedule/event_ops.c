// Each record makes a new event, so a wait is bound to exactly the work that was queued before it.
#include "runtime/core/schedule/event_ops.h"

#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/schedule/trace.h"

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
    if (gh_must_succeed(runtime, GH_BACKEND(runtime, record, op->stream->queue, !op->is_implicit || op->span, &marker)))
        event->marker = marker;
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

static gh_stream *awaited_stream(gh_op *op) { return event_of(op)->is_submitted ? NULL : event_of(op)->stream; }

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
    .awaits = awaited_stream,
    .run = run_wait,
    .destroy = destroy_event_op,
};

gh_status gh_enqueue_record(gh_stream *stream, bool is_implicit, gh_event **out) {
    event_op *op = gh_op_create(&record_class, sizeof *op, stream);
    op->base.is_implicit = is_implicit;
    gh_event *event = op->event = GH_NEW(gh_event);
    *event = (gh_event){
        .references = 2, .device = stream->device, .stream = stream, .label = op->base.label, .track = stream->track};
    gh_status status = gh_enqueue(&op->base);
    if (status) gh_event_release(event);
    *out = status ? NULL : event;
    return status;
}

gh_status gh_enqueue_wait(gh_stream *stream, gh_event *event, bool is_implicit) {
    event_op *op = gh_op_create(&wait_class, sizeof *op, stream);
    op->base.is_implicit = is_implicit;
    op->event = event;
    event->references++;
    return gh_enqueue(&op->base);
}
