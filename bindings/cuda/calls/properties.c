// What a device says of itself.
#include <cuda.h>
#include <stdio.h>

#include "bindings/cuda/calls/device.h"
#include "runtime/cuda/card.h"

gh_status gh_read_attribute(gh_device *device, int attribute, int *out) {
    if (gh_device_has_driver(device)) return gh_device_attribute(device, attribute, out);
    if (gh_card_attribute(gh_device_describe(device), gh_device_ordinal(device), attribute, out)) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "%d is not an attribute of a device", attribute);
}

GH_CUDA_QUERY(cudaDeviceGetAttribute, (int *value, enum cudaDeviceAttr attribute, int ordinal),
              (value, attribute, ordinal)) {
    GH_REQUIRE_POINTER(value);
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    return gh_read_attribute(device, (int)attribute, value);
}

// cudaDeviceProp differs between the versions, and the build has the header of only one. It starts with these members;
// each of the rest is an attribute, at its natural alignment.
typedef struct leading_properties {
    char name[256];
    uint8_t uuid[16], luid[8];
    unsigned luid_mask;
    size_t memory_bytes;
} leading_properties;

typedef struct property {
    uint8_t attribute, size, version; // 0 for both versions
} property;

enum { PROPERTY_BYTES_12 = 1032, PROPERTY_BYTES_13 = 1008 };

_Static_assert(sizeof(struct cudaDeviceProp) == (CUDART_VERSION < 13000 ? PROPERTY_BYTES_12 : PROPERTY_BYTES_13),
               "cudaDeviceProp has changed");

// clang-format off
#define INT(name) {CU_DEVICE_ATTRIBUTE_##name, sizeof(int), 0}
#define SIZE(name) {CU_DEVICE_ATTRIBUTE_##name, sizeof(size_t), 0}
#define ONLY(version, name) {CU_DEVICE_ATTRIBUTE_##name, sizeof(int), version}
#define MAX(name) INT(MAXIMUM_##name)
#define PLANE(name) MAX(name##_WIDTH), MAX(name##_HEIGHT)
#define LAYERS(name) MAX(name##_LAYERED_WIDTH), MAX(name##_LAYERED_LAYERS)

static const property properties[] = {
    SIZE(MAX_SHARED_MEMORY_PER_BLOCK), INT(MAX_REGISTERS_PER_BLOCK), INT(WARP_SIZE), SIZE(MAX_PITCH),
    INT(MAX_THREADS_PER_BLOCK), INT(MAX_BLOCK_DIM_X), INT(MAX_BLOCK_DIM_Y), INT(MAX_BLOCK_DIM_Z),
    INT(MAX_GRID_DIM_X), INT(MAX_GRID_DIM_Y), INT(MAX_GRID_DIM_Z), ONLY(12, CLOCK_RATE), SIZE(TOTAL_CONSTANT_MEMORY),
    INT(COMPUTE_CAPABILITY_MAJOR), INT(COMPUTE_CAPABILITY_MINOR), SIZE(TEXTURE_ALIGNMENT),
    SIZE(TEXTURE_PITCH_ALIGNMENT), ONLY(12, GPU_OVERLAP), INT(MULTIPROCESSOR_COUNT), ONLY(12, KERNEL_EXEC_TIMEOUT),
    INT(INTEGRATED), INT(CAN_MAP_HOST_MEMORY), ONLY(12, COMPUTE_MODE),

    MAX(TEXTURE1D_WIDTH), MAX(TEXTURE1D_MIPMAPPED_WIDTH), ONLY(12, MAXIMUM_TEXTURE1D_LINEAR_WIDTH), PLANE(TEXTURE2D),
    PLANE(TEXTURE2D_MIPMAPPED), PLANE(TEXTURE2D_LINEAR), MAX(TEXTURE2D_LINEAR_PITCH), PLANE(TEXTURE2D_GATHER),
    PLANE(TEXTURE3D), MAX(TEXTURE3D_DEPTH), MAX(TEXTURE3D_WIDTH_ALTERNATE), MAX(TEXTURE3D_HEIGHT_ALTERNATE),
    MAX(TEXTURE3D_DEPTH_ALTERNATE), MAX(TEXTURECUBEMAP_WIDTH), LAYERS(TEXTURE1D), PLANE(TEXTURE2D_LAYERED),
    MAX(TEXTURE2D_LAYERED_LAYERS), LAYERS(TEXTURECUBEMAP), MAX(SURFACE1D_WIDTH), PLANE(SURFACE2D), PLANE(SURFACE3D),
    MAX(SURFACE3D_DEPTH), LAYERS(SURFACE1D), PLANE(SURFACE2D_LAYERED), MAX(SURFACE2D_LAYERED_LAYERS),
    MAX(SURFACECUBEMAP_WIDTH), LAYERS(SURFACECUBEMAP), SIZE(SURFACE_ALIGNMENT),

    INT(CONCURRENT_KERNELS), INT(ECC_ENABLED), INT(PCI_BUS_ID), INT(PCI_DEVICE_ID), INT(PCI_DOMAIN_ID),
    INT(TCC_DRIVER), INT(ASYNC_ENGINE_COUNT), INT(UNIFIED_ADDRESSING), ONLY(12, MEMORY_CLOCK_RATE),
    INT(GLOBAL_MEMORY_BUS_WIDTH), INT(L2_CACHE_SIZE), INT(MAX_PERSISTING_L2_CACHE_SIZE),
    INT(MAX_THREADS_PER_MULTIPROCESSOR), INT(STREAM_PRIORITIES_SUPPORTED), INT(GLOBAL_L1_CACHE_SUPPORTED),
    INT(LOCAL_L1_CACHE_SUPPORTED), SIZE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR), INT(MAX_REGISTERS_PER_MULTIPROCESSOR),
    INT(MANAGED_MEMORY), INT(MULTI_GPU_BOARD), INT(MULTI_GPU_BOARD_GROUP_ID), INT(HOST_NATIVE_ATOMIC_SUPPORTED),
    ONLY(12, SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO), INT(PAGEABLE_MEMORY_ACCESS), INT(CONCURRENT_MANAGED_ACCESS),
    INT(COMPUTE_PREEMPTION_SUPPORTED), INT(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM), INT(COOPERATIVE_LAUNCH),
    ONLY(12, COOPERATIVE_MULTI_DEVICE_LAUNCH), SIZE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    INT(PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES), INT(DIRECT_MANAGED_MEM_ACCESS_FROM_HOST),
    INT(MAX_BLOCKS_PER_MULTIPROCESSOR), INT(MAX_ACCESS_POLICY_WINDOW_SIZE), SIZE(RESERVED_SHARED_MEMORY_PER_BLOCK),
    INT(HOST_REGISTER_SUPPORTED), INT(SPARSE_CUDA_ARRAY_SUPPORTED), INT(READ_ONLY_HOST_REGISTER_SUPPORTED),
    INT(TIMELINE_SEMAPHORE_INTEROP_SUPPORTED), INT(MEMORY_POOLS_SUPPORTED), INT(GPU_DIRECT_RDMA_SUPPORTED),
    INT(GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS), INT(GPU_DIRECT_RDMA_WRITES_ORDERING),
    INT(MEMPOOL_SUPPORTED_HANDLE_TYPES), INT(DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED), INT(IPC_EVENT_SUPPORTED),
    INT(CLUSTER_LAUNCH), INT(UNIFIED_FUNCTION_POINTERS), ONLY(13, NUMA_CONFIG), ONLY(13, NUMA_ID),
    ONLY(13, MPS_ENABLED), ONLY(13, HOST_NUMA_ID), ONLY(13, GPU_PCI_DEVICE_ID), ONLY(13, GPU_PCI_SUBSYSTEM_ID),
    ONLY(13, HOST_NUMA_MULTINODE_IPC_SUPPORTED),
};
// clang-format on

static leading_properties leading_properties_of(const gh_device *device) {
    const gh_device_info *info = gh_device_describe(device);
    leading_properties out = {.memory_bytes = info->memory_bytes};
    memcpy(out.name, info->name, sizeof out.name);
    memcpy(out.uuid, info->uuid, sizeof out.uuid);
    // Programs tell devices apart by it.
    if (!gh_device_has_driver(device)) out.uuid[sizeof out.uuid - 1] = (uint8_t)(gh_device_ordinal(device) + 1);
    return out;
}

static gh_status get_properties(gh_call *call, int version, void *prop, int ordinal) {
    GH_REQUIRE_POINTER(prop);
    gh_device *device;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    memset(prop, 0, version == 12 ? PROPERTY_BYTES_12 : PROPERTY_BYTES_13);
    leading_properties leading = leading_properties_of(device);
    memcpy(prop, &leading, sizeof leading);
    size_t offset = sizeof leading;
    for (const property *each = properties; each < properties + GH_COUNT(properties); each++) {
        if (each->version && each->version != version) continue;
        int value = 0;
        gh_status status = gh_read_attribute(device, each->attribute, &value);
        // A driver need not know every attribute of both versions.
        if (status && status->kind != GH_INVALID_ARGUMENT) return status;
        gh_report_free(status);
        size_t wide = (unsigned)value;
        offset = gh_round_up(offset, each->size);
        memcpy((char *)prop + offset, each->size == sizeof value ? (void *)&value : &wide, each->size);
        offset += each->size;
    }
    return NULL;
}

GH_CUDA_QUERY_IN(12, cudaGetDeviceProperties_v2, (void *prop, int device), (prop, device)) {
    return get_properties(call, 12, prop, device);
}

GH_CUDA_QUERY_IN(13, cudaGetDeviceProperties, (void *prop, int device), (prop, device)) {
    return get_properties(call, 13, prop, device);
}

// Any device is an allowed answer, and the harness's flags have chosen one.
GH_CUDA_QUERY_IN(0, cudaChooseDevice, (int *device, const void *prop), (device, prop)) {
    GH_REQUIRE_POINTER(device);
    GH_REQUIRE_POINTER(prop);
    *device = gh_device_ordinal(gh_runtime_chosen_device(call->runtime));
    return NULL;
}

typedef struct bus_place {
    int domain, bus, device;
} bus_place;

static gh_status read_place(gh_device *device, bus_place *out) {
    GH_RETURN_IF_FAILED(gh_read_attribute(device, cudaDevAttrPciDomainId, &out->domain));
    GH_RETURN_IF_FAILED(gh_read_attribute(device, cudaDevAttrPciBusId, &out->bus));
    return gh_read_attribute(device, cudaDevAttrPciDeviceId, &out->device);
}

GH_CUDA_QUERY(cudaDeviceGetPCIBusId, (char *pciBusId, int len, int ordinal), (pciBusId, len, ordinal)) {
    GH_REQUIRE_POINTER(pciBusId);
    if (len <= 0) return gh_call_misuse(call, cudaErrorInvalidValue, "`len` is %d", len);
    gh_device *device;
    bus_place place;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    GH_RETURN_IF_FAILED(read_place(device, &place));
    (void)snprintf(pciBusId, (size_t)len, "%04X:%02X:%02X.0", place.domain, place.bus, place.device);
    return NULL;
}

// `[domain:]bus:device[.function]`, in hexadecimal.
static bool parse_place(const char *text, bus_place *out) {
    char *rest;
    *out = (bus_place){.device = (int)strtol(text, &rest, 16)};
    int fields = 1;
    for (; *rest == ':'; fields++) *out = (bus_place){out->bus, out->device, (int)strtol(rest + 1, &rest, 16)};
    return (fields == 2 || fields == 3) && (!*rest || *rest == '.');
}

GH_CUDA_QUERY(cudaDeviceGetByPCIBusId, (int *device, const char *pciBusId), (device, pciBusId)) {
    GH_REQUIRE_POINTER(device);
    GH_REQUIRE_POINTER(pciBusId);
    bus_place wanted, place;
    if (!parse_place(pciBusId, &wanted))
        return gh_call_misuse(call, cudaErrorInvalidValue, "`pciBusId` is not like 0000:01:00.0");
    for (int ordinal = 0; gh_runtime_device(call->runtime, ordinal); ordinal++) {
        GH_RETURN_IF_FAILED(read_place(gh_runtime_device(call->runtime, ordinal), &place));
        if (memcmp(&place, &wanted, sizeof place) != 0) continue;
        *device = ordinal;
        return NULL;
    }
    return gh_call_answer(call, cudaErrorInvalidDevice);
}

// It returns a struct, which the stub that refuses a call could not.
static struct cudaChannelFormatDesc describe_channel(int x, int y, int z, int w, enum cudaChannelFormatKind kind) {
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}
GH_CUDA_PLAIN(0, cudaCreateChannelDesc, describe_channel);
