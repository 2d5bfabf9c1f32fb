// What the files of the CUDA backend share. A function without a comment implements the call of its name in backend.h.
#pragma once

#include <cuda_runtime_api.h>

#include "runtime/backend.h"
#include "runtime/base/interrupt.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/pool.h"

typedef GH_VEC(cudaEvent_t) cuda_events;

typedef struct cuda_range {
    uint64_t address, size;
} cuda_range;

typedef struct cuda_device {
    bool started; // it has a context, and the next two are known
    CUdevice handle;
    int has_clusters;
    cuda_pool memory;
    cuda_events spare_events[2]; // indexed by whether they keep time
} cuda_device;

typedef struct cuda_backend {
    gh_backend base;
    cuda_driver driver;
    int driver_version; // 13000 for CUDA 13.0
    cuda_device *devices;
    int home; // the device started first; calls that need some context use its own, rather than make another
    gh_report *fault;
    cuda_pool pinned;
    GH_VEC(gh_queue *) queues;
    bool left_work_running;            // on a queue that has been destroyed
    GH_VEC(gh_image *) retired_images; // which CUDA has yet to unload
    GH_VEC(cuda_range) reservations;   // of addresses, for guard pages
    GH_VEC(cuda_range) retired_pages;  // which were released during an interruption, and are still mapped
} cuda_backend;

struct gh_queue {
    int device;
    cudaStream_t stream;
};

struct gh_function {
    char *name;
    cudaKernel_t kernel;
    int max_threads, static_shared_bytes, dynamic_shared_limit;
    int needs_cluster_size, required_cluster[3]; // from .explicitcluster and .reqnctapercluster; 0 without
    GH_VEC(gh_slot) parameters;
    void **arguments; // room for a launch's pointer to each parameter
    bool allows_large_clusters;
};

static inline cuda_backend *cuda_of(gh_backend *backend) { return (cuda_backend *)backend; }

// After an interruption, a kernel that was left running may never end, and nothing must wait for it.
static inline bool cuda_is_abandoning(const cuda_backend *cuda) { return cuda->left_work_running && gh_interrupted(); }

static inline void *cuda_pointer(uint64_t address) {
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): a device address, never followed here
}

// errors.c

// The status for what `call` returned. An error that is not known to leave the context intact loses the device.
GH_MUST_USE gh_status cuda_check(cuda_backend *cuda, cudaError_t error, const char *call);
#define CUDA_CALL(cuda, function, ...) cuda_check(cuda, function(__VA_ARGS__), #function)
// CUDA's own words for an error, as "text (name from call)".
GH_MUST_USE gh_report *cuda_error_report(gh_kind kind, cudaError_t error, const char *call);
void cuda_give_up(gh_backend *backend, const gh_report *fault);
// The outcome of releasing something: `status`, or success once the device is lost.
GH_MUST_USE gh_status cuda_released(cuda_backend *cuda, gh_status status);

// device.c

// Makes the device current on this thread, starting it if need be. Fails with the fault once there is one.
GH_MUST_USE gh_status cuda_use(cuda_backend *cuda, int device);
gh_status cuda_describe(gh_backend *backend, int device, gh_device_info *out);
// How many devices there are, or what the user can do about there being none.
GH_MUST_USE gh_status cuda_start_driver(int *out_device_count);

// memory.c

gh_status cuda_allocate(gh_backend *backend, int device, const gh_memory_request *request, gh_memory *out);
gh_status cuda_release(gh_backend *backend, int device, gh_memory memory);
gh_status cuda_allocate_host(gh_backend *backend, size_t bytes, void **out);
gh_status cuda_release_host(gh_backend *backend, void *memory, size_t bytes);
// Gives every pooled block and retired image back to CUDA, which may wait for the devices.
GH_MUST_USE gh_status cuda_trim(cuda_backend *cuda);
// Forgets the pooled blocks instead.
void cuda_abandon_pools(cuda_backend *cuda);

// pages.c. Mapping and unmapping may wait for the device.

// Maps at least `bytes` on the current device, with unmapped addresses on both sides.
GH_MUST_USE gh_status cuda_map_pages(cuda_backend *cuda, int device, uint64_t bytes, cuda_range *out);
// The addresses stay reserved, so that a stale pointer faults.
GH_MUST_USE gh_status cuda_release_pages(cuda_backend *cuda, int device, cuda_range pages);
GH_MUST_USE gh_status cuda_unmap_retired(cuda_backend *cuda);
GH_MUST_USE gh_status cuda_close_paging(cuda_backend *cuda);

// function.c

// `device` is current. `out` starts as zeros, and must be freed even after a failure.
GH_MUST_USE gh_status cuda_read_function(cuda_backend *cuda, int device, cudaKernel_t kernel, gh_function *out);
void cuda_free_function(gh_function *function);

// image.c

gh_status cuda_load(gh_backend *backend, int device, const gh_code *code, gh_image **out);
gh_status cuda_unload(gh_backend *backend, gh_image *image);
const char *cuda_kernel_name(gh_backend *backend, gh_image *image, size_t index);
gh_status cuda_find_function(gh_backend *backend, gh_image *image, const char *symbol, gh_function_info *out);
gh_status cuda_find_variable(gh_backend *backend, gh_image *image, const char *symbol, gh_identity *identity,
                             uint64_t *out_address);
// May wait for the devices.
GH_MUST_USE gh_status cuda_unload_retired(cuda_backend *cuda);
// Forgets the retired images instead.
void cuda_abandon_retired(cuda_backend *cuda);

// queue.c

gh_status cuda_create_queue(gh_backend *backend, int device, gh_queue **out);
gh_status cuda_destroy_queue(gh_backend *backend, gh_queue *queue);
gh_status cuda_poison(gh_backend *backend, gh_queue *queue, uint64_t address, uint64_t bytes);
gh_status cuda_copy(gh_backend *backend, gh_queue *queue, gh_endpoint to, gh_endpoint from, uint64_t bytes);
// Whether no queue has work left, so that a call which waits for the devices would return at once.
GH_MUST_USE gh_status cuda_is_idle(cuda_backend *cuda, bool *out_idle);

// launch.c

gh_status cuda_launch(gh_backend *backend, gh_queue *queue, const gh_launch *launch);

// marker.c

gh_status cuda_record(gh_backend *backend, gh_queue *queue, bool timed, gh_marker **out);
gh_status cuda_wait(gh_backend *backend, gh_queue *queue, gh_marker *marker);
gh_status cuda_poll(gh_backend *backend, gh_marker *marker, bool *out_reached);
gh_status cuda_elapsed(gh_backend *backend, gh_marker *start, gh_marker *end, double *out_milliseconds);
gh_status cuda_release_marker(gh_backend *backend, gh_marker *marker);
GH_MUST_USE gh_status cuda_destroy_spare_events(cuda_backend *cuda, int device);
