// Markers, each an event that is recorded once. A released marker's event is reused at once. That is safe,
// since cudaStreamWaitEvent waits for the record that was the latest when it was called.
#include "runtime/cuda/marker.h"

#include <stdio.h>

#include "runtime/cuda/device.h"
#include "runtime/cuda/errors.h"

enum { MOST_SPARE_EVENTS = 1024 };

struct gh_marker {
    int device;
    cudaEvent_t event;
    bool timed, reached;
};

static cuda_events *spares_like(cuda_backend *cuda, const gh_marker *marker) {
    return &cuda->devices[marker->device].spare_events[marker->timed];
}

static gh_status take_event(cuda_backend *cuda, gh_marker *marker) {
    cuda_events *spares = spares_like(cuda, marker);
    if (spares->count == 0) {
        return CUDA_CALL(cuda, cudaEventCreateWithFlags, &marker->event,
                         marker->timed ? cudaEventDefault : cudaEventDisableTiming);
    }
    marker->event = spares->items[--spares->count];
    return NULL;
}

static gh_status destroy_event(cuda_backend *cuda, int device, cudaEvent_t event) {
    gh_status status = CUDA_CALL(cuda, cudaSetDevice, device);
    return gh_first_failure(status, CUDA_CALL(cuda, cudaEventDestroy, event));
}

static gh_status give_back_event(cuda_backend *cuda, const gh_marker *marker) {
    cuda_events *spares = spares_like(cuda, marker);
    if (spares->count == MOST_SPARE_EVENTS) return destroy_event(cuda, marker->device, marker->event);
    GH_PUSH(spares, marker->event);
    return NULL;
}

gh_status cuda_record(gh_backend *backend, gh_queue *queue, bool timed, gh_marker **out) {
    cuda_backend *cuda = cuda_of(backend);
    gh_marker marker = {.device = queue->device, .timed = timed};
    GH_RETURN_IF_FAILED(cuda_use(cuda, queue->device));
    GH_RETURN_IF_FAILED(take_event(cuda, &marker));
    gh_status status = CUDA_CALL(cuda, cudaEventRecord, marker.event, queue->stream);
    if (status) return gh_first_failure(status, give_back_event(cuda, &marker));
    *out = gh_copy_bytes(&marker, sizeof marker);
    return NULL;
}

gh_status cuda_wait(gh_backend *backend, gh_queue *queue, gh_marker *marker) {
    cuda_backend *cuda = cuda_of(backend);
    GH_RETURN_IF_FAILED(cuda_use(cuda, queue->device));
    return CUDA_CALL(cuda, cudaStreamWaitEvent, queue->stream, marker->event, cudaEventWaitDefault);
}

static gh_status query(cuda_backend *cuda, gh_marker *marker) {
    cudaError_t error = cudaEventQuery(marker->event);
    if (error == cudaErrorNotReady) return NULL;
    GH_RETURN_IF_FAILED(cuda_check(cuda, error, "cudaEventQuery"));
    // This returns at once. Unlike a query, it makes the driver print what kernels have printed.
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaEventSynchronize, marker->event));
    (void)fflush(stdout);
    marker->reached = true;
    return NULL;
}

gh_status cuda_poll(gh_backend *backend, gh_marker *marker, bool *out_reached) {
    cuda_backend *cuda = cuda_of(backend);
    *out_reached = false;
    GH_RETURN_IF_FAILED(cuda_use(cuda, marker->device));
    if (!marker->reached) GH_RETURN_IF_FAILED(query(cuda, marker));
    *out_reached = marker->reached;
    return NULL;
}

gh_status cuda_elapsed(gh_backend *backend, gh_marker *start, gh_marker *end, double *out_milliseconds) {
    cuda_backend *cuda = cuda_of(backend);
    if (start->device != end->device) return gh_fail(GH_INVALID_ARGUMENT, "events of two devices share no clock");
    float milliseconds;
    GH_RETURN_IF_FAILED(cuda_use(cuda, end->device));
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaEventElapsedTime, &milliseconds, start->event, end->event));
    *out_milliseconds = milliseconds;
    return NULL;
}

gh_status cuda_release_marker(gh_backend *backend, gh_marker *marker) {
    gh_status status = give_back_event(cuda_of(backend), marker);
    free(marker);
    return cuda_released(cuda_of(backend), status);
}

gh_status cuda_destroy_spare_events(cuda_backend *cuda, int device) {
    gh_status status = NULL;
    for (int timed = 0; timed < 2; timed++) {
        cuda_events *spares = &cuda->devices[device].spare_events[timed];
        GH_EACH (event, spares) status = gh_first_failure(status, destroy_event(cuda, device, *event));
        GH_VEC_FREE(spares);
    }
    return status;
}
