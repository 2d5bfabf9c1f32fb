// Streams and events.
#include "runtime/base/interrupt.h"
#include "spec/standin/cudart/internal.h"

struct event {
    object object;
    int device;
    bool is_timed;
    point captured;
    double seconds;
};

typedef struct recording {
    work work;
    cudaEvent_t event;
    const queue *queue;
} recording;

struct stream *stream_of(cudaStream_t handle) {
    REQUIRE(handle && handle != cudaStreamLegacy, "stream 0 has no order against the non-blocking streams");
    return object_of(STREAM, handle);
}

struct stream *current_stream_of(cudaStream_t handle) {
    struct stream *self = stream_of(handle);
    REQUIRE(self->device == current_device, "the stream is device %d's, but %d is current", self->device,
            current_device);
    return self;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorMemoryAllocation));
    REQUIRE(flags == cudaStreamNonBlocking, "a blocking stream joins stream 0");
    struct stream *self = object_create(STREAM, sizeof *self, NULL);
    self->device = current_device;
    self->queue = queue_create();
    *pStream = self->object.handle;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    RETURN_IF_ERROR(excuse_if_failed(object_if_alive(stream), enter(__func__, cudaErrorUnknown)));
    object_destroy(&stream_of(stream)->object);
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorUnknown));
    return query(queue_end(stream_of(stream)->queue));
}

static struct event *event_of(cudaEvent_t handle) { return object_of(EVENT, handle); }

// CUDA takes an event that was never recorded for complete, which is never what its user meant.
static struct event *recorded_event_of(cudaEvent_t handle) {
    struct event *self = event_of(handle);
    REQUIRE(self->captured.queue, "the event has never been recorded");
    return self;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorUnknown));
    REQUIRE(flags == cudaEventWaitDefault, "flags %u are for stream capture", flags);
    work *wait = GH_NEW(work);
    wait->after = recorded_event_of(event)->captured;
    submit(stream_of(stream)->queue, wait);
    return cudaSuccess;
}

static cudaEvent_t create_event(bool is_timed) {
    struct event *self = object_create(EVENT, sizeof *self, NULL);
    self->device = current_device;
    self->is_timed = is_timed;
    return self->object.handle;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorMemoryAllocation));
    REQUIRE(!(flags & ~(unsigned)(cudaEventBlockingSync | cudaEventDisableTiming)), "unknown flags %u", flags);
    *event = create_event(!(flags & cudaEventDisableTiming));
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    RETURN_IF_ERROR(excuse_if_failed(object_if_alive(event), enter(__func__, cudaErrorUnknown)));
    object_destroy(&event_of(event)->object);
    return cudaSuccess;
}

static double read_clock(void) {
    double jump = standin.has_read_clock ? (double)standin.settings.clock_jump : 0;
    standin.has_read_clock = true;
    return gh_now() + jump;
}

// The event may have been destroyed or recorded again meanwhile.
static outcome stamp(work *item) {
    const recording *self = (recording *)item;
    struct event *target = object_if_alive(self->event);
    if (target && target->is_timed && target->captured.queue == self->queue) target->seconds = read_clock();
    return FINISHED;
}

static void record(struct event *self, const struct stream *on) {
    REQUIRE(self->device == on->device, "the event is device %d's, the stream %d's", self->device, on->device);
    recording *item = GH_NEW(recording);
    *item = (recording){{.run = stamp}, self->object.handle, on->queue};
    submit(on->queue, &item->work);
    self->captured = queue_end(on->queue);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorInvalidResourceHandle));
    record(event_of(event), stream_of(stream));
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorUnknown));
    return query(recorded_event_of(event)->captured);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    cudaError_t error = enter(__func__, cudaErrorUnknown);
    if (!error) error = synchronize(recorded_event_of(event)->captured);
    if (!error || error == standin.fault) flush_output();
    return error;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorUnknown));
    const struct event *first = recorded_event_of(start), *second = recorded_event_of(end);
    REQUIRE(first->is_timed && second->is_timed, "an event has timing disabled");
    if (first->device != second->device) return cudaErrorInvalidResourceHandle;
    if (!is_reached(first->captured) || !is_reached(second->captured)) return cudaErrorNotReady;
    *ms = (float)((second->seconds - first->seconds) * 1e3);
    return cudaSuccess;
}
