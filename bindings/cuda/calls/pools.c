// The stream-ordered allocator. A pool is one of the core's allocators. It keeps nothing for reuse, so that a stale
// pointer never leads to a live allocation.
#include "bindings/cuda/calls/graphs/capture.h"
#include "bindings/cuda/calls/memory.h"
#include "bindings/cuda/calls/streams.h"

enum { MAX_DEVICES = 64, ATTRIBUTES = cudaMemPoolAttrUsedMemHigh + 1 };

typedef struct pool {
    gh_allocator *allocator;
    uint64_t attributes[ATTRIBUTES];
    uint64_t shared_with; // a bit for each other device that may use its memory
} pool;

// For each device. Guarded by the handles' lock; a handle that is no longer live counts as none.
static cudaMemPool_t defaults[MAX_DEVICES], currents[MAX_DEVICES];

static void destroy_pool(void *object) {
    gh_allocator_release(((pool *)object)->allocator);
    free(object);
}

static const gh_handle_class pool_class = {"a memory pool", destroy_pool};

static int index_of(const gh_device *device) { return gh_device_ordinal(device) % MAX_DEVICES; }

static cudaMemPool_t create_pool(gh_call *call, gh_device *device, uint64_t most_bytes) {
    gh_allocator_options options = gh_allocator_defaults(device);
    if (most_bytes) options.capacity = most_bytes;
    pool *self = GH_NEW(pool);
    self->allocator = gh_allocator_create(device, &options);
    for (int i = cudaMemPoolReuseFollowEventDependencies; i <= cudaMemPoolReuseAllowInternalDependencies; i++) {
        self->attributes[i] = 1;
    }
    return gh_handle_create(&pool_class, device, call->where, self);
}

static cudaMemPool_t default_pool(gh_call *call, gh_device *device) {
    cudaMemPool_t *handle = &defaults[index_of(device)];
    if (!gh_handle_peek(&pool_class, *handle)) *handle = create_pool(call, device, 0);
    return *handle;
}

static cudaMemPool_t current_pool(gh_call *call, gh_device *device) {
    cudaMemPool_t handle = currents[index_of(device)];
    return gh_handle_peek(&pool_class, handle) ? handle : default_pool(call, device);
}

static gh_status find_pool(gh_call *call, cudaMemPool_t handle, pool **out) {
    void *object = NULL;
    gh_status status = gh_handle_find(call, &pool_class, handle, &object);
    *out = object;
    return gh_call_fail_as(call, cudaErrorInvalidValue, status);
}

static gh_device *device_of(const pool *self) { return gh_allocator_device(self->allocator); }

static gh_status take_allocator(gh_call *call, cudaMemPool_t *handle, gh_device *device, gh_allocator **out) {
    GH_HANDLES_LOCKED;
    pool *self;
    if (device) *handle = current_pool(call, device);
    GH_RETURN_IF_FAILED(find_pool(call, *handle, &self));
    *out = gh_allocator_retain(self->allocator);
    return NULL;
}

static void update_usage(cudaMemPool_t handle) {
    GH_HANDLES_LOCKED;
    pool *self = gh_handle_peek(&pool_class, handle);
    if (!self) return;
    uint64_t used = gh_allocator_read_stats(self->allocator).live_bytes, *values = self->attributes;
    values[cudaMemPoolAttrUsedMemCurrent] = values[cudaMemPoolAttrReservedMemCurrent] = used;
    values[cudaMemPoolAttrUsedMemHigh] = GH_MAX(values[cudaMemPoolAttrUsedMemHigh], used);
    values[cudaMemPoolAttrReservedMemHigh] = GH_MAX(values[cudaMemPoolAttrReservedMemHigh], used);
}

static gh_status capture_allocation(gh_call *call, gh_pointer_request request, void **out) {
    GH_REQUIRE_POINTER(out);
    gh_job job;
    *out = NULL;
    GH_RETURN_IF_FAILED(gh_describe_allocation(call, gh_allocator_device(request.allocator), request.bytes, &job));
    gh_status status = gh_capture_job(call, request.stream, &job);
    if (!call->code) *out = gh_pointer_to(gh_buffer_address(job.allocation));
    gh_reservation_release(job.allocation);
    return status;
}

static gh_status allocate(gh_call *call, void **out, size_t size, cudaMemPool_t handle, bool is_current,
                          cudaStream_t stream) {
    gh_pointer_request request = {.kind = GH_MEMORY_DEVICE, .bytes = size};
    GH_RETURN_IF_FAILED(gh_call_stream(call, stream, &request.stream));
    gh_status status =
        take_allocator(call, &handle, is_current ? gh_stream_device(request.stream) : NULL, &request.allocator);
    bool is_captured = size && gh_is_capturing(request.stream);
    if (!status) status = (is_captured ? capture_allocation : gh_call_allocate)(call, request, out);
    update_usage(handle);
    gh_allocator_release(request.allocator);
    gh_stream_release(request.stream);
    return status;
}

GH_CUDA_CALL(cudaMallocAsync, (void **out, size_t size, cudaStream_t stream), (out, size, stream)) {
    return allocate(call, out, size, NULL, true, stream);
}

GH_CUDA_CALL(cudaMallocFromPoolAsync, (void **out, size_t size, cudaMemPool_t handle, cudaStream_t stream),
             (out, size, handle, stream)) {
    return allocate(call, out, size, handle, false, stream);
}

static gh_status free_on(gh_call *call, gh_stream *stream, void *pointer) {
    if (!gh_is_capturing(stream))
        return gh_pointer_free(call->runtime, (uintptr_t)pointer, 1U << GH_MEMORY_DEVICE, stream);
    gh_job job;
    GH_RETURN_IF_FAILED(gh_describe_free(call, pointer, &job));
    return gh_capture_job(call, stream, &job);
}

GH_CUDA_CALL(cudaFreeAsync, (void *pointer, cudaStream_t handle), (pointer, handle)) {
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_stream(call, handle, &stream));
    gh_status status = pointer ? free_on(call, stream, pointer) : NULL;
    gh_stream_release(stream);
    return status;
}

gh_status gh_call_device_at(gh_call *call, const struct cudaMemLocation *location, gh_device **out) {
    *out = call->device;
    GH_REQUIRE_POINTER(location);
    if (location->type == cudaMemLocationTypeDevice) return gh_call_device(call, location->id, out);
    if (location->type > cudaMemLocationTypeDevice && location->type <= cudaMemLocationTypeHostNumaCurrent) {
        return gh_call_unsupported(call, "only a device's pools are supported, not the host's");
    }
    return gh_call_misuse(call, cudaErrorInvalidValue, "%d is no type of location", (int)location->type);
}

GH_CUDA_CALL(cudaMemPoolCreate, (cudaMemPool_t * out, const struct cudaMemPoolProps *properties), (out, properties)) {
    GH_REQUIRE_POINTER(out);
    GH_REQUIRE_POINTER(properties);
    if (properties->allocType > cudaMemAllocationTypePinned || properties->handleTypes != cudaMemHandleTypeNone) {
        return gh_call_unsupported(call, "a pool cannot be managed, or shared between processes");
    }
    if (properties->allocType != cudaMemAllocationTypePinned) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "`allocType` must be cudaMemAllocationTypePinned");
    }
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device_at(call, &properties->location, &device));
    GH_HANDLES_LOCKED;
    *out = create_pool(call, device, properties->maxSize);
    return NULL;
}

GH_CUDA_CALL(cudaMemPoolDestroy, (cudaMemPool_t handle), (handle)) {
    GH_HANDLES_LOCKED;
    pool *self;
    GH_RETURN_IF_FAILED(find_pool(call, handle, &self));
    if (handle == defaults[index_of(device_of(self))]) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "a device's default pool cannot be destroyed");
    }
    gh_handle_destroy(handle, call->where);
    return NULL;
}

static gh_status get_pool(gh_call *call, cudaMemPool_t *out, int ordinal,
                          cudaMemPool_t (*which)(gh_call *, gh_device *)) {
    GH_REQUIRE_POINTER(out);
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    GH_HANDLES_LOCKED;
    *out = which(call, device);
    return NULL;
}

GH_CUDA_CALL(cudaDeviceGetDefaultMemPool, (cudaMemPool_t * out, int ordinal), (out, ordinal)) {
    return get_pool(call, out, ordinal, default_pool);
}

GH_CUDA_CALL(cudaDeviceGetMemPool, (cudaMemPool_t * out, int ordinal), (out, ordinal)) {
    return get_pool(call, out, ordinal, current_pool);
}

GH_CUDA_CALL(cudaDeviceSetMemPool, (int ordinal, cudaMemPool_t handle), (ordinal, handle)) {
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    GH_HANDLES_LOCKED;
    pool *self;
    GH_RETURN_IF_FAILED(find_pool(call, handle, &self));
    if (device_of(self) != device) return gh_call_misuse(call, cudaErrorInvalidValue, "the pool is another device's");
    currents[index_of(device)] = handle;
    return NULL;
}

GH_CUDA_CALL(cudaMemPoolTrimTo, (cudaMemPool_t handle, GH_UNUSED size_t kept), (handle, kept)) {
    GH_HANDLES_LOCKED;
    pool *self;
    return find_pool(call, handle, &self);
}

static gh_status check_attribute(gh_call *call, enum cudaMemPoolAttr attribute, const void *value) {
    GH_REQUIRE_POINTER(value);
    if (attribute >= cudaMemPoolReuseFollowEventDependencies && (int)attribute < ATTRIBUTES) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "%d is no cudaMemPoolAttr", (int)attribute);
}

static bool is_switch(enum cudaMemPoolAttr attribute) { return attribute < cudaMemPoolAttrReleaseThreshold; }

GH_CUDA_CALL(cudaMemPoolGetAttribute, (cudaMemPool_t handle, enum cudaMemPoolAttr attribute, void *value),
             (handle, attribute, value)) {
    GH_RETURN_IF_FAILED(check_attribute(call, attribute, value));
    update_usage(handle);
    GH_HANDLES_LOCKED;
    pool *self;
    GH_RETURN_IF_FAILED(find_pool(call, handle, &self));
    if (is_switch(attribute)) {
        *(int *)value = (int)self->attributes[attribute];
    } else {
        *(uint64_t *)value = self->attributes[attribute];
    }
    return NULL;
}

GH_CUDA_CALL(cudaMemPoolSetAttribute, (cudaMemPool_t handle, enum cudaMemPoolAttr attribute, void *value),
             (handle, attribute, value)) {
    GH_RETURN_IF_FAILED(check_attribute(call, attribute, value));
    GH_HANDLES_LOCKED;
    pool *self;
    GH_RETURN_IF_FAILED(find_pool(call, handle, &self));
    uint64_t wanted = is_switch(attribute) ? *(int *)value != 0 : *(uint64_t *)value;
    bool is_high = attribute == cudaMemPoolAttrReservedMemHigh || attribute == cudaMemPoolAttrUsedMemHigh;
    if (attribute > cudaMemPoolAttrReleaseThreshold && (!is_high || wanted)) {
        return gh_call_misuse(call, cudaErrorInvalidValue,
                              "of a pool's usage, only a high-water mark can be set, and only to 0");
    }
    self->attributes[attribute] = wanted;
    return NULL;
}

// Sets `*out_owner` if `device` has gained access to another's memory.
static gh_status note_access(gh_call *call, cudaMemPool_t handle, gh_device *device, enum cudaMemAccessFlags flags,
                             gh_device **out_owner) {
    GH_HANDLES_LOCKED;
    pool *self;
    GH_RETURN_IF_FAILED(find_pool(call, handle, &self));
    bool is_allowed = flags == cudaMemAccessFlagsProtReadWrite, is_own = device == device_of(self);
    if (!is_allowed && (is_own || flags != cudaMemAccessFlagsProtNone)) {
        return gh_call_misuse(call, cudaErrorInvalidValue,
                              "a pool's own device can always read and write it, and another both or neither");
    }
    uint64_t bit = UINT64_C(1) << index_of(device);
    self->shared_with = is_allowed ? self->shared_with | bit : self->shared_with & ~bit;
    if (is_allowed && !is_own) *out_owner = device_of(self);
    return NULL;
}

// Access is granted for a whole device, and so is never taken back: other pools may have been shared too.
GH_CUDA_CALL(cudaMemPoolSetAccess, (cudaMemPool_t handle, const struct cudaMemAccessDesc *list, size_t count),
             (handle, list, count)) {
    if (count) GH_REQUIRE_POINTER(list);
    for (size_t i = 0; i < count; i++) {
        gh_device *device, *owner = NULL;
        GH_RETURN_IF_FAILED(gh_call_device_at(call, &list[i].location, &device));
        GH_RETURN_IF_FAILED(note_access(call, handle, device, list[i].flags, &owner));
        if (owner) GH_RETURN_IF_FAILED(gh_call_set_reach(device, owner, GH_POOL_SHARED, true));
    }
    return NULL;
}

GH_CUDA_CALL(cudaMemPoolGetAccess,
             (enum cudaMemAccessFlags * out, cudaMemPool_t handle, struct cudaMemLocation *location),
             (out, handle, location)) {
    GH_REQUIRE_POINTER(out);
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device_at(call, location, &device));
    GH_HANDLES_LOCKED;
    pool *self;
    GH_RETURN_IF_FAILED(find_pool(call, handle, &self));
    bool is_allowed = device == device_of(self) || self->shared_with >> index_of(device) & 1;
    *out = is_allowed ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone;
    return NULL;
}
