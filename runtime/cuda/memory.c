// Device memory and pinned host memory, both from pools, and the caller's own memory, which is registered.
#include "runtime/cuda/memory.h"

#include <inttypes.h>

#include "runtime/cuda/device.h"
#include "runtime/cuda/errors.h"
#include "runtime/cuda/image.h"
#include "runtime/cuda/pages.h"
#include "runtime/cuda/queue.h"

enum { POOL_LIMIT = 1 << 30 };

// Far beyond any machine, and small enough that rounding and guards cannot overflow.
#define LARGEST_REQUEST (UINT64_C(1) << 56)

typedef struct allocation {
    cuda_range block;
    bool paged, is_registered;
} allocation;

static gh_status free_device_pool(cuda_backend *cuda, int device) {
    gh_status status = NULL;
    if (cuda->devices[device].memory.bytes > 0) status = CUDA_CALL(cuda, cudaSetDevice, device);
    for (void *block; (block = cuda_pool_take_any(&cuda->devices[device].memory));) {
        status = gh_first_failure(status, CUDA_CALL(cuda, cudaFree, block));
    }
    return status;
}

static gh_status free_pinned_pool(cuda_backend *cuda) {
    gh_status status = NULL;
    if (cuda->pinned.bytes > 0) status = CUDA_CALL(cuda, cudaSetDevice, cuda->home);
    for (void *block; (block = cuda_pool_take_any(&cuda->pinned));) {
        status = gh_first_failure(status, CUDA_CALL(cuda, cudaFreeHost, block));
    }
    return status;
}

gh_status cuda_trim(cuda_backend *cuda) {
    gh_status status = cuda_unload_retired(cuda);
    for (int device = 0; device < cuda->base.device_count; device++) {
        status = gh_first_failure(status, free_device_pool(cuda, device));
    }
    return gh_first_failure(status, free_pinned_pool(cuda));
}

void cuda_abandon_pools(cuda_backend *cuda) {
    for (int device = 0; device < cuda->base.device_count; device++) {
        while (cuda_pool_take_any(&cuda->devices[device].memory)) continue;
    }
    while (cuda_pool_take_any(&cuda->pinned)) continue;
}

// A pool may stay over its limit while the devices are busy; running out of memory trims it then.
static gh_status recycle(cuda_backend *cuda, cuda_pool *pool, void *block, size_t size) {
    cuda_pool_put(pool, block, size);
    if (pool->bytes <= POOL_LIMIT) return NULL;
    bool idle;
    GH_RETURN_IF_FAILED(cuda_is_idle(cuda, &idle));
    return idle ? cuda_trim(cuda) : NULL;
}

typedef gh_status (*allocator)(cuda_backend *cuda, int device, uint64_t bytes, cuda_range *out);

static gh_status take_device_block(cuda_backend *cuda, int device, uint64_t bytes, cuda_range *out) {
    size_t size = cuda_block_size(bytes);
    void *block = cuda_pool_take(&cuda->devices[device].memory, size);
    if (!block) GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaMalloc, &block, size));
    *out = (cuda_range){(uintptr_t)block, size};
    return NULL;
}

static gh_status take_pinned_block(cuda_backend *cuda, GH_UNUSED int device, uint64_t bytes, cuda_range *out) {
    size_t size = cuda_block_size(bytes);
    void *block = cuda_pool_take(&cuda->pinned, size);
    if (!block) GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaHostAlloc, &block, size, cudaHostAllocPortable));
    *out = (cuda_range){(uintptr_t)block, size};
    return NULL;
}

static gh_status obtain(cuda_backend *cuda, allocator take, int device, uint64_t bytes, cuda_range *out) {
    if (bytes > LARGEST_REQUEST) return gh_fail(GH_OUT_OF_MEMORY, "no machine has %" PRIu64 " bytes", bytes);
    GH_RETURN_IF_FAILED(cuda_use(cuda, device));
    gh_status status = take(cuda, device, bytes, out);
    if (!status || status->kind != GH_OUT_OF_MEMORY) return status;
    gh_report_free(status);
    GH_RETURN_IF_FAILED(cuda_trim(cuda));
    GH_RETURN_IF_FAILED(cuda_use(cuda, device));
    return take(cuda, device, bytes, out);
}

static uint64_t saturating_add(uint64_t a, uint64_t b) { return a > UINT64_MAX - b ? UINT64_MAX : a + b; }

static gh_status unregister(cuda_backend *cuda, void *start) {
    // That would wait for the kernel which was left running.
    if (cuda_is_abandoning(cuda)) return NULL;
    gh_status status = CUDA_CALL(cuda, cudaSetDevice, cuda->home);
    return gh_first_failure(status, CUDA_CALL(cuda, cudaHostUnregister, start));
}

static gh_status register_memory(cuda_backend *cuda, const gh_memory_request *request, gh_memory *out) {
    uint8_t *start = (uint8_t *)request->host - request->front;
    allocation made = {{(uintptr_t)start, request->front + request->identity->bytes + request->rear},
                       .is_registered = true};
    void *seen = NULL;
    GH_RETURN_IF_FAILED(cuda_use(cuda, cuda->home));
    GH_RETURN_IF_FAILED(
        CUDA_CALL(cuda, cudaHostRegister, start, made.block.size, cudaHostRegisterPortable | cudaHostRegisterMapped));
    gh_status status = CUDA_CALL(cuda, cudaHostGetDevicePointer, &seen, start, 0);
    if (!status && seen != start)
        status = gh_fail(GH_UNSUPPORTED, "this GPU cannot reach host memory at the host's addresses");
    if (status) return gh_first_failure(status, unregister(cuda, start));
    *out = (gh_memory){(uintptr_t)request->host, gh_copy_bytes(&made, sizeof made)};
    return NULL;
}

gh_status cuda_allocate(gh_backend *backend, int device, const gh_memory_request *request, gh_memory *out) {
    if (request->host) return register_memory(cuda_of(backend), request, out);
    uint64_t data_and_rear = saturating_add(request->identity->bytes, request->rear);
    allocation made = {.paged = request->paging != GH_PAGES_NONE};
    GH_RETURN_IF_FAILED(obtain(cuda_of(backend), made.paged ? cuda_map_pages : take_device_block, device,
                               saturating_add(request->front, data_and_rear), &made.block));
    uint64_t offset = request->paging == GH_PAGES_BEHIND ? made.block.size - data_and_rear : request->front;
    *out = (gh_memory){made.block.address + offset, gh_copy_bytes(&made, sizeof made)};
    return NULL;
}

static gh_status give_back(cuda_backend *cuda, int device, allocation made) {
    if (made.is_registered) return unregister(cuda, cuda_pointer(made.block.address));
    if (made.paged) return cuda_release_pages(cuda, device, made.block);
    return recycle(cuda, &cuda->devices[device].memory, cuda_pointer(made.block.address), made.block.size);
}

gh_status cuda_release(gh_backend *backend, int device, gh_memory memory) {
    gh_status status = give_back(cuda_of(backend), device, *(allocation *)memory.handle);
    free(memory.handle);
    return cuda_released(cuda_of(backend), status);
}

gh_status cuda_can_reach(gh_backend *backend, int device, int peer, bool *out) {
    int can = 0;
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda_of(backend), cudaDeviceCanAccessPeer, &can, device, peer));
    *out = can;
    return NULL;
}

gh_status cuda_set_reach(gh_backend *backend, int device, int peer, bool is_allowed) {
    cuda_backend *cuda = cuda_of(backend);
    GH_RETURN_IF_FAILED(cuda_use(cuda, peer));
    GH_RETURN_IF_FAILED(cuda_use(cuda, device));
    return is_allowed ? CUDA_CALL(cuda, cudaDeviceEnablePeerAccess, peer, 0)
                      : CUDA_CALL(cuda, cudaDeviceDisablePeerAccess, peer);
}

gh_status cuda_allocate_host(gh_backend *backend, size_t bytes, void **out) {
    cuda_backend *cuda = cuda_of(backend);
    cuda_range block = {0};
    GH_RETURN_IF_FAILED(obtain(cuda, take_pinned_block, cuda->home, bytes, &block));
    *out = cuda_pointer(block.address);
    return NULL;
}

gh_status cuda_release_host(gh_backend *backend, void *memory, size_t bytes) {
    cuda_backend *cuda = cuda_of(backend);
    return cuda_released(cuda, recycle(cuda, &cuda->pinned, memory, cuda_block_size(bytes)));
}
