// The calls on events: recording, waiting, asking and timing.
#include "runtime/core/operations/operations.h"
#include "runtime/core/rules/effects.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/event_ops.h"
#include "runtime/core/schedule/pump_thread.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/schedule/wait.h"

gh_status gh_stream_record(gh_stream *stream, gh_event **out) {
    GH_LOCKED(stream->device->runtime);
    GH_RETURN_IF_FAILED(gh_require_device(stream->device->runtime));
    return gh_enqueue_record(stream, false, out);
}

gh_status gh_stream_wait(gh_stream *stream, gh_event *event) {
    GH_LOCKED(stream->device->runtime);
    GH_RETURN_IF_FAILED(gh_require_device(stream->device->runtime));
    return gh_enqueue_wait(stream, event, false);
}

gh_event *gh_event_retain(gh_event *event) {
    GH_LOCKED(event->device->runtime);
    event->references++;
    return event;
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
    if (!event->is_submitted) {
        gh_pump_thread_hurry(event->stream);
        return GH_STUCK;
    }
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

bool gh_event_is_awaited(gh_event *event) {
    GH_LOCKED(event->device->runtime);
    return event->marker && gh_happens_after(&event->device->runtime->order.host, &event->moment);
}

bool gh_event_is_held(gh_event *event) {
    GH_LOCKED(event->device->runtime);
    return !event->is_submitted;
}

gh_status gh_event_query_reluctantly(gh_event *event, bool *out_done) {
    gh_runtime *runtime = event->device->runtime;
    GH_LOCKED(runtime);
    if (event->has_said_no || gh_event_is_awaited(event)) return gh_event_query(event, out_done);
    event->has_said_no = true;
    *out_done = false;
    return gh_require_device(runtime);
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
