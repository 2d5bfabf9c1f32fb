#include "runtime/cuda/launch.h"

#include "runtime/cuda/device.h"
#include "runtime/cuda/errors.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/pages.h"

enum { LARGEST_PORTABLE_CLUSTER = 8, MOST_ATTRIBUTES = 3 };

static uint64_t cluster_blocks(const gh_launch *launch) {
    return (uint64_t)launch->cluster[0] * launch->cluster[1] * launch->cluster[2];
}

// A kernel with __cluster_dims__ has its clusters without the launch asking for any.
static uint64_t required_cluster_blocks(const gh_function *function) {
    const int *sizes = function->required_cluster;
    return (uint64_t)sizes[0] * (uint64_t)sizes[1] * (uint64_t)sizes[2];
}

// Static shared memory counts against the default 48 KiB too, so the kernel's own limit decides.
static gh_status opt_in(cuda_backend *cuda, int device, const gh_launch *launch) {
    gh_function *function = launch->function;
    int shared_bytes = (int)launch->shared_bytes;
    if (shared_bytes > function->dynamic_shared_limit) {
        GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaKernelSetAttributeForDevice, function->kernel,
                                      cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes, device));
        function->dynamic_shared_limit = shared_bytes;
    }
    uint64_t cluster = GH_MAX(cluster_blocks(launch), required_cluster_blocks(function));
    if (cluster > LARGEST_PORTABLE_CLUSTER && !function->allows_large_clusters) {
        GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaKernelSetAttributeForDevice, function->kernel,
                                      cudaFuncAttributeNonPortableClusterSizeAllowed, 1, device));
        function->allows_large_clusters = true;
    }
    return NULL;
}

// A cluster of one block is the default, and a GPU without clusters may refuse to be told so.
static bool needs_cluster(const gh_launch *launch) {
    return cluster_blocks(launch) > (launch->function->needs_cluster_size ? 0 : 1);
}

static unsigned list_attributes(const gh_launch *launch, cudaLaunchAttribute out[MOST_ATTRIBUTES]) {
    unsigned count = 0;
    if (launch->cooperative)
        out[count++] = (cudaLaunchAttribute){.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
    if (launch->programmatic) {
        out[count++] = (cudaLaunchAttribute){.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                             .val.programmaticStreamSerializationAllowed = 1};
    }
    if (needs_cluster(launch)) {
        out[count++] = (cudaLaunchAttribute){
            .id = cudaLaunchAttributeClusterDimension,
            .val.clusterDim = {launch->cluster[0], launch->cluster[1], launch->cluster[2]},
        };
    }
    return count;
}

static gh_status submit(cuda_backend *cuda, const gh_queue *queue, const gh_launch *launch) {
    GH_RETURN_IF_FAILED(cuda_use(cuda, queue->device));
    GH_RETURN_IF_FAILED(cuda_unmap_retired(cuda));
    GH_RETURN_IF_FAILED(opt_in(cuda, queue->device, launch));
    GH_ASSERT(!cuda->fault && cuda->devices[queue->device].started);
    gh_function *function = launch->function;
    for (size_t i = 0; i < function->parameters.count; i++) {
        function->arguments[i] = (void *)(launch->arguments + function->parameters.items[i].offset);
    }
    cudaLaunchAttribute attributes[MOST_ATTRIBUTES];
    unsigned attribute_count = list_attributes(launch, attributes);
    const cudaLaunchConfig_t config = {
        .gridDim = {launch->grid[0], launch->grid[1], launch->grid[2]},
        .blockDim = {launch->block[0], launch->block[1], launch->block[2]},
        .dynamicSmemBytes = launch->shared_bytes,
        .stream = queue->stream,
        .attrs = attribute_count ? attributes : NULL,
        .numAttrs = attribute_count,
    };
    return CUDA_CALL(cuda, cudaLaunchKernelExC, &config, function->kernel, function->arguments);
}

gh_status cuda_launch(gh_backend *backend, gh_queue *queue, const gh_launch *launch) {
    cuda_backend *cuda = cuda_of(backend);
    gh_status status = submit(cuda, queue, launch);
    // A kernel with a large stack makes the driver allocate at its launch.
    if (status && status->kind == GH_OUT_OF_MEMORY) {
        gh_report_free(status);
        GH_RETURN_IF_FAILED(cuda_trim(cuda));
        status = submit(cuda, queue, launch);
    }
    if (status && status->kind == GH_INVALID_ARGUMENT) status->kind = GH_INVALID_LAUNCH;
    return status;
}
