// Asking what a pointer points to. Programs ask about any pointer, so a refusal here is no finding.
#include "bindings/cuda/calls/memory.h"

// All of cudaPointerAttributes in CUDA 12. Version 13 adds eight reserved words.
typedef struct attributes_12 {
    enum cudaMemoryType type;
    int device;
    void *device_pointer, *host_pointer;
} attributes_12;

typedef struct attributes_13 {
    attributes_12 known;
    int64_t reserved[8];
} attributes_13;

static attributes_12 attributes_of(gh_call *call, const void *pointer) {
    gh_pointer_info info = gh_pointer_describe(call->runtime, (uintptr_t)pointer);
    void *same = (void *)pointer;
    if (info.kind == GH_MEMORY_PLAIN)
        return (attributes_12){cudaMemoryTypeUnregistered, cudaInvalidDeviceId, NULL, same};
    int device = gh_device_ordinal(info.device);
    if (info.kind == GH_MEMORY_DEVICE) return (attributes_12){cudaMemoryTypeDevice, device, same, NULL};
    return (attributes_12){info.kind == GH_MEMORY_MANAGED ? cudaMemoryTypeManaged : cudaMemoryTypeHost, device, same,
                           same};
}

GH_CUDA_CALL_IN(12, cudaPointerGetAttributes, (attributes_12 * out, const void *pointer), (out, pointer)) {
    GH_REQUIRE_POINTER(out);
    *out = attributes_of(call, pointer);
    return NULL;
}

GH_CUDA_CALL_IN(13, cudaPointerGetAttributes, (attributes_13 * out, const void *pointer), (out, pointer)) {
    GH_REQUIRE_POINTER(out);
    *out = (attributes_13){.known = attributes_of(call, pointer)};
    return NULL;
}

static bool is_page_locked(gh_pointer_info info) {
    return info.kind == GH_MEMORY_PINNED || info.kind == GH_MEMORY_REGISTERED;
}

GH_CUDA_CALL(cudaHostGetDevicePointer, (void **out, void *host, unsigned flags), (out, host, flags)) {
    GH_REQUIRE_POINTER(out);
    if (flags) return gh_call_misuse(call, cudaErrorInvalidValue, "the flags are %u, and must be 0", flags);
    gh_pointer_info info = gh_pointer_describe(call->runtime, (uintptr_t)host);
    if (!is_page_locked(info) && info.kind != GH_MEMORY_MANAGED) return gh_call_answer(call, cudaErrorInvalidValue);
    *out = host;
    return NULL;
}

GH_CUDA_CALL(cudaHostGetFlags, (unsigned *out, void *host), (out, host)) {
    GH_REQUIRE_POINTER(out);
    gh_pointer_info info = gh_pointer_describe(call->runtime, (uintptr_t)host);
    if (!is_page_locked(info)) return gh_call_answer(call, cudaErrorInvalidValue);
    *out = info.flags;
    return NULL;
}
