// The calls on streams that rules apply to: creating one, and waiting for one or for all.
#include <inttypes.h>

#include "runtime/core/operations/operations.h"
#include "runtime/core/rules/effects.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/stream.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/schedule/wait.h"

gh_status gh_stream_create(gh_device *device, const char *name, gh_stream **out) {
    gh_runtime *runtime = device->runtime;
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    char *label = name ? gh_copy_string(name) : gh_format("stream#%" PRIu64, ++runtime->numbering.streams);
    gh_stream *stream = gh_stream_new(device, label, false);
    free(label);
    if (runtime->active.count > 2 * runtime->active_after_sweep + 16) gh_sweep_streams(runtime);
    gh_status status = gh_apply_rules(device->default_stream, GH_TARGET_STREAM, stream->name, NULL);
    if (!status) status = gh_store_and_deliver_fault(runtime, gh_stream_require_queue(stream));
    if (status) gh_stream_release(stream);
    *out = status ? NULL : stream;
    return status;
}

void gh_stream_make_blocking(gh_stream *stream) {
    GH_LOCKED(stream->device->runtime);
    GH_ASSERT(!stream->is_active && stream != stream->device->default_stream);
    stream->is_blocking = true;
}

bool gh_stream_is_blocking(const gh_stream *stream) { return stream->is_blocking; }

gh_status gh_stream_query_reluctantly(gh_stream *stream, bool *out_done) {
    GH_LOCKED(stream->device->runtime);
    *out_done = false;
    GH_RETURN_IF_FAILED(gh_require_may_wait(stream->device->runtime));
    return gh_poll_stream(stream, out_done);
}

gh_status gh_stream_sync(gh_stream *stream) {
    GH_LOCKED(stream->device->runtime);
    bool dropped;
    GH_RETURN_IF_FAILED(gh_require_may_wait(stream->device->runtime));
    GH_RETURN_IF_FAILED(gh_apply_rules(stream, GH_TARGET_SYNC, stream->name, &dropped));
    return dropped ? NULL : gh_wait_for_stream(stream);
}

// Skips a stream that the client has released, once its failure has been delivered: nobody could reset it any more.
static gh_stream_error *first_error(const gh_device *device) {
    gh_stream_error *first = NULL;
    GH_EACH (stream, &device->runtime->active) {
        gh_stream_error *error = (*stream)->error;
        if ((*stream)->device != device || !error || (error->is_delivered && (*stream)->references == 1)) continue;
        if (!first || error->report->operation < first->report->operation) first = error;
    }
    return first;
}

gh_status gh_device_sync(gh_device *device) {
    GH_LOCKED(device->runtime);
    bool dropped;
    GH_RETURN_IF_FAILED(gh_require_may_wait(device->runtime));
    GH_RETURN_IF_FAILED(gh_apply_rules(device->default_stream, GH_TARGET_SYNC, "device", &dropped));
    if (dropped) return NULL;
    GH_RETURN_IF_FAILED(gh_wait_for_device(device->runtime, device));
    return gh_stream_error_deliver(first_error(device));
}
