// The timeline in Chrome's trace format. Device work is timed by markers around it, against one that the host has
// timed: the epoch. A GPU gives intervals as floats, whose steps are 8 us after a minute, so none is left to grow long.
#include "runtime/core/internal/trace.h"

#include <jansson.h>
#include <unistd.h>

#include "runtime/base/interrupt.h"

enum { HOST_TRACK = 0, LONGEST_EPOCH_SECONDS = 1 };

typedef struct gh_span {
    double host_start, host_end; // serve where there are no markers
    gh_marker *start, *end;
    const gh_event *awaited;
} gh_span;

static json_t *text_value(const char *string) {
    gh_text printable = {0};
    gh_text_add_printable(&printable, string, strlen(string));
    json_t *value = json_string(printable.data);
    gh_text_free(&printable);
    return value;
}

static json_t *new_event(const char *phase, const char *category, const char *name, uint64_t track, double seconds) {
    return json_pack("{s:s, s:s, s:o, s:i, s:I, s:f}", "ph", phase, "cat", category, "name", text_value(name), "pid",
                     (int)getpid(), "tid", (json_int_t)track, "ts", seconds * 1e6);
}

static void add_argument(json_t *event, const char *key, const char *value) {
    if (!value) return;
    if (!json_object_get(event, "args")) json_object_set_new(event, "args", json_object());
    json_object_set_new(json_object_get(event, "args"), key, text_value(value));
}

static void emit(gh_runtime *runtime, json_t *event) {
    char *text = json_dumps(event, JSON_COMPACT);
    if (!text) gh_out_of_host_memory();
    runtime->hooks.trace(runtime->hooks.context, text);
    free(text);
    json_decref(event);
}

static void name_track(gh_runtime *runtime, uint64_t track, const char *name) {
    json_t *event = new_event("M", "track", "thread_name", track, 0);
    add_argument(event, "name", name);
    emit(runtime, event);
}

static void emit_on_host(gh_runtime *runtime, json_t *event) {
    if (!runtime->host_is_traced) name_track(runtime, HOST_TRACK, "host");
    runtime->host_is_traced = true;
    emit(runtime, event);
}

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

static void introduce(gh_stream *stream) {
    gh_device *device = stream->device;
    char *name = gh_format("%s (%s:%d)", stream->name, device->runtime->backend->name, device->ordinal);
    name_track(device->runtime, stream->track, name);
    free(name);
    stream->is_traced = true;
    if (!device->epoch) set_epoch(device);
}

void gh_trace_begin(gh_op *op) {
    if (!gh_runtime_of(op)->hooks.trace || op->stream->is_own) return;
    if (!op->stream->is_traced) introduce(op->stream);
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
    json_t *ends[] = {new_event("s", "wait", "wait", event->track, departure),
                      new_event("f", "wait", "wait", op->stream->track, arrival)};
    json_object_set_new(ends[1], "bp", json_string("e"));
    for (size_t i = 0; i < GH_COUNT(ends); i++) {
        json_object_set_new(ends[i], "id", json_integer((json_int_t)(op->origin.serial << 22 | (uint64_t)getpid())));
        emit(gh_runtime_of(op), ends[i]);
    }
}

static json_t *lasting(json_t *event, double seconds) {
    json_object_set_new(event, "dur", json_real(GH_MAX(seconds, 0) * 1e6));
    return event;
}

void gh_trace_finish(gh_op *op) {
    gh_span *span = op->span;
    if (!span) return;
    gh_runtime *runtime = gh_runtime_of(op);
    const gh_origin *origin = &op->origin;
    double start = time_of(op->stream->device, span->start, span->host_start);
    double end = time_from(runtime, span->start, start, span->end, span->host_end);
    renew_epoch(op->stream->device, span, start);
    json_t *event =
        new_event("X", origin->action, origin->kernel ? origin->kernel : origin->action, op->stream->track, start);
    add_argument(event, "where", origin->where);
    add_argument(event, "config", origin->config);
    add_argument(event, "buffer",
                 op->uses.count && !origin->kernel ? op->uses.items[0].view.storage->identity->name : NULL);
    emit(runtime, lasting(event, end - start));
    if (span->awaited) emit_arrow(op, (start + end) / 2);
    if (span->start) gh_should_succeed(runtime, GH_BACKEND(runtime, release_marker, span->start));
    if (span->end) gh_should_succeed(runtime, GH_BACKEND(runtime, release_marker, span->end));
    free(span);
}

void gh_trace_wait(gh_runtime *runtime, double start) {
    if (!runtime->hooks.trace) return;
    json_t *event = new_event("X", "sync", "sync", HOST_TRACK, start);
    add_argument(event, "where", gh_caller());
    emit_on_host(runtime, lasting(event, gh_now() - start));
}

void gh_trace_mark(gh_runtime *runtime, const char *category, const char *name, const char *detail) {
    if (!runtime->hooks.trace) return;
    json_t *event = new_event("i", category, name, HOST_TRACK, gh_now());
    json_object_set_new(event, "s", json_string("p"));
    add_argument(event, "detail", detail);
    emit_on_host(runtime, event);
}

void gh_trace_report(gh_runtime *runtime, const char *category, const gh_report *report) {
    if (!runtime->hooks.trace) return;
    gh_text text = {0};
    gh_report_describe(report, &text);
    gh_trace_mark(runtime, category, gh_kind_name(report->kind), text.data);
    gh_text_free(&text);
}
