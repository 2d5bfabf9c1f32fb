// Queues, which are non-blocking streams, and the fills and copies on them.
#include "runtime/cuda/queue.h"

#include "runtime/cuda/device.h"
#include "runtime/cuda/errors.h"

gh_status cuda_create_queue(gh_backend *backend, int device, gh_queue **out) {
    cuda_backend *cuda = cuda_of(backend);
    cudaStream_t stream;
    GH_RETURN_IF_FAILED(cuda_use(cuda, device));
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking));
    *out = GH_NEW(gh_queue);
    **out = (gh_queue){device, stream};
    GH_PUSH(&cuda->queues, *out);
    return NULL;
}

static void forget_queue(cuda_backend *cuda, const gh_queue *queue) {
    size_t last = --cuda->queues.count, at = last;
    while (cuda->queues.items[at] != queue) at--;
    cuda->queues.items[at] = cuda->queues.items[last];
}

// Sets `*idle` to false if the queue has work left.
static gh_status note_if_busy(cuda_backend *cuda, const gh_queue *queue, bool *idle) {
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaSetDevice, queue->device));
    cudaError_t error = cudaStreamQuery(queue->stream);
    if (error != cudaErrorNotReady) return cuda_check(cuda, error, "cudaStreamQuery");
    *idle = false;
    return NULL;
}

gh_status cuda_destroy_queue(gh_backend *backend, gh_queue *queue) {
    cuda_backend *cuda = cuda_of(backend);
    forget_queue(cuda, queue);
    bool idle = true;
    gh_status status = note_if_busy(cuda, queue, &idle);
    cuda->left_work_running |= !idle;
    status = gh_first_failure(status, CUDA_CALL(cuda, cudaStreamDestroy, queue->stream));
    free(queue);
    return cuda_released(cuda, status);
}

gh_status cuda_is_idle(cuda_backend *cuda, bool *out_idle) {
    *out_idle = !cuda_is_abandoning(cuda);
    for (size_t i = 0; *out_idle && i < cuda->queues.count; i++) {
        GH_RETURN_IF_FAILED(note_if_busy(cuda, cuda->queues.items[i], out_idle));
    }
    return NULL;
}

gh_status cuda_poison(gh_backend *backend, gh_queue *queue, uint64_t address, uint64_t bytes) {
    cuda_backend *cuda = cuda_of(backend);
    GH_RETURN_IF_FAILED(cuda_use(cuda, queue->device));
    return bytes ? CUDA_CALL(cuda, cudaMemsetAsync, cuda_pointer(address), 0xFF, bytes, queue->stream) : NULL;
}

static void *pointer_to(gh_endpoint side) { return side.host ? side.host : cuda_pointer(side.address); }

gh_status cuda_copy(gh_backend *backend, gh_queue *queue, gh_endpoint to, gh_endpoint from, uint64_t bytes) {
    cuda_backend *cuda = cuda_of(backend);
    GH_RETURN_IF_FAILED(cuda_use(cuda, queue->device));
    // Peer access is off until a program asks for it, so that a kernel given another device's pointer faults.
    // This call does not need it.
    if (!to.host && !from.host && (to.device != queue->device || from.device != queue->device)) {
        return CUDA_CALL(cuda, cudaMemcpyPeerAsync, pointer_to(to), to.device, pointer_to(from), from.device, bytes,
                         queue->stream);
    }
    return CUDA_CALL(cuda, cudaMemcpyAsync, pointer_to(to), pointer_to(from), bytes, cudaMemcpyDefault, queue->stream);
}
