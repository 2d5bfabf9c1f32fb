// What depends on the compute capability is from the table in NVIDIA's programming guide. Clocks, buses and caches are
// an A100's. A feature that is not listed reads as absent.
#include "runtime/cuda/card.h"

#include <cuda.h>

#define A(name) [CU_DEVICE_ATTRIBUTE_##name]

enum { LAST_ATTRIBUTE = 147 }; // in CUDA 13.0

static int threads_per_multiprocessor(int arch) {
    if (arch == 75) return 1024;
    return arch <= 80 || arch == 90 || arch == 100 || arch == 103 ? 2048 : 1536;
}

static int blocks_per_multiprocessor(int arch) {
    if (arch == 75 || (arch > 80 && arch < 89)) return 16;
    return threads_per_multiprocessor(arch) == 2048 ? 32 : 24;
}

bool gh_card_attribute(const gh_device_info *info, int ordinal, int attribute, int *out) {
    int arch = 10 * info->major + info->minor, reserved = arch >= 80 ? 1024 : 0;
    // clang-format off
    const int values[LAST_ATTRIBUTE + 1] = {
        A(COMPUTE_CAPABILITY_MAJOR) = info->major, A(COMPUTE_CAPABILITY_MINOR) = info->minor,
        A(MULTIPROCESSOR_COUNT) = (int)info->multiprocessors, A(WARP_SIZE) = 32,
        A(MAX_THREADS_PER_BLOCK) = (int)info->max_threads, A(MAX_BLOCK_DIM_X) = (int)info->max_block[0],
        A(MAX_BLOCK_DIM_Y) = (int)info->max_block[1], A(MAX_BLOCK_DIM_Z) = (int)info->max_block[2],
        A(MAX_GRID_DIM_X) = (int)info->max_grid[0], A(MAX_GRID_DIM_Y) = (int)info->max_grid[1],
        A(MAX_GRID_DIM_Z) = (int)info->max_grid[2],
        A(MAX_THREADS_PER_MULTIPROCESSOR) = threads_per_multiprocessor(arch),
        A(MAX_BLOCKS_PER_MULTIPROCESSOR) = blocks_per_multiprocessor(arch),
        A(MAX_REGISTERS_PER_BLOCK) = 64 << 10, A(MAX_REGISTERS_PER_MULTIPROCESSOR) = 64 << 10,
        A(MAX_SHARED_MEMORY_PER_BLOCK) = 48 << 10, A(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = (int)info->max_shared_bytes,
        A(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = (int)info->max_shared_bytes + reserved,
        A(RESERVED_SHARED_MEMORY_PER_BLOCK) = reserved, A(TOTAL_CONSTANT_MEMORY) = 64 << 10, A(MAX_PITCH) = INT32_MAX,

        A(CLOCK_RATE) = 1410000, A(MEMORY_CLOCK_RATE) = 1593000, A(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
        A(L2_CACHE_SIZE) = 40 << 20, A(MAX_PERSISTING_L2_CACHE_SIZE) = arch >= 80 ? 25 << 20 : 0,
        A(MAX_ACCESS_POLICY_WINDOW_SIZE) = arch >= 80 ? (128 << 20) - 4096 : 0,
        A(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO) = 2, A(ASYNC_ENGINE_COUNT) = 3, A(PCI_BUS_ID) = ordinal + 1,
        A(MULTI_GPU_BOARD_GROUP_ID) = ordinal, A(MEM_SYNC_DOMAIN_COUNT) = arch >= 90 ? 4 : 1,
        A(NUMA_ID) = -1, A(HOST_NUMA_ID) = -1,

        A(GPU_OVERLAP) = 1, A(CONCURRENT_KERNELS) = 1, A(CAN_MAP_HOST_MEMORY) = 1, A(UNIFIED_ADDRESSING) = 1,
        A(STREAM_PRIORITIES_SUPPORTED) = 1, A(GLOBAL_L1_CACHE_SUPPORTED) = 1, A(LOCAL_L1_CACHE_SUPPORTED) = 1,
        A(MANAGED_MEMORY) = 1, A(CONCURRENT_MANAGED_ACCESS) = 1, A(COMPUTE_PREEMPTION_SUPPORTED) = 1,
        A(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) = 1, A(HOST_REGISTER_SUPPORTED) = 1, A(COOPERATIVE_LAUNCH) = 1,
        A(MEMORY_POOLS_SUPPORTED) = 1, A(CLUSTER_LAUNCH) = arch >= 90, A(TENSOR_MAP_ACCESS_SUPPORTED) = arch >= 90,

        A(TEXTURE_ALIGNMENT) = 512, A(TEXTURE_PITCH_ALIGNMENT) = 32, A(SURFACE_ALIGNMENT) = 512,
        A(MAXIMUM_TEXTURE1D_WIDTH) = 131072, A(MAXIMUM_TEXTURE1D_LINEAR_WIDTH) = 1 << 28,
        A(MAXIMUM_TEXTURE2D_WIDTH) = 131072, A(MAXIMUM_TEXTURE2D_HEIGHT) = 65536, A(MAXIMUM_TEXTURE3D_WIDTH) = 16384,
        A(MAXIMUM_TEXTURE3D_HEIGHT) = 16384, A(MAXIMUM_TEXTURE3D_DEPTH) = 16384,
        A(MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE) = 8192, A(MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE) = 8192,
        A(MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE) = 32768, A(MAXIMUM_TEXTURE2D_LINEAR_WIDTH) = 131072,
        A(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) = 65000, A(MAXIMUM_TEXTURE2D_LINEAR_PITCH) = 2097120,
        A(MAXIMUM_TEXTURE2D_GATHER_WIDTH) = 32768, A(MAXIMUM_TEXTURE2D_GATHER_HEIGHT) = 32768,
        A(MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH) = 32768, A(MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH) = 32768,
        A(MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT) = 32768, A(MAXIMUM_SURFACE1D_WIDTH) = 32768,
        A(MAXIMUM_SURFACE2D_WIDTH) = 131072, A(MAXIMUM_SURFACE2D_HEIGHT) = 65536, A(MAXIMUM_SURFACE3D_WIDTH) = 16384,
        A(MAXIMUM_SURFACE3D_HEIGHT) = 16384, A(MAXIMUM_SURFACE3D_DEPTH) = 16384,
#define LAYERED(kind) \
        A(MAXIMUM_##kind##1D_LAYERED_WIDTH) = 32768, A(MAXIMUM_##kind##1D_LAYERED_LAYERS) = 2048, \
        A(MAXIMUM_##kind##2D_LAYERED_WIDTH) = 32768, A(MAXIMUM_##kind##2D_LAYERED_HEIGHT) = 32768, \
        A(MAXIMUM_##kind##2D_LAYERED_LAYERS) = 2048, A(MAXIMUM_##kind##CUBEMAP_WIDTH) = 32768, \
        A(MAXIMUM_##kind##CUBEMAP_LAYERED_WIDTH) = 32768, A(MAXIMUM_##kind##CUBEMAP_LAYERED_LAYERS) = 2046
        LAYERED(TEXTURE), LAYERED(SURFACE),
    };
    // clang-format on
    if (attribute < 1 || attribute > LAST_ATTRIBUTE) return false;
    *out = values[attribute];
    return true;
}

bool gh_card_limit(const gh_device_info *info, int limit, size_t *out) {
    static const size_t values[] = {
        [CU_LIMIT_STACK_SIZE] = 1024,
        [CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20,
        [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
        [CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2,
        [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
        [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
        [CU_LIMIT_PERSISTING_L2_CACHE_SIZE] = 0,
    };
    if ((size_t)limit >= GH_COUNT(values) || (limit == CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH && info->major >= 9))
        return false;
    *out = values[limit];
    return true;
}
