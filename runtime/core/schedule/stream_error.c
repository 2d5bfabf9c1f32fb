// The error state of streams, and the failures that nobody has seen yet.
#include "runtime/core/schedule/stream_error.h"

#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/stream.h"
#include "runtime/core/state/timeline.h"

void gh_stream_error_assign(gh_stream_error **to, gh_stream_error *from) {
    gh_stream_error *old = *to;
    if (from) from->references++;
    *to = from;
    if (!old || --old->references) return;
    gh_report_free(old->report);
    free(old);
}

void gh_stream_fail(gh_stream *stream, gh_report *report) {
    gh_runtime *runtime = stream->device->runtime;
    gh_stream_error *error = GH_NEW(gh_stream_error);
    *error = (gh_stream_error){.references = 1, .report = report};
    GH_PUSH(&runtime->stream_errors, error);
    if (!stream->error) gh_stream_error_assign(&stream->error, error);
    gh_trace_report(runtime, "error", report);
}

gh_status gh_stream_error_deliver(gh_stream_error *error) {
    if (!error) return NULL;
    error->is_delivered = true;
    return gh_report_copy(error->report);
}

gh_status gh_take_unseen_stream_error(gh_runtime *runtime) {
    gh_status unseen = NULL;
    size_t kept = 0;
    GH_EACH (error, &runtime->stream_errors) {
        if (!unseen && !(*error)->is_delivered) unseen = gh_stream_error_deliver(*error);
        if ((*error)->is_delivered) {
            gh_stream_error_assign(error, NULL);
        } else {
            runtime->stream_errors.items[kept++] = *error;
        }
    }
    runtime->stream_errors.count = kept;
    return unseen;
}

gh_status gh_stream_status(gh_stream *stream) {
    GH_LOCKED(stream->device->runtime);
    GH_RETURN_IF_FAILED(gh_require_device(stream->device->runtime));
    return gh_stream_error_deliver(stream->error);
}

void gh_stream_reset(gh_stream *stream) {
    GH_LOCKED(stream->device->runtime);
    gh_stream_error_assign(&stream->error, NULL);
}

void gh_reset_streams(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    GH_EACH (stream, &runtime->active) gh_stream_reset(*stream);
    gh_sweep_streams(runtime);
}
