// The Driver API's questions about a device, for a program that links libcuda beside the Runtime.
#include <cuda.h>

#include "bindings/cuda/engine/call.h"

// The two APIs number devices, attributes and errors alike, but the Runtime's last error is its own.
static CUresult get_attribute(int *value, int attribute, CUdevice device) {
    cudaError_t (*ask)(int *, int, int) = (cudaError_t(*)(int *, int, int))gh_cudart_find("cudaDeviceGetAttribute", 0);
    cudaError_t earlier = gh_last_error(false), code = ask(value, attribute, device);
    gh_set_last_error(earlier);
    if (!code && attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) *value = 0;
    return (CUresult)code;
}
GH_CUDA_PLAIN(0, cuDeviceGetAttribute, get_attribute);

static gh_status find_device(gh_call *call, CUdevice *device, int ordinal) {
    GH_REQUIRE_POINTER(device);
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &(gh_device *){NULL}));
    *device = ordinal;
    return NULL;
}

static CUresult get_device(CUdevice *device, int ordinal) {
    gh_call call = {.name = "cuDeviceGet", .ignores_fault = true};
    cudaError_t earlier = gh_last_error(false);
    gh_status status = gh_call_enter(&call);
    cudaError_t code = gh_call_leave(&call, status ? status : find_device(&call, device, ordinal));
    gh_set_last_error(earlier);
    return (CUresult)code;
}
GH_CUDA_PLAIN(0, cuDeviceGet, get_device);
