// The waits are queued only when the other side next needs them, so streams that never meet cost nothing.
#include "runtime/core/schedule/legacy.h"

#include "runtime/core/schedule/event_ops.h"

static gh_status wait_for(gh_stream *stream, gh_stream *other) {
    gh_event *event;
    GH_RETURN_IF_FAILED(gh_enqueue_record(other, true, &event));
    gh_status status = gh_enqueue_wait(stream, event, true);
    gh_event_release(event);
    return status;
}

// Whether the host has synced with all its work, which orders whatever is queued from now on.
static bool is_awaited(const gh_stream *stream) {
    return !stream->held.first && !stream->is_running &&
           gh_happens_after(&stream->device->runtime->order.host, &stream->moment);
}

static gh_status await_blocking_streams(gh_device *device) {
    gh_status status = NULL;
    while (device->ahead_of_default.count) {
        gh_stream *other = device->ahead_of_default.items[--device->ahead_of_default.count];
        other->is_ahead_of_default = false;
        if (!status && !is_awaited(other)) status = wait_for(device->default_stream, other);
        gh_stream_release(other);
    }
    return status;
}

gh_status gh_legacy_catch_up(gh_stream *stream) {
    gh_device *device = stream->device;
    if (stream == device->default_stream) return await_blocking_streams(device);
    if (!stream->is_blocking || stream->default_work_seen == device->default_work) return NULL;
    stream->default_work_seen = device->default_work;
    return is_awaited(device->default_stream) ? NULL : wait_for(stream, device->default_stream);
}

// Without this, a program that never uses the default stream would keep every stream that it has destroyed.
static void drop_awaited(gh_stream_list *streams) {
    for (size_t i = streams->count; i-- > 0;) {
        gh_stream *stream = streams->items[i];
        if (!is_awaited(stream)) continue;
        streams->items[i] = streams->items[--streams->count];
        stream->is_ahead_of_default = false;
        gh_stream_release(stream);
    }
}

void gh_legacy_note_work(gh_stream *stream) {
    gh_device *device = stream->device;
    if (stream == device->default_stream) device->default_work++;
    if (!stream->is_blocking || stream->is_ahead_of_default) return;
    if (device->ahead_of_default.count > 2 * device->ahead_after_sweep + 16) {
        drop_awaited(&device->ahead_of_default);
        device->ahead_after_sweep = device->ahead_of_default.count;
    }
    stream->is_ahead_of_default = true;
    GH_PUSH(&device->ahead_of_default, gh_stream_retain(stream));
}

void gh_legacy_forget(gh_device *device) {
    GH_EACH (stream, &device->ahead_of_default) gh_stream_release(*stream);
    GH_VEC_FREE(&device->ahead_of_default);
}
