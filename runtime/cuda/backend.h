// The backend for a GPU: each call of backend.h becomes a few calls of the CUDA Runtime. It holds no policy.
//
// A queue is a CUDA stream, a marker an event, and an image a library. Many of CUDA's calls that give something back
// wait for the whole device, which would serialise the user's streams and so hide their races. So memory goes to a pool
// and images are retired, and CUDA gets them back when the devices are idle, memory runs out, or the backend closes.
//
// Invariants:
// - The core makes one call at a time, from any thread. So there is no lock, and each call sets its device itself.
// - A device gets a context when it is first used, not when it is described.
// - The first fault is kept. From then on no work is submitted, and the calls that release something succeed.
// - After an interruption nothing waits for a kernel, since it may never end.
//
// In this folder's headers, a function without a comment implements the call of its name in backend.h.
#pragma once

#include <cuda_runtime_api.h>

#include "runtime/backend.h"
#include "runtime/base/assert.h"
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
    int home; // the device started first; calls that need any context use this one's, to avoid making another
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
