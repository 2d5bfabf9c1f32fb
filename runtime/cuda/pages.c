// Guard pages, by the driver's virtual memory calls. The Runtime hands those out, so nothing links to the driver.
#include <cudaTypedefs.h>

#include "runtime/cuda/internal.h"

enum {
    DRIVER_API_VERSION = 12000, // that of the types below; asking for one above the driver's own is an error
    GUARD_GRANULES = 16,        // a guard costs only addresses, so it is wide enough for a stray row or plane
};

typedef struct driver_calls {
    PFN_cuDeviceGet_v2000 cuDeviceGet;
    PFN_cuDeviceGetAttribute_v2000 cuDeviceGetAttribute;
    PFN_cuMemGetAllocationGranularity_v10020 cuMemGetAllocationGranularity;
    PFN_cuMemAddressReserve_v10020 cuMemAddressReserve;
    PFN_cuMemAddressFree_v10020 cuMemAddressFree;
    PFN_cuMemCreate_v10020 cuMemCreate;
    PFN_cuMemRelease_v10020 cuMemRelease;
    PFN_cuMemMap_v10020 cuMemMap;
    PFN_cuMemUnmap_v10020 cuMemUnmap;
    PFN_cuMemSetAccess_v10020 cuMemSetAccess;
} driver_calls;

struct cuda_paging {
    driver_calls driver;
    GH_VEC(cuda_range) reservations;
};

#define ENTRY_POINT(name) \
    { #name, offsetof(driver_calls, name) }

static const struct {
    const char *name;
    size_t offset;
} entry_points[] = {
    ENTRY_POINT(cuDeviceGet),
    ENTRY_POINT(cuDeviceGetAttribute),
    ENTRY_POINT(cuMemGetAllocationGranularity),
    ENTRY_POINT(cuMemAddressReserve),
    ENTRY_POINT(cuMemAddressFree),
    ENTRY_POINT(cuMemCreate),
    ENTRY_POINT(cuMemRelease),
    ENTRY_POINT(cuMemMap),
    ENTRY_POINT(cuMemUnmap),
    ENTRY_POINT(cuMemSetAccess),
};

// The driver numbers its errors as the Runtime does.
#define DRIVER_CALL(cuda, function, ...) \
    cuda_check(cuda, (cudaError_t)(cuda)->paging->driver.function(__VA_ARGS__), #function)

static gh_status no_guard_pages(const char *lacking) {
    return gh_fail(GH_UNSUPPORTED, "guard pages need %s, which this GPU or its driver lacks; use guard = \"redzone\"",
                   lacking);
}

static gh_status open_paging(cuda_backend *cuda) {
    driver_calls driver;
    for (size_t i = 0; i < GH_COUNT(entry_points); i++) {
        void *function = NULL;
        enum cudaDriverEntryPointQueryResult found;
        GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaGetDriverEntryPointByVersion, entry_points[i].name, &function,
                                      DRIVER_API_VERSION, cudaEnableLegacyStream, &found));
        if (!function || found != cudaDriverEntryPointSuccess) return no_guard_pages(entry_points[i].name);
        memcpy((char *)&driver + entry_points[i].offset, (const void *)&function, sizeof function);
    }
    cuda->paging = GH_NEW(struct cuda_paging);
    cuda->paging->driver = driver;
    return NULL;
}

static gh_status require_support(cuda_backend *cuda, int device) {
    if (!cuda->paging) GH_RETURN_IF_FAILED(open_paging(cuda));
    CUdevice handle;
    int supported;
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuDeviceGet, &handle, device));
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuDeviceGetAttribute, &supported,
                                    CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, handle));
    return supported ? NULL : no_guard_pages("virtual memory management");
}

// Reserves `size` bytes and their guards until the backend closes.
static gh_status reserve(cuda_backend *cuda, uint64_t size, uint64_t granule, uint64_t *out_address) {
    uint64_t guard = GUARD_GRANULES * granule, total = guard + size + guard;
    CUdeviceptr start;
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuMemAddressReserve, &start, total, granule, 0, 0));
    GH_PUSH(&cuda->paging->reservations, (cuda_range){start, total});
    *out_address = start + guard;
    return NULL;
}

// Takes the handle: a mapping keeps its memory alive by itself.
static gh_status map(cuda_backend *cuda, CUmemGenericAllocationHandle handle, CUmemLocation location, uint64_t granule,
                     cuda_range *pages) {
    const CUmemAccessDesc access = {.location = location, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    gh_status status = reserve(cuda, pages->size, granule, &pages->address);
    if (!status) status = DRIVER_CALL(cuda, cuMemMap, pages->address, pages->size, 0, handle, 0);
    bool mapped = !status;
    status = gh_first_failure(status, DRIVER_CALL(cuda, cuMemRelease, handle));
    if (!status) status = DRIVER_CALL(cuda, cuMemSetAccess, pages->address, pages->size, &access, 1);
    if (status && mapped) gh_report_free(cuda_unmap_pages(cuda, *pages));
    return status;
}

gh_status cuda_map_pages(cuda_backend *cuda, int device, uint64_t bytes, cuda_range *out) {
    GH_RETURN_IF_FAILED(require_support(cuda, device));
    const CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
    };
    size_t granule;
    GH_RETURN_IF_FAILED(
        DRIVER_CALL(cuda, cuMemGetAllocationGranularity, &granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    out->size = gh_round_up(GH_MAX(bytes, 1), granule);
    CUmemGenericAllocationHandle handle;
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuMemCreate, &handle, out->size, &properties, 0));
    return map(cuda, handle, properties.location, granule, out);
}

gh_status cuda_unmap_pages(cuda_backend *cuda, cuda_range pages) {
    return DRIVER_CALL(cuda, cuMemUnmap, pages.address, pages.size);
}

gh_status cuda_close_paging(cuda_backend *cuda) {
    if (!cuda->paging) return NULL;
    gh_status status = CUDA_CALL(cuda, cudaSetDevice, cuda->home);
    GH_EACH (range, &cuda->paging->reservations) {
        status = gh_first_failure(status, DRIVER_CALL(cuda, cuMemAddressFree, range->address, range->size));
    }
    GH_VEC_FREE(&cuda->paging->reservations);
    free(cuda->paging);
    cuda->paging = NULL;
    return status;
}
