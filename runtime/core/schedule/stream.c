#include "runtime/core/schedule/stream.h"

#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/flight.h"
#include "runtime/core/schedule/stream_error.h"

enum { MAX_OPS_DESCRIBED = 4 };

static gh_moment take_slot(gh_order *order) {
    if (order->spare_slots.count) return order->spare_slots.items[--order->spare_slots.count];
    return (gh_moment){.slot = order->slot_count++};
}

gh_stream *gh_stream_new(gh_device *device, const char *name, bool is_own) {
    gh_stream *stream = GH_NEW(gh_stream);
    *stream = (gh_stream){.references = 1, .device = device, .name = gh_intern(name), .is_own = is_own};
    stream->track = ++device->runtime->tracks;
    stream->moment = take_slot(&device->runtime->order);
    return stream;
}

gh_status gh_stream_require_queue(gh_stream *stream) {
    if (stream->queue) return NULL;
    gh_queue *queue;
    GH_RETURN_IF_FAILED(GH_BACKEND(stream->device->runtime, create_queue, stream->device->ordinal, &queue));
    stream->queue = queue;
    return NULL;
}

gh_stream *gh_default_stream(gh_device *device) { return device->default_stream; }

gh_stream *gh_stream_retain(gh_stream *stream) {
    GH_LOCKED(stream->device->runtime);
    stream->references++;
    return stream;
}

// A stream's slot in the vector clocks can be reused: the active list has kept the stream until the host synced with
// it, so all its work happens before that of any new stream.
void gh_stream_release(gh_stream *stream) {
    if (!stream) return;
    gh_runtime *runtime = stream->device->runtime;
    GH_LOCKED(runtime);
    GH_ASSERT(stream->references > 0);
    if (--stream->references) return;
    GH_ASSERT(!stream->is_active && !stream->is_holding && !stream->held.first);
    GH_ASSERT(!stream->unsealed.first && !stream->oldest);
    if (stream->queue) gh_should_succeed(runtime, GH_BACKEND(runtime, destroy_queue, stream->queue));
    gh_stream_error_assign(&stream->error, NULL);
    gh_moment_free(&stream->moment);
    GH_PUSH(&runtime->order.spare_slots, stream->moment);
    free(stream);
}

void gh_stream_activate(gh_stream *stream) {
    if (!stream->is_active) GH_PUSH(&stream->device->runtime->active, gh_stream_retain(stream));
    stream->is_active = true;
}

static bool is_at_rest(gh_stream *stream) {
    if (stream->error || stream->held.first || stream->is_running) return false;
    return gh_happens_after(&stream->device->runtime->order.host, &stream->moment) && gh_flight_poll(stream);
}

void gh_sweep_streams(gh_runtime *runtime) {
    gh_stream_list *active = &runtime->active;
    for (size_t i = active->count; i-- > 0;) {
        gh_stream *stream = active->items[i];
        if (!is_at_rest(stream)) continue;
        active->items[i] = active->items[--active->count];
        stream->is_active = false;
        gh_stream_release(stream);
    }
    runtime->active_after_sweep = active->count;
}

gh_device *gh_stream_device(const gh_stream *stream) { return stream->device; }

const char *gh_stream_name(const gh_stream *stream) { return stream->name; }

static void describe_held(const gh_stream *stream, gh_text *out) {
    gh_text_printf(out, "%zu held (", stream->held.count);
    int shown = 0;
    for (const gh_op *op = stream->held.first; op && shown < MAX_OPS_DESCRIBED; op = op->next, shown++) {
        gh_text_printf(out, "%s%s", shown ? ", " : "", op->label.kernel ? op->label.kernel : op->label.action);
    }
    gh_text_add(out, stream->held.count > MAX_OPS_DESCRIBED ? ", ...)" : ")");
}

void gh_stream_describe(gh_stream *stream, gh_text *out) {
    gh_runtime *runtime = stream->device->runtime;
    GH_LOCKED(runtime);
    bool is_running = !gh_flight_poll(stream) || stream->is_running;
    if (runtime->fault) {
        gh_text_printf(out, "lost to a fault (%s)", gh_kind_name(runtime->fault->kind));
    } else if (stream->error) {
        gh_text_printf(out, "in the error state (%s)", stream->error->report->message);
    } else if (stream->held.first) {
        gh_text_add(out, is_running ? "running, " : "");
        describe_held(stream, out);
    } else if (is_running) {
        gh_text_add(out, "running");
    } else {
        gh_text_add(out, gh_happens_after(&runtime->order.host, &stream->moment) ? "idle" : "finished, not waited for");
    }
}
