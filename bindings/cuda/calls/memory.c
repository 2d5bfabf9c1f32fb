// Allocating and freeing device, managed and page-locked memory.
#include "bindings/cuda/calls/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "bindings/cuda/calls/graphs/capture.h"
#include "bindings/cuda/engine/host_lines.h"

enum { PITCH_ALIGNMENT = 512 };

static const char *locate_host(uintptr_t pc) { return (pc ? gh_host_place_at(pc) : gh_host_caller())->where; }

void gh_adopt_managed_variable(gh_view variable) {
    gh_set_host_locator(locate_host);
    gh_pointer_note_managed(variable);
}

gh_status gh_call_allocate(gh_call *call, gh_pointer_request request, void **out) {
    if (!out) return gh_call_misuse(call, cudaErrorInvalidValue, "the place for the pointer is null");
    if (!request.stream) GH_RETURN_IF_FAILED(gh_capture_admit_unsafe(call));
    uint64_t address = 0;
    if (!request.allocator) request.allocator = gh_default_allocator(call->device);
    request.name = gh_host_caller()->name;
    if (request.kind != GH_MEMORY_DEVICE) gh_set_host_locator(locate_host);
    gh_status status = request.bytes ? gh_pointer_alloc(&request, &address) : NULL;
    *out = gh_pointer_to(address);
    return status;
}

static gh_status allocate_on_device(gh_call *call, size_t bytes, void **out) {
    return gh_call_allocate(call, (gh_pointer_request){.kind = GH_MEMORY_DEVICE, .bytes = bytes}, out);
}

GH_CUDA_CALL(cudaMalloc, (void **out, size_t size), (out, size)) { return allocate_on_device(call, size, out); }

static size_t product(size_t a, size_t b) {
    size_t result;
    return __builtin_mul_overflow(a, b, &result) ? SIZE_MAX : result;
}

static size_t pitch_for(size_t width) { return width > SIZE_MAX / 2 ? width : gh_round_up(width, PITCH_ALIGNMENT); }

GH_CUDA_CALL(cudaMallocPitch, (void **out, size_t *pitch, size_t width, size_t height), (out, pitch, width, height)) {
    GH_REQUIRE_POINTER(pitch);
    *pitch = pitch_for(width);
    return allocate_on_device(call, product(*pitch, height), out);
}

GH_CUDA_CALL(cudaMalloc3D, (struct cudaPitchedPtr * out, struct cudaExtent extent), (out, extent)) {
    GH_REQUIRE_POINTER(out);
    *out = (struct cudaPitchedPtr){.pitch = pitch_for(extent.width), .xsize = extent.width, .ysize = extent.height};
    return allocate_on_device(call, product(out->pitch, product(extent.height, extent.depth)), &out->ptr);
}

GH_CUDA_CALL(cudaMallocManaged, (void **out, size_t size, unsigned flags), (out, size, flags)) {
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost) {
        return gh_call_misuse(call, cudaErrorInvalidValue,
                              "the flags, %u, are neither cudaMemAttachGlobal nor cudaMemAttachHost", flags);
    }
    GH_RETURN_IF_FAILED(gh_call_allocate(call, (gh_pointer_request){.kind = GH_MEMORY_MANAGED, .bytes = size}, out));
    return size ? NULL : gh_call_answer(call, cudaErrorInvalidValue);
}

static gh_status allocate_pinned(gh_call *call, void **out, size_t size, unsigned flags) {
    if (flags & ~(unsigned)(cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined)) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "the flags, 0x%x, are not all cudaHostAlloc's", flags);
    }
    return gh_call_allocate(call, (gh_pointer_request){.kind = GH_MEMORY_PINNED, .bytes = size, .flags = flags}, out);
}

GH_CUDA_CALL(cudaMallocHost, (void **out, size_t size), (out, size)) { return allocate_pinned(call, out, size, 0); }

GH_CUDA_CALL(cudaHostAlloc, (void **out, size_t size, unsigned flags), (out, size, flags)) {
    return allocate_pinned(call, out, size, flags);
}

static bool is_host_memory(const void *start, size_t size) {
    size_t skipped = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    return size < SIZE_MAX / 2 && msync(gh_pointer_to((uintptr_t)start - skipped), skipped + size, MS_ASYNC) == 0;
}

GH_CUDA_CALL(cudaHostRegister, (void *pointer, size_t size, unsigned flags), (pointer, size, flags)) {
    GH_REQUIRE_POINTER(pointer);
    if (flags & cudaHostRegisterIoMemory) return gh_call_unsupported(call, "I/O memory cannot be registered");
    if (flags & ~(unsigned)(cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterReadOnly)) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "the flags, 0x%x, are not all cudaHostRegister's", flags);
    }
    if (!size || !is_host_memory(pointer, size)) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "the %zu bytes at %p are not a range of host memory", size,
                              pointer);
    }
    // A library may try, and take this answer to mean that there is nothing to do.
    if (gh_pointer_range_is_taken(call->runtime, (uintptr_t)pointer, size)) {
        return gh_call_answer(call, cudaErrorHostMemoryAlreadyRegistered);
    }
    gh_pointer_request request = {.kind = GH_MEMORY_REGISTERED,
                                  .bytes = size,
                                  .host = pointer,
                                  .is_read_only = flags & cudaHostRegisterReadOnly,
                                  .flags = flags & (cudaHostRegisterPortable | cudaHostRegisterMapped)};
    return gh_call_allocate(call, request, &pointer);
}

static gh_status free_pointer(gh_call *call, void *pointer, unsigned kinds) {
    if (!pointer) return NULL;
    GH_RETURN_IF_FAILED(gh_capture_admit_unsafe(call));
    return gh_pointer_free(call->runtime, (uintptr_t)pointer, kinds, NULL);
}

GH_CUDA_CALL(cudaFree, (void *pointer), (pointer)) {
    GH_RETURN_IF_FAILED(free_pointer(call, pointer, 1U << GH_MEMORY_DEVICE | 1U << GH_MEMORY_MANAGED));
    gh_forget_advice((uintptr_t)pointer);
    return NULL;
}

GH_CUDA_CALL(cudaFreeHost, (void *pointer), (pointer)) { return free_pointer(call, pointer, 1U << GH_MEMORY_PINNED); }

GH_CUDA_CALL(cudaHostUnregister, (void *pointer), (pointer)) {
    GH_REQUIRE_POINTER(pointer);
    bool is_known = gh_pointer_describe(call->runtime, (uintptr_t)pointer).kind != GH_MEMORY_PLAIN;
    return gh_call_fail_as(call, is_known ? cudaErrorInvalidValue : cudaErrorHostMemoryNotRegistered,
                           free_pointer(call, pointer, 1U << GH_MEMORY_REGISTERED));
}

GH_CUDA_CALL(cudaMemGetInfo, (size_t * available, size_t *total), (available, total)) {
    uint64_t all = gh_device_describe(call->device)->memory_bytes, used = gh_pointer_bytes_in_use(call->device);
    if (available) *available = all - GH_MIN(used, all);
    if (total) *total = all;
    return NULL;
}

gh_status gh_release_device_memory(gh_call *call) {
    GH_RETURN_IF_FAILED(gh_pointers_free_all(call->device));
    return gh_reset_peers(call);
}
