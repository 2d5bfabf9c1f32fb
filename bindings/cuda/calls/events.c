// CUDA's events. The core's event is one record, so a handle refers to its latest.
#include "bindings/cuda/calls/graphs/capture.h"
#include "bindings/cuda/calls/streams.h"
#include "runtime/core/doubts.h"

typedef struct event_record {
    gh_device *device;
    unsigned flags;
    gh_event *latest;          // NULL until it is recorded
    gh_capture_point captured; // takes the place of `latest` if the latest record was in a capture
} event_record;

static void destroy_record(void *object) {
    event_record *record = object;
    gh_event_release(record->latest);
    GH_VEC_FREE(&record->captured.dependencies);
    free(record);
}

static const gh_handle_class event_class = {"an event", destroy_record};

// Copies the record, with a reference of its own, so that the caller can wait without the lock.
static gh_status read_record(gh_call *call, cudaEvent_t handle, event_record *out) {
    GH_HANDLES_LOCKED;
    event_record *record;
    *out = (event_record){0};
    GH_RETURN_IF_FAILED(gh_handle_find(call, &event_class, handle, (void **)&record));
    GH_RETURN_IF_FAILED(gh_capture_refuse_point(call, &record->captured));
    *out = *record;
    if (out->latest) gh_event_retain(out->latest);
    return NULL;
}

static gh_status create(gh_call *call, cudaEvent_t *event, unsigned flags) {
    GH_REQUIRE_POINTER(event);
    if (flags & ~(unsigned)(cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess)) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "%#x is no flag of an event", flags);
    }
    if ((flags & cudaEventInterprocess) && !(flags & cudaEventDisableTiming)) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "cudaEventInterprocess needs cudaEventDisableTiming");
    }
    event_record *record = GH_NEW(event_record);
    *record = (event_record){.device = call->device, .flags = flags};
    GH_HANDLES_LOCKED;
    *event = gh_handle_create(&event_class, call->device, call->where, record);
    return NULL;
}

GH_CUDA_CALL(cudaEventCreate, (cudaEvent_t * event), (event)) { return create(call, event, cudaEventDefault); }

GH_CUDA_CALL(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags), (event, flags)) {
    return create(call, event, flags);
}

GH_CUDA_CALL(cudaEventDestroy, (cudaEvent_t event), (event)) {
    GH_HANDLES_LOCKED;
    void *record;
    GH_RETURN_IF_FAILED(gh_handle_find(call, &event_class, event, &record));
    gh_handle_destroy(event, call->where);
    return NULL;
}

static gh_status record_on(gh_call *call, cudaEvent_t event, gh_stream *stream) {
    GH_HANDLES_LOCKED;
    event_record *record;
    GH_RETURN_IF_FAILED(gh_handle_find(call, &event_class, event, (void **)&record));
    if (record->device != gh_stream_device(stream)) {
        return gh_call_misuse(call, cudaErrorInvalidResourceHandle,
                              "the event belongs to device %d, and the stream to device %d",
                              gh_device_ordinal(record->device), gh_device_ordinal(gh_stream_device(stream)));
    }
    if (gh_is_capturing(stream)) return gh_capture_record(call, stream, &record->captured);
    gh_event *latest;
    GH_RETURN_IF_FAILED(gh_stream_record(stream, &latest));
    gh_event_release(record->latest);
    record->latest = latest;
    record->captured.capture = 0;
    return NULL;
}

// A capture cannot depend on real work. If that is known to be over, drivers may let it pass.
static gh_status wait_in_capture(gh_call *call, gh_stream *stream, gh_event *event) {
    static const char why[] =
        "the stream is being captured, but the event was recorded outside the capture; that needs "
        "cudaEventWaitExternal";
    if (!gh_event_is_awaited(event)) return gh_capture_refuse(call, stream, cudaErrorStreamCaptureIsolation, why);
    gh_report *doubt = gh_fail(GH_INVALID_ARGUMENT, "%s: %s", call->name, why);
    return gh_call_fail_as(call, cudaErrorStreamCaptureIsolation, gh_doubt(call->runtime, doubt));
}

// An event that was never recorded stands for no work, here and in the calls that wait for it or ask about it.
static gh_status wait_on(gh_call *call, cudaEvent_t event, gh_stream *stream) {
    GH_HANDLES_LOCKED;
    event_record *record;
    GH_RETURN_IF_FAILED(gh_handle_find(call, &event_class, event, (void **)&record));
    if (record->captured.capture) return gh_capture_wait(call, stream, &record->captured);
    if (!record->latest) return NULL;
    return gh_is_capturing(stream) ? wait_in_capture(call, stream, record->latest)
                                   : gh_stream_wait(stream, record->latest);
}

static gh_status run_job(gh_call *call, gh_stream *stream, const gh_job *job) {
    return (job->type == cudaGraphNodeTypeEventRecord ? record_on : wait_on)(call, job->event, stream);
}

gh_status gh_describe_event(gh_call *call, enum cudaGraphNodeType type, cudaEvent_t event, gh_job *out) {
    GH_HANDLES_LOCKED;
    event_record *record;
    GH_RETURN_IF_FAILED(gh_handle_find(call, &event_class, event, (void **)&record));
    *out = (gh_job){type, run_job, record->device, call->where, .event = event};
    return NULL;
}

// The one flag of a record and of a wait marks the event as external, which makes the call a node of a captured graph.
static gh_status use_event(gh_call *call, enum cudaGraphNodeType type, cudaEvent_t event, cudaStream_t handle,
                           unsigned flags) {
    if (flags > cudaEventRecordExternal)
        return gh_call_misuse(call, cudaErrorInvalidValue, "%#x is no flag of this call", flags);
    gh_stream *stream;
    gh_job job;
    GH_RETURN_IF_FAILED(gh_describe_event(call, type, event, &job));
    GH_RETURN_IF_FAILED(gh_call_stream(call, handle, &stream));
    gh_status status = flags ? gh_capture_job(call, stream, &job) : run_job(call, stream, &job);
    gh_stream_release(stream);
    return status;
}

GH_CUDA_CALL(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), (event, stream)) {
    return use_event(call, cudaGraphNodeTypeEventRecord, event, stream, 0);
}

GH_CUDA_CALL(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags),
             (event, stream, flags)) {
    return use_event(call, cudaGraphNodeTypeEventRecord, event, stream, flags);
}

GH_CUDA_CALL(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags), (stream, event, flags)) {
    return use_event(call, cudaGraphNodeTypeWaitEvent, event, stream, flags);
}

GH_CUDA_CALL(cudaEventSynchronize, (cudaEvent_t event), (event)) {
    event_record record;
    gh_status status = read_record(call, event, &record);
    if (!status) status = gh_capture_admit_unsafe(call);
    if (!status && record.latest) status = gh_event_sync(record.latest);
    gh_event_release(record.latest);
    return status;
}

GH_CUDA_CALL(cudaEventQuery, (cudaEvent_t event), (event)) {
    event_record record;
    bool is_done = true;
    gh_status status = read_record(call, event, &record);
    if (!status) status = gh_capture_admit_unsafe(call);
    if (!status && record.latest) status = gh_event_query_reluctantly(record.latest, &is_done);
    gh_event_release(record.latest);
    return status || is_done ? status : gh_call_answer(call, cudaErrorNotReady);
}

static gh_status require_time(gh_call *call, const event_record *record, const char *name) {
    if (record->flags & cudaEventDisableTiming) {
        return gh_call_misuse(call, cudaErrorInvalidResourceHandle, "`%s` was created with cudaEventDisableTiming",
                              name);
    }
    return record->latest ? NULL
                          : gh_call_misuse(call, cudaErrorInvalidResourceHandle, "`%s` was never recorded", name);
}

static gh_status measure(gh_call *call, float *ms, const event_record *start, const event_record *end) {
    GH_RETURN_IF_FAILED(require_time(call, start, "start"));
    GH_RETURN_IF_FAILED(require_time(call, end, "end"));
    if (gh_event_is_held(start->latest) || gh_event_is_held(end->latest))
        return gh_call_answer(call, cudaErrorNotReady);
    // A program may have let enough time pass, or be ready for that answer.
    if (!gh_event_is_awaited(end->latest)) {
        gh_report *doubt =
            gh_fail(GH_INVALID_ARGUMENT,
                    "cudaEventElapsedTime: nothing has waited for `end`, so a GPU may return cudaErrorNotReady");
        GH_RETURN_IF_FAILED(gh_call_fail_as(call, cudaErrorNotReady, gh_doubt(call->runtime, doubt)));
    }
    double milliseconds;
    gh_status status = gh_event_elapsed(start->latest, end->latest, &milliseconds);
    if (!status) *ms = (float)milliseconds;
    return gh_call_fail_as(call, cudaErrorInvalidResourceHandle, status);
}

static gh_status elapsed_time(gh_call *call, float *ms, cudaEvent_t start, cudaEvent_t end) {
    GH_REQUIRE_POINTER(ms);
    event_record first, last = {0};
    gh_status status = read_record(call, start, &first);
    if (!status) status = read_record(call, end, &last);
    if (!status) status = measure(call, ms, &first, &last);
    gh_event_release(first.latest);
    gh_event_release(last.latest);
    return status;
}

GH_CUDA_CALL(cudaEventElapsedTime, (float *ms, cudaEvent_t start, cudaEvent_t end), (ms, start, end)) {
    return elapsed_time(call, ms, start, end);
}

GH_CUDA_CALL_IN(12, cudaEventElapsedTime_v2, (float *ms, cudaEvent_t start, cudaEvent_t end), (ms, start, end)) {
    return elapsed_time(call, ms, start, end);
}
