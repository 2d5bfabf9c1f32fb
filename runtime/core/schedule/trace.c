// Device work is timed by markers around it, relative to the epoch: a marker whose time on the host's clock is known.
// A GPU gives intervals as floats, whose steps are 8 us after a minute, so the epoch is renewed every second.
#include "runtime/core/schedule/trace.h"

#include "runtime/base/interrupt.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/stream.h"
#include "runtime/core/state/timeline.h"

enum { LONGEST_EPOCH_SECONDS = 1 };

typedef struct gh_span {
    double host_start, host_end; // serve where there are no markers
    gh_marker *start, *end;
    const gh_event *awaited;
} gh_span;

static gh_marker *record(gh_stream *stream) {
    gh_runtime *runtime = stream->device->runtime;
    gh_marker *marker;
    if (runtime->fault) return NULL;
    return gh_must_succeed(runtime, GH_BACKEND(runtime, record, stream->queue, true, &marker)) ? marker : NULL;
}

static void set_epoch(gh_device *device) {
    gh_runtime *runtime = device->runtime;
    if (!gh_must_succeed(runtime, gh_stream_require_queue(device->own_stream))) return;
    device->epoch = record(device->own_stream);
    for (bool reached = false; !reached && !runtime->fault;) {
        gh_must_succeed(runtime, GH_BACKEND(runtime, poll, device->epoch, &reached));
    }
    device->epoch_seconds = gh_now();
}

static void start_track(gh_stream *stream) {
    gh_device *device = stream->device;
    char *name = gh_format("%s (%s:%d)", stream->name, device->runtime->backend->name, device->ordinal);
    gh_trace_emit(device->runtime,
                  &(gh_trace_event){.kind = GH_TRACE_TRACK_NAME, .track = stream->track, .name = name});
    free(name);
    stream->is_traced = true;
    if (!device->epoch) set_epoch(device);
}

void gh_trace_begin(gh_op *op) {
    if (!gh_runtime_of(op)->hooks.trace || op->stream->is_own) return;
    if (!op->stream->is_traced) start_track(op->stream);
    op->span = GH_NEW(gh_span);
    op->span->host_start = gh_now();
    if (!op->class->on_host) op->span->start = record(op->stream);
}

void gh_trace_end(gh_op *op) {
    if (!op->span) return;
    if (op->span->start) op->span->end = record(op->stream);
    op->span->host_end = gh_now();
}

void gh_trace_arrow(gh_op *op, const gh_event *event) {
    if (op->span) op->span->awaited = event;
}

// `base` was reached at `base_seconds`.
static double time_from(gh_runtime *runtime, gh_marker *base, double base_seconds, gh_marker *marker,
                        double otherwise) {
    double milliseconds;
    if (!base || !marker || runtime->fault) return otherwise;
    if (!gh_must_succeed(runtime, GH_BACKEND(runtime, elapsed, base, marker, &milliseconds))) return otherwise;
    return base_seconds + milliseconds / 1000;
}

static double time_of(gh_device *device, gh_marker *marker, double otherwise) {
    return time_from(device->runtime, device->epoch, device->epoch_seconds, marker, otherwise);
}

// Exchanges an old epoch for the span's start.
static void renew_epoch(gh_device *device, gh_span *span, double start) {
    if (!span->start || !device->epoch || start - device->epoch_seconds < LONGEST_EPOCH_SECONDS) return;
    gh_marker *old = device->epoch;
    device->epoch = span->start;
    device->epoch_seconds = start;
    span->start = old;
}

static void emit_arrow(const gh_op *op, double arrival) {
    const gh_event *event = op->span->awaited;
    double departure = time_of(event->device, event->marker, op->span->host_start);
    gh_trace_event arrow = {.kind = GH_TRACE_ARROW_TAIL,
                            .track = event->track,
                            .category = "wait",
                            .name = "wait",
                            .seconds = departure,
                            .arrow = op->label.serial};
    gh_trace_emit(gh_runtime_of(op), &arrow);
    arrow.kind = GH_TRACE_ARROW_HEAD;
    arrow.track = op->stream->track;
    arrow.seconds = arrival;
    gh_trace_emit(gh_runtime_of(op), &arrow);
}

void gh_trace_finish(gh_op *op) {
    gh_span *span = op->span;
    if (!span) return;
    gh_runtime *runtime = gh_runtime_of(op);
    const gh_op_label *label = &op->label;
    double start = time_of(op->stream->device, span->start, span->host_start);
    double end = time_from(runtime, span->start, start, span->end, span->host_end);
    renew_epoch(op->stream->device, span, start);
    gh_trace_event event = {.kind = GH_TRACE_SPAN,
                            .track = op->stream->track,
                            .category = label->action,
                            .name = label->kernel ? label->kernel : label->action,
                            .seconds = start,
                            .duration = GH_MAX(end - start, 0),
                            .where = label->where,
                            .config = label->config};
    if (op->uses.count && !label->kernel) event.buffer = op->uses.items[0].view.storage->identity->name;
    gh_trace_emit(runtime, &event);
    if (span->awaited) emit_arrow(op, (start + end) / 2);
    if (span->start) gh_should_succeed(runtime, GH_BACKEND(runtime, release_marker, span->start));
    if (span->end) gh_should_succeed(runtime, GH_BACKEND(runtime, release_marker, span->end));
    free(span);
}
