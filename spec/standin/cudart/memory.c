// Allocating, copying and setting memory.
#include <inttypes.h>

#include "spec/standin/cudart/internal.h"

enum { ALIGNMENT = 256 };

#define MOST_PINNED_BYTES (UINT64_C(64) << 30)

typedef struct transfer {
    work work;
    gh_endpoint to, from;
    uint8_t value; // of a memset
    uint64_t bytes;
} transfer;

static void release_memory(void *self) { emulated_release(((region *)self)->backing); }

static void release_pinned(void *self) { free((void *)(uintptr_t)((region *)self)->address); }

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorMemoryAllocation));
    REQUIRE(size, "the result for 0 bytes is not documented");
    gh_memory backing;
    if (size > emulated_room(current_device) || !emulated_allocate(current_device, ALIGNMENT + size, &backing)) {
        return cudaErrorMemoryAllocation;
    }
    // No better aligned than is promised.
    region *self = region_create(MEMORY, backing.address + ALIGNMENT, size, current_device, release_memory);
    self->backing = backing;
    emulated_spoil(self->address, size);
    *devPtr = (void *)(uintptr_t)self->address;
    return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorMemoryAllocation));
    REQUIRE(size, "the result for 0 bytes is not documented");
    REQUIRE(!(flags & ~(unsigned)(cudaHostAllocPortable | cudaHostAllocMapped)), "unsuitable flags %u", flags);
    void *memory;
    if (size > MOST_PINNED_BYTES || posix_memalign(&memory, ALIGNMENT, size)) return cudaErrorMemoryAllocation;
    region_create(PINNED, (uintptr_t)memory, size, flags & cudaHostAllocPortable ? EVERY_DEVICE : current_device,
                  release_pinned);
    spoil_host_memory(memory, size);
    *pHost = memory;
    return cudaSuccess;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorMemoryAllocation));
    REQUIRE(size, "the result for 0 bytes is not documented");
    REQUIRE(flags == (cudaHostRegisterPortable | cudaHostRegisterMapped), "unsuitable flags %u", flags);
    region *self = region_create(PINNED, (uintptr_t)ptr, size, EVERY_DEVICE, release_memory);
    gh_memory_request request = {.identity = gh_identity_create("host memory", GH_U8, size, NULL), .host = ptr};
    must(standin.emulator->calls->allocate(standin.emulator, current_device, &request, &self->backing));
    gh_identity_release(request.identity);
    return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned flags) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorMemoryAllocation));
    const region *self = region_at((uintptr_t)pHost);
    REQUIRE(!flags && self && self->object.kind == PINNED && self->backing.handle, "%p is not registered", pHost);
    *pDevice = pHost;
    return cudaSuccess;
}

static cudaError_t release(const char *call, enum kind kind, void *pointer) {
    region *self = region_at((uintptr_t)pointer);
    RETURN_IF_ERROR(excuse_if_failed((object *)self, enter(call, cudaErrorUnknown)));
    if (!pointer) return cudaSuccess;
    REQUIRE(self && self->object.kind == kind && self->address == (uintptr_t)pointer,
            "%p is not the start of a live allocation of this kind", pointer);
    bool is_unregistering = strcmp(call, "cudaHostUnregister") == 0;
    REQUIRE(kind != PINNED || is_unregistering == (self->backing.handle != NULL), "this call does not release %p",
            pointer);
    if (standin.fault) return synchronize_device();
    region_destroy(self);
    perhaps_synchronize();
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr) { return release(__func__, MEMORY, devPtr); }

cudaError_t cudaFreeHost(void *ptr) { return release(__func__, PINNED, ptr); }

cudaError_t cudaHostUnregister(void *ptr) { return release(__func__, PINNED, ptr); }

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice) {
    RETURN_IF_ERROR(enter_driver(__func__, cudaErrorUnknown));
    require_device(device);
    require_device(peerDevice);
    *canAccessPeer = device != peerDevice;
    return cudaSuccess;
}

static cudaError_t set_peer_access(const char *call, int peer, bool is_enabled) {
    RETURN_IF_ERROR(enter(call, cudaErrorUnknown));
    require_device(peer);
    REQUIRE(peer != current_device, "a device is not its own peer");
    REQUIRE(standin.reaches[current_device][peer] != is_enabled, "access to device %d is that way already", peer);
    standin.reaches[current_device][peer] = is_enabled;
    must(standin.emulator->calls->set_reach(standin.emulator, current_device, peer, is_enabled));
    return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags) {
    REQUIRE(!flags, "the flags must be 0");
    return set_peer_access(__func__, peerDevice, true);
}

cudaError_t cudaDeviceDisablePeerAccess(int peerDevice) { return set_peer_access(__func__, peerDevice, false); }

static region *region_holding(const void *pointer, size_t bytes) {
    region *self = region_at((uintptr_t)pointer);
    REQUIRE(self, "%p is neither device memory nor pinned; a copy of pageable memory may block", pointer);
    REQUIRE(bytes <= self->address + self->bytes - (uintptr_t)pointer, "%zu bytes at %p leave their allocation", bytes,
            pointer);
    REQUIRE(self->is_accessible, "no access has been granted to the mapping at %p", pointer);
    return self;
}

static bool is_host(const region *self) { return self->object.kind == PINNED; }

static gh_endpoint endpoint_in(const region *self, const void *pointer) {
    if (is_host(self)) return (gh_endpoint){.host = (void *)pointer};
    return (gh_endpoint){.device = self->device, .address = (uintptr_t)pointer};
}

static outcome run_copy(work *item) {
    const transfer *self = (transfer *)item;
    must(standin.emulator->calls->copy(standin.emulator, NULL, self->to, self->from, self->bytes));
    return FINISHED;
}

static void submit_copy(const struct stream *on, void *to, const void *from, size_t bytes) {
    region *target = region_holding(to, bytes), *source = region_holding(from, bytes);
    REQUIRE((uintptr_t)to + bytes <= (uintptr_t)from || (uintptr_t)from + bytes <= (uintptr_t)to, "the ranges overlap");
    REQUIRE(!is_host(target) || !is_host(source), "a copy from host to host blocks");
    transfer *item = GH_NEW(transfer);
    *item = (transfer){.work = {.run = run_copy, .uses = {&target->object, &source->object}},
                       .to = endpoint_in(target, to),
                       .from = endpoint_in(source, from),
                       .bytes = bytes};
    submit(on->queue, &item->work);
}

// Unified addressing lets a plain copy reach any device's allocations, but not its mappings or its own pinned memory.
static void require_reach(const struct stream *on, const region *self) {
    bool is_private = self->object.kind == MAPPING || (is_host(self) && self->device != EVERY_DEVICE);
    REQUIRE(!is_private || self->device == on->device, "device %d has no access to this memory of device %d",
            on->device, self->device);
}

static enum cudaMemcpyKind direction_of(const region *target, const region *source) {
    return is_host(source)   ? cudaMemcpyHostToDevice
           : is_host(target) ? cudaMemcpyDeviceToHost
                             : cudaMemcpyDeviceToDevice;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind, cudaStream_t stream) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorUnknown));
    REQUIRE(count, "the result for 0 bytes is not documented");
    const region *target = region_holding(dst, count), *source = region_holding(src, count);
    REQUIRE(kind == cudaMemcpyDefault || kind == direction_of(target, source), "the direction is wrong");
    require_reach(stream_of(stream), target);
    require_reach(stream_of(stream), source);
    submit_copy(stream_of(stream), dst, src, count);
    return cudaSuccess;
}

static void require_on_device(const region *self, int device) {
    REQUIRE(!is_host(self) && self->device == device, "0x%" PRIx64 " is not device %d's memory", self->address, device);
}

cudaError_t cudaMemcpyPeerAsync(void *dst, int dstDevice, const void *src, int srcDevice, size_t count,
                                cudaStream_t stream) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorUnknown));
    require_on_device(region_holding(dst, count), dstDevice);
    require_on_device(region_holding(src, count), srcDevice);
    submit_copy(stream_of(stream), dst, src, count);
    return cudaSuccess;
}

static outcome run_memset(work *item) {
    const transfer *self = (transfer *)item;
    emulated_set(self->to.address, self->value, self->bytes);
    return FINISHED;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    RETURN_IF_ERROR(enter(__func__, cudaErrorUnknown));
    queue *to = current_stream_of(stream)->queue;
    if (!count) return cudaSuccess;
    region *target = region_holding(devPtr, count);
    require_on_device(target, current_device);
    transfer *item = GH_NEW(transfer);
    *item = (transfer){.work = {.run = run_memset, .uses = {&target->object}},
                       .to = endpoint_in(target, devPtr),
                       .value = (uint8_t)value,
                       .bytes = count};
    submit(to, &item->work);
    return cudaSuccess;
}
