// Guard pages, by the driver's virtual memory calls.
#include "runtime/cuda/pages.h"

#include "runtime/cuda/errors.h"
#include "runtime/cuda/queue.h"

enum { GUARD_GRANULES = 16 }; // a guard costs only addresses, so it is wide enough for a stray row or plane

static gh_status require_support(cuda_backend *cuda, int device) {
    int supported = 0;
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuDeviceGetAttribute, &supported,
                                    CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                                    cuda->devices[device].handle));
    if (supported && cuda->driver.cuMemCreate) return NULL;
    return gh_fail(GH_UNSUPPORTED, "guard pages need virtual memory management, which this GPU or its driver lacks; "
                                   "use guard = \"redzone\"");
}

static gh_status unmap(cuda_backend *cuda, cuda_range pages) {
    return DRIVER_CALL(cuda, cuMemUnmap, pages.address, pages.size);
}

// Reserves `size` bytes and their guards until the backend closes.
static gh_status reserve(cuda_backend *cuda, uint64_t size, uint64_t granule, uint64_t *out_address) {
    uint64_t guard = GUARD_GRANULES * granule, total = guard + size + guard;
    CUdeviceptr start = 0;
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuMemAddressReserve, &start, total, granule, 0, 0));
    GH_PUSH(&cuda->reservations, (cuda_range){start, total});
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
    if (status && mapped) gh_report_free(unmap(cuda, *pages));
    return status;
}

gh_status cuda_map_pages(cuda_backend *cuda, int device, uint64_t bytes, cuda_range *out) {
    GH_RETURN_IF_FAILED(require_support(cuda, device));
    const CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
    };
    size_t granule = 1;
    GH_RETURN_IF_FAILED(
        DRIVER_CALL(cuda, cuMemGetAllocationGranularity, &granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    out->size = gh_round_up(GH_MAX(bytes, 1), granule);
    CUmemGenericAllocationHandle handle = 0;
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuMemCreate, &handle, out->size, &properties, 0));
    return map(cuda, handle, properties.location, granule, out);
}

// What an interruption left running may never end, so unmapping is then put off until the next launch.
gh_status cuda_release_pages(cuda_backend *cuda, int device, cuda_range pages) {
    bool may_wait = true;
    gh_status status = gh_interrupted() ? cuda_is_idle(cuda, &may_wait) : NULL;
    if (!may_wait) {
        GH_PUSH(&cuda->retired_pages, pages);
        return status;
    }
    status = gh_first_failure(status, CUDA_CALL(cuda, cudaSetDevice, device));
    return gh_first_failure(status, unmap(cuda, pages));
}

gh_status cuda_unmap_retired(cuda_backend *cuda) {
    gh_status status = NULL;
    GH_EACH (pages, &cuda->retired_pages) status = gh_first_failure(status, unmap(cuda, *pages));
    GH_VEC_FREE(&cuda->retired_pages);
    return status;
}

gh_status cuda_close_paging(cuda_backend *cuda) {
    gh_status status = NULL;
    if (cuda->reservations.count && !cuda_is_abandoning(cuda)) {
        status = CUDA_CALL(cuda, cudaSetDevice, cuda->home);
        status = gh_first_failure(status, cuda_unmap_retired(cuda));
        GH_EACH (range, &cuda->reservations) {
            status = gh_first_failure(status, DRIVER_CALL(cuda, cuMemAddressFree, range->address, range->size));
        }
    }
    GH_VEC_FREE(&cuda->retired_pages);
    GH_VEC_FREE(&cuda->reservations);
    return status;
}
