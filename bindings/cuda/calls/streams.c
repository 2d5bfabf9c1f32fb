#include "bindings/cuda/calls/streams.h"

gh_status gh_call_stream(gh_call *call, cudaStream_t handle, gh_stream **out) {
    if (handle && handle != cudaStreamLegacy) {
        return gh_call_misuse(call, cudaErrorInvalidResourceHandle, "%p is not a stream", (void *)handle);
    }
    *out = gh_stream_retain(gh_default_stream(call->device));
    return NULL;
}

GH_CUDA_CALL_VOID(cudaDeviceSynchronize) { return gh_device_sync(call->device); }
