// The arithmetic is NVIDIA's, from the toolkit's occupancy calculator.
#include "bindings/cuda/calls/occupancy.h"

#include <cuda_occupancy.h>

#include "bindings/cuda/calls/device.h"

enum { WARP = 32 };

static gh_status describe_device(gh_device *device, cudaOccDeviceProp *out) {
    const gh_device_info *info = gh_device_describe(device);
    int threads, block_registers, registers, block_shared, shared, reserved;
    GH_RETURN_IF_FAILED(gh_read_attribute(device, cudaDevAttrMaxThreadsPerMultiProcessor, &threads));
    GH_RETURN_IF_FAILED(gh_read_attribute(device, cudaDevAttrMaxRegistersPerBlock, &block_registers));
    GH_RETURN_IF_FAILED(gh_read_attribute(device, cudaDevAttrMaxRegistersPerMultiprocessor, &registers));
    GH_RETURN_IF_FAILED(gh_read_attribute(device, cudaDevAttrMaxSharedMemoryPerBlock, &block_shared));
    GH_RETURN_IF_FAILED(gh_read_attribute(device, cudaDevAttrMaxSharedMemoryPerMultiprocessor, &shared));
    GH_RETURN_IF_FAILED(gh_read_attribute(device, cudaDevAttrReservedSharedMemoryPerBlock, &reserved));
    *out = (cudaOccDeviceProp){.computeMajor = info->major,
                               .computeMinor = info->minor,
                               .maxThreadsPerBlock = (int)info->max_threads,
                               .maxThreadsPerMultiprocessor = threads,
                               .regsPerBlock = block_registers,
                               .regsPerMultiprocessor = registers,
                               .warpSize = WARP,
                               .sharedMemPerBlock = (size_t)block_shared,
                               .sharedMemPerMultiprocessor = (size_t)shared,
                               .numSms = (int)info->multiprocessors,
                               .sharedMemPerBlockOptin = info->max_shared_bytes,
                               .reservedSharedMemPerBlock = (size_t)reserved};
    return NULL;
}

static gh_status calculate(gh_call *call, const cudaOccDeviceProp *device, const gh_loaded_kernel *kernel, int threads,
                           size_t shared_bytes, int *out) {
    *out = 0;
    if (threads > kernel->attributes.max_threads || shared_bytes > (size_t)kernel->dynamic_shared_limit) return NULL;
    cudaOccFuncAttributes function = {.maxThreadsPerBlock = kernel->attributes.max_threads,
                                      .numRegs = kernel->attributes.registers,
                                      .sharedSizeBytes = (size_t)kernel->attributes.static_shared_bytes,
                                      .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                      .maxDynamicSharedSizeBytes = (size_t)kernel->dynamic_shared_limit,
                                      .numBlockBarriers = 1};
    cudaOccDeviceState state = {.carveoutConfig = kernel->carveout};
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, device, &function, &state, threads, shared_bytes)) {
        return gh_call_unsupported(call, "the toolkit that built gpuharness cannot work out occupancy on sm_%d%d",
                                   device->computeMajor, device->computeMinor);
    }
    *out = result.activeBlocksPerMultiprocessor;
    return NULL;
}

gh_status gh_resident_blocks(gh_call *call, const gh_loaded_kernel *kernel, int threads, size_t shared_bytes,
                             int *out) {
    if (threads <= 0) return gh_call_misuse(call, cudaErrorInvalidValue, "a block cannot have %d threads", threads);
    cudaOccDeviceProp device;
    GH_RETURN_IF_FAILED(describe_device(call->device, &device));
    return calculate(call, &device, kernel, threads, shared_bytes, out);
}

gh_status gh_largest_block(gh_call *call, const gh_loaded_kernel *kernel, int *out) {
    *out = kernel->attributes.max_threads;
    if (gh_device_has_driver(call->device)) return NULL;
    cudaOccDeviceProp device;
    GH_RETURN_IF_FAILED(describe_device(call->device, &device));
    for (int blocks; *out > WARP; *out = (*out - 1) / WARP * WARP) {
        GH_RETURN_IF_FAILED(calculate(call, &device, kernel, *out, 0, &blocks));
        if (blocks) break;
    }
    return NULL;
}

void gh_required_cluster(const gh_loaded_kernel *kernel, int out[3]) {
    const int *compiled = kernel->attributes.required_cluster;
    for (int axis = 0; axis < 3; axis++) out[axis] = compiled[0] ? compiled[axis] : kernel->cluster[axis];
}

static gh_status count_blocks(gh_call *call, int *numBlocks, const void *function, int threads, size_t shared_bytes) {
    GH_REQUIRE_POINTER(numBlocks);
    gh_loaded_kernel *kernel = NULL;
    GH_RETURN_IF_FAILED(gh_call_kernel(call, function, &kernel));
    return gh_resident_blocks(call, kernel, threads, shared_bytes, numBlocks);
}

GH_CUDA_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
             (int *blocks, const void *function, int threads, size_t shared_bytes),
             (blocks, function, threads, shared_bytes)) {
    return count_blocks(call, blocks, function, threads, shared_bytes);
}

GH_CUDA_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
             (int *blocks, const void *function, int threads, size_t shared_bytes, unsigned flags),
             (blocks, function, threads, shared_bytes, flags)) {
    if (flags > cudaOccupancyDisableCachingOverride)
        return gh_call_misuse(call, cudaErrorInvalidValue, "unknown flags %#x", flags);
    return count_blocks(call, blocks, function, threads, shared_bytes);
}

GH_CUDA_CALL(cudaOccupancyAvailableDynamicSMemPerBlock,
             (size_t * dynamicSmemSize, const void *function, int blocks, int threads),
             (dynamicSmemSize, function, blocks, threads)) {
    GH_REQUIRE_POINTER(dynamicSmemSize);
    gh_loaded_kernel *kernel = NULL;
    int fitting;
    GH_RETURN_IF_FAILED(gh_call_kernel(call, function, &kernel));
    GH_RETURN_IF_FAILED(gh_resident_blocks(call, kernel, threads, 0, &fitting));
    if (blocks <= 0 || blocks > fitting) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "a multiprocessor holds from 1 to %d such blocks, not %d",
                              fitting, blocks);
    }
    size_t fits = 0, too_much = (size_t)kernel->dynamic_shared_limit + 1;
    while (too_much - fits > 1) {
        size_t middle = (fits + too_much) / 2;
        GH_RETURN_IF_FAILED(gh_resident_blocks(call, kernel, threads, middle, &fitting));
        *(fitting >= blocks ? &fits : &too_much) = middle;
    }
    *dynamicSmemSize = fits;
    return NULL;
}

// `out_required` gets the blocks of the cluster that the kernel must have, or 0.
static gh_status read_config(gh_call *call, const void *function, const cudaLaunchConfig_t *launchConfig,
                             gh_loaded_kernel **out_kernel, int *out_resident, int64_t *out_required) {
    GH_REQUIRE_POINTER(launchConfig);
    GH_RETURN_IF_FAILED(gh_call_kernel(call, function, out_kernel));
    if (gh_device_describe(call->device)->major < 9)
        return gh_call_misuse(call, cudaErrorInvalidClusterSize, "clusters need sm_90 or later");
    int cluster[3];
    gh_required_cluster(*out_kernel, cluster);
    *out_required = (int64_t)cluster[0] * GH_MIN((int64_t)cluster[1] * cluster[2], INT32_MAX);
    dim3 block = launchConfig->blockDim;
    uint64_t threads = GH_MIN((uint64_t)block.x * block.y, INT32_MAX) * block.z;
    return gh_resident_blocks(call, *out_kernel, (int)GH_MIN(threads, INT32_MAX), launchConfig->dynamicSmemBytes,
                              out_resident);
}

static int largest_cluster(const gh_loaded_kernel *kernel) {
    int most = kernel->allows_large_clusters ? GH_MAX_CLUSTER_BLOCKS : GH_PORTABLE_CLUSTER_BLOCKS;
    return kernel->attributes.max_cluster_blocks ? GH_MIN(most, kernel->attributes.max_cluster_blocks) : most;
}

GH_CUDA_CALL(cudaOccupancyMaxPotentialClusterSize,
             (int *clusterSize, const void *function, const cudaLaunchConfig_t *config),
             (clusterSize, function, config)) {
    GH_REQUIRE_POINTER(clusterSize);
    gh_loaded_kernel *kernel = NULL;
    int resident = 0;
    int64_t required = 0;
    GH_RETURN_IF_FAILED(read_config(call, function, config, &kernel, &resident, &required));
    *clusterSize = !resident ? 0 : required ? (int)required : largest_cluster(kernel);
    return NULL;
}

// An upper bound: a GPU also keeps each cluster within one group of multiprocessors.
GH_CUDA_CALL(cudaOccupancyMaxActiveClusters, (int *numClusters, const void *function, const cudaLaunchConfig_t *config),
             (numClusters, function, config)) {
    GH_REQUIRE_POINTER(numClusters);
    gh_loaded_kernel *kernel = NULL;
    int resident = 0;
    int64_t required = 0;
    GH_RETURN_IF_FAILED(read_config(call, function, config, &kernel, &resident, &required));
    uint64_t size = (uint64_t)required;
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const cudaLaunchAttributeValue *value = &config->attrs[i].val;
        if (config->attrs[i].id == cudaLaunchAttributeClusterDimension)
            size = (uint64_t)value->clusterDim.x * value->clusterDim.y * value->clusterDim.z;
    }
    if (!size || size > (uint64_t)largest_cluster(kernel) || (required && size != (uint64_t)required))
        return gh_call_answer(call, cudaErrorInvalidClusterSize);
    *numClusters = resident * (int)gh_device_describe(call->device)->multiprocessors / (int)size;
    return NULL;
}
