// Memory that graphs allocate. A node has one address for all its launches, which the core holds as a reservation.
#include "bindings/cuda/calls/memory.h"

#include <stdatomic.h>

#include "bindings/cuda/calls/job.h"

enum { MAX_DEVICES = 64, FROM_GRAPH = 1 }; // that flag stays with the memory when its graph has gone

static _Atomic uint64_t high_marks[MAX_DEVICES][2]; // of what is used, and of what is reserved

static _Atomic uint64_t *high_mark(const gh_device *device, bool is_reserved) {
    return &high_marks[gh_device_ordinal(device) % MAX_DEVICES][is_reserved];
}

static gh_status run_allocation(GH_UNUSED gh_call *call, gh_stream *stream, const gh_job *job) {
    GH_RETURN_IF_FAILED(gh_reservation_occupy(stream, job->allocation));
    for (int i = 0; i < 2; i++) {
        _Atomic uint64_t *mark = high_mark(job->device, i);
        *mark = GH_MAX(*mark, gh_reserved_bytes(job->device));
    }
    return NULL;
}

gh_status gh_describe_allocation(gh_call *call, gh_device *device, size_t bytes, gh_job *out) {
    *out = (gh_job){.type = cudaGraphNodeTypeMemAlloc, .run = run_allocation, .device = device, .where = call->where};
    if (!bytes) return gh_call_misuse(call, cudaErrorInvalidValue, "a graph cannot allocate 0 bytes");
    gh_pointer_request request = {.kind = GH_MEMORY_DEVICE,
                                  .allocator = gh_default_allocator(device),
                                  .bytes = bytes,
                                  .name = call->place->name,
                                  .flags = FROM_GRAPH};
    return gh_reservation_create(&request, &out->allocation);
}

static gh_status run_free(gh_call *call, gh_stream *stream, const gh_job *job) {
    return gh_pointer_free(call->runtime, (uintptr_t)job->freed, 1U << GH_MEMORY_DEVICE, stream);
}

gh_status gh_describe_free(gh_call *call, void *pointer, gh_job *out) {
    gh_pointer_info info = gh_pointer_describe(call->runtime, (uintptr_t)pointer);
    *out = (gh_job){.type = cudaGraphNodeTypeMemFree,
                    .run = run_free,
                    .device = info.device,
                    .where = call->where,
                    .freed = pointer};
    if (info.kind == GH_MEMORY_DEVICE && info.flags == FROM_GRAPH && info.start == (uintptr_t)pointer) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "a graph can free only what a graph has allocated");
}

static gh_status check_attribute(gh_call *call, enum cudaGraphMemAttributeType attribute, const void *value) {
    GH_REQUIRE_POINTER(value);
    if ((unsigned)attribute <= cudaGraphMemAttrReservedMemHigh) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "%d is no cudaGraphMemAttributeType", (int)attribute);
}

static bool is_high_mark(enum cudaGraphMemAttributeType attribute) {
    return attribute == cudaGraphMemAttrUsedMemHigh || attribute == cudaGraphMemAttrReservedMemHigh;
}

GH_CUDA_CALL(cudaDeviceGetGraphMemAttribute, (int ordinal, enum cudaGraphMemAttributeType attribute, void *value),
             (ordinal, attribute, value)) {
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    GH_RETURN_IF_FAILED(check_attribute(call, attribute, value));
    *(uint64_t *)value = is_high_mark(attribute) ? *high_mark(device, attribute == cudaGraphMemAttrReservedMemHigh)
                                                 : gh_reserved_bytes(device);
    return NULL;
}

GH_CUDA_CALL(cudaDeviceSetGraphMemAttribute, (int ordinal, enum cudaGraphMemAttributeType attribute, void *value),
             (ordinal, attribute, value)) {
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    GH_RETURN_IF_FAILED(check_attribute(call, attribute, value));
    if (!is_high_mark(attribute) || *(uint64_t *)value)
        return gh_call_misuse(call, cudaErrorInvalidValue, "only a high-water mark can be set, and only to 0");
    *high_mark(device, attribute == cudaGraphMemAttrReservedMemHigh) = 0;
    return NULL;
}

// Memory goes with its graph, so there is none to trim.
GH_CUDA_CALL(cudaDeviceGraphMemTrim, (int ordinal), (ordinal)) {
    return gh_call_device(call, ordinal, &(gh_device *){NULL});
}
