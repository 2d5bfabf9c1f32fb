// Choosing a device, its settings, and resetting it.
#include "bindings/cuda/calls/device.h"

#include <pthread.h>

#include "bindings/cuda/calls/memory.h"
#include "bindings/cuda/calls/registration.h"
#include "bindings/cuda/calls/streams.h"
#include "runtime/cuda/card.h"

enum { LIMIT_COUNT = cudaLimitPersistingL2CacheSize + 1 };

// All zeros is a fresh device.
typedef struct settings {
    unsigned flags;
    enum cudaFuncCache cache;
    bool has_limit[LIMIT_COUNT], is_limit_fixed[LIMIT_COUNT];
    size_t limits[LIMIT_COUNT];
} settings;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GH_VEC(settings) devices;

static settings *lock_settings(const gh_device *device) {
    pthread_mutex_lock(&lock);
    size_t ordinal = (size_t)gh_device_ordinal(device);
    while (devices.count <= ordinal) GH_PUSH(&devices, (settings){0});
    return &devices.items[ordinal];
}

static void unlock_settings(GH_UNUSED settings **held) { pthread_mutex_unlock(&lock); }

// Declares `name`, which is the caller's alone until the end of the scope.
#define SETTINGS(name, device) __attribute__((cleanup(unlock_settings))) settings *name = lock_settings(device)

GH_CUDA_QUERY(cudaGetDeviceCount, (int *count), (count)) {
    GH_REQUIRE_POINTER(count);
    *count = gh_runtime_backend(call->runtime)->device_count;
    return NULL;
}

GH_CUDA_QUERY(cudaGetDevice, (int *device), (device)) {
    GH_REQUIRE_POINTER(device);
    *device = gh_device_ordinal(call->device);
    return NULL;
}

GH_CUDA_QUERY(cudaSetDevice, (int ordinal), (ordinal)) {
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    gh_set_current_device(device);
    return NULL;
}

GH_CUDA_QUERY(cudaSetValidDevices, (int *device_arr, int len), (device_arr, len)) {
    if (len < 0 || len > gh_runtime_backend(call->runtime)->device_count)
        return gh_call_misuse(call, cudaErrorInvalidValue, "there are not %d devices", len);
    if (len) GH_REQUIRE_POINTER(device_arr);
    gh_device *device = NULL;
    for (int i = len - 1; i >= 0; i--) GH_RETURN_IF_FAILED(gh_call_device(call, device_arr[i], &device));
    gh_set_current_device(device);
    return NULL;
}

static gh_status set_flags(gh_call *call, gh_device *device, unsigned flags) {
    unsigned schedule = flags & cudaDeviceScheduleMask;
    if ((flags & ~(unsigned)cudaDeviceMask) || (schedule & (schedule - 1)))
        return gh_call_misuse(call, cudaErrorInvalidValue, "%#x is not a valid set of flags", flags);
    SETTINGS(self, device);
    self->flags = flags;
    return NULL;
}

GH_CUDA_CALL(cudaSetDeviceFlags, (unsigned flags), (flags)) { return set_flags(call, call->device, flags); }

GH_CUDA_QUERY(cudaGetDeviceFlags, (unsigned *flags), (flags)) {
    GH_REQUIRE_POINTER(flags);
    SETTINGS(self, call->device);
    *flags = self->flags | cudaDeviceMapHost;
    return NULL;
}

GH_CUDA_CALL(cudaInitDevice, (int ordinal, unsigned device_flags, unsigned flags), (ordinal, device_flags, flags)) {
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    return flags & cudaInitDeviceFlagsAreValid ? set_flags(call, device, device_flags) : NULL;
}

// A program may try a limit to learn whether the device has it.
static gh_status refuse_limit(gh_call *call, enum cudaLimit limit) {
    if ((unsigned)limit < LIMIT_COUNT) return gh_call_answer(call, cudaErrorUnsupportedLimit);
    return gh_call_misuse(call, cudaErrorInvalidValue, "%d is not a limit", (int)limit);
}

static gh_status get_limit(gh_call *call, size_t *pValue, enum cudaLimit limit) {
    GH_REQUIRE_POINTER(pValue);
    if (!gh_card_limit(gh_device_describe(call->device), (int)limit, pValue)) return refuse_limit(call, limit);
    SETTINGS(self, call->device);
    if (self->has_limit[limit]) *pValue = self->limits[limit];
    return NULL;
}

static gh_status set_limit(gh_call *call, enum cudaLimit limit, size_t value) {
    if (!gh_card_limit(gh_device_describe(call->device), (int)limit, &(size_t){0})) return refuse_limit(call, limit);
    SETTINGS(self, call->device);
    if (self->is_limit_fixed[limit]) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "this limit must be set before any kernel that calls %s",
                              limit == cudaLimitPrintfFifoSize ? "printf" : "malloc or free");
    }
    if (gh_device_has_driver(call->device)) GH_RETURN_IF_FAILED(gh_device_set_limit(call->device, (int)limit, value));
    if (limit == cudaLimitMallocHeapSize) gh_device_reset_heap(call->device, value);
    self->has_limit[limit] = true;
    self->limits[limit] = value;
    return NULL;
}

void gh_note_launch(gh_device *device, const gh_kernel_attributes *kernel) {
    if (!kernel->prints && !kernel->allocates) return;
    SETTINGS(self, device);
    self->is_limit_fixed[cudaLimitPrintfFifoSize] |= kernel->prints;
    self->is_limit_fixed[cudaLimitMallocHeapSize] |= kernel->allocates;
}

GH_CUDA_CALL(cudaDeviceGetLimit, (size_t * value, enum cudaLimit limit), (value, limit)) {
    return get_limit(call, value, limit);
}

GH_CUDA_CALL_IN(12, cudaThreadGetLimit, (size_t * value, enum cudaLimit limit), (value, limit)) {
    return get_limit(call, value, limit);
}

GH_CUDA_CALL(cudaDeviceSetLimit, (enum cudaLimit limit, size_t value), (limit, value)) {
    return set_limit(call, limit, value);
}

GH_CUDA_CALL_IN(12, cudaThreadSetLimit, (enum cudaLimit limit, size_t value), (limit, value)) {
    return set_limit(call, limit, value);
}

static gh_status get_cache(gh_call *call, enum cudaFuncCache *pCacheConfig) {
    GH_REQUIRE_POINTER(pCacheConfig);
    SETTINGS(self, call->device);
    *pCacheConfig = self->cache;
    return NULL;
}

static gh_status set_cache(gh_call *call, enum cudaFuncCache cache) {
    if ((unsigned)cache > cudaFuncCachePreferEqual)
        return gh_call_misuse(call, cudaErrorInvalidValue, "%d is not a cache configuration", (int)cache);
    SETTINGS(self, call->device);
    self->cache = cache;
    return NULL;
}

GH_CUDA_CALL(cudaDeviceGetCacheConfig, (enum cudaFuncCache * cache), (cache)) { return get_cache(call, cache); }

GH_CUDA_CALL_IN(12, cudaThreadGetCacheConfig, (enum cudaFuncCache * cache), (cache)) { return get_cache(call, cache); }

GH_CUDA_CALL(cudaDeviceSetCacheConfig, (enum cudaFuncCache cache), (cache)) { return set_cache(call, cache); }

GH_CUDA_CALL_IN(12, cudaThreadSetCacheConfig, (enum cudaFuncCache cache), (cache)) { return set_cache(call, cache); }

// The size of a bank has been fixed since sm_50.
GH_CUDA_CALL_IN(0, cudaDeviceGetSharedMemConfig, (enum cudaSharedMemConfig * pConfig), (pConfig)) {
    GH_REQUIRE_POINTER(pConfig);
    *pConfig = cudaSharedMemBankSizeFourByte;
    return NULL;
}

GH_CUDA_CALL_IN(0, cudaDeviceSetSharedMemConfig, (enum cudaSharedMemConfig config), (config)) {
    if ((unsigned)config <= cudaSharedMemBankSizeEightByte) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "%d is not a size of bank", (int)config);
}

// The wait lets queued work be checked. CUDA might drop it instead.
static gh_status reset(gh_call *call) {
    if (call->outer_caller)
        return gh_call_unsupported(call, "a library cannot reset the device that its scenario uses");
    GH_RETURN_IF_FAILED(gh_device_sync(call->device));
    GH_RETURN_IF_FAILED(gh_destroy_device_streams(call));
    GH_RETURN_IF_FAILED(gh_release_device_memory(call));
    GH_RETURN_IF_FAILED(gh_reset_modules(call));
    SETTINGS(self, call->device);
    *self = (settings){0};
    return NULL;
}

GH_CUDA_CALL_VOID(cudaDeviceReset) { return reset(call); }

GH_CUDA_CALL_VOID_IN(12, cudaThreadExit) { return reset(call); }

// No profiler is attached, so there is nothing to start.
GH_CUDA_CALL_VOID(cudaProfilerStart) { return NULL; }

GH_CUDA_CALL_VOID(cudaProfilerStop) { return NULL; }
