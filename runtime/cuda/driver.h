// The driver's own calls, for what the Runtime lacks. The Runtime hands them out, so nothing links to the driver.
#pragma once

#include <cudaTypedefs.h>

#include "runtime/base/report.h"

// Each call, with the version of CUDA that gave it the signature used here.
#define CUDA_DRIVER_CALLS(X) \
    X(cuDeviceGet, 2000) \
    X(cuDeviceGetAttribute, 2000) \
    X(cuKernelGetAttribute, 12000) \
    X(cuKernelGetFunction, 12000) \
    X(cuKernelGetName, 12030) \
    X(cuKernelGetParamInfo, 12040) \
    X(cuMemAddressFree, 10020) \
    X(cuMemAddressReserve, 10020) \
    X(cuMemCreate, 10020) \
    X(cuMemGetAllocationGranularity, 10020) \
    X(cuMemMap, 10020) \
    X(cuMemRelease, 10020) \
    X(cuMemSetAccess, 10020) \
    X(cuMemUnmap, 10020) \
    X(cuTensorMapEncodeIm2col, 12000) \
    X(cuTensorMapEncodeTiled, 12000) \
    X(cuTensorMapReplaceAddress, 12000)

// A call that the driver lacks is NULL.
typedef struct cuda_driver {
#define CUDA_DRIVER_MEMBER(name, version) PFN_##name##_v##version name;
    CUDA_DRIVER_CALLS(CUDA_DRIVER_MEMBER)
#undef CUDA_DRIVER_MEMBER
} cuda_driver;

struct cuda_backend;

GH_MUST_USE gh_status cuda_find_driver_calls(struct cuda_backend *cuda);
// A GH_UNSUPPORTED report that tells the user to update the driver.
GH_MUST_USE gh_status cuda_driver_lacks(const char *call);

// Like CUDA_CALL, once a device has been started. The driver numbers its errors as the Runtime does.
#define DRIVER_CALL(cuda, function, ...) \
    ((cuda)->driver.function ? cuda_check(cuda, (cudaError_t)(cuda)->driver.function(__VA_ARGS__), #function) \
                             : cuda_driver_lacks(#function))
