// The entry point that hands out the driver's calls, and those of them that are about devices.
#include "spec/standin/cudart/internal.h"

enum { DEVICE_HANDLE_BASE = 100 };

static CUresult device_get(CUdevice *device, int ordinal) {
    RETURN_IF_REFUSED(enter_driver("cuDeviceGet", cudaErrorUnknown));
    require_device(ordinal);
    *device = DEVICE_HANDLE_BASE + ordinal;
    return CUDA_SUCCESS;
}

int ordinal_of(CUdevice device) {
    REQUIRE(device >= DEVICE_HANDLE_BASE && device < DEVICE_HANDLE_BASE + DEVICES, "%d is not from cuDeviceGet",
            device);
    return device - DEVICE_HANDLE_BASE;
}

static CUresult device_get_attribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    RETURN_IF_REFUSED(enter_driver("cuDeviceGetAttribute", cudaErrorUnknown));
    require_device(ordinal_of(device));
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: *value = standin.settings.arch >= FIRST_ARCH_WITH_CLUSTERS; break;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        *value = standin.settings.machine != STANDIN_NO_MAPPING;
        break;
    default: broken("the stand-in lacks attribute %d", attribute);
    }
    return CUDA_SUCCESS;
}

static const entry_point device_entry_points[] = {
    ENTRY(cuDeviceGet, 2000, device_get),
    ENTRY(cuDeviceGetAttribute, 2000, device_get_attribute),
    {0},
};

static enum cudaDriverEntryPointQueryResult look_up(const char *symbol, unsigned version, void **out) {
    bool hides_mapping = standin.settings.machine == STANDIN_NO_ENTRY_POINTS;
    const entry_point *lists[] = {device_entry_points, kernel_entry_points, tensor_map_entry_points,
                                  hides_mapping ? NULL : mapping_entry_points};
    *out = NULL;
    for (size_t i = 0; i < GH_COUNT(lists); i++) {
        for (const entry_point *entry = lists[i]; entry && entry->name; entry++) {
            if (strcmp(symbol, entry->name) != 0) continue;
            if (version < entry->since) return cudaDriverEntryPointVersionNotSufficent;
            memcpy(out, &entry->function, sizeof *out);
            return cudaDriverEntryPointSuccess;
        }
    }
    return cudaDriverEntryPointSymbolNotFound;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr, unsigned cudaVersion,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
    RETURN_IF_ERROR(enter_driver(__func__, cudaErrorNotSupported));
    REQUIRE(flags <= cudaEnablePerThreadDefaultStream, "unknown flags %llu", flags);
    if (cudaVersion > (unsigned)driver_version()) return cudaErrorInvalidValue;
    enum cudaDriverEntryPointQueryResult result = look_up(symbol, cudaVersion, funcPtr);
    if (driverStatus) *driverStatus = result;
    return cudaSuccess;
}
