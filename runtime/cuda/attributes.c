#include "runtime/cuda/attributes.h"

#include "runtime/cuda/device.h"
#include "runtime/cuda/errors.h"

gh_status cuda_device_attribute(gh_backend *backend, int device, int attribute, int *out) {
    cuda_backend *cuda = cuda_of(backend);
    return CUDA_CALL(cuda, cudaDeviceGetAttribute, out, (enum cudaDeviceAttr)attribute, device);
}

gh_status cuda_function_attribute(gh_backend *backend, int device, gh_function *function, int attribute, int *out) {
    cuda_backend *cuda = cuda_of(backend);
    GH_RETURN_IF_FAILED(cuda_use(cuda, device));
    return DRIVER_CALL(cuda, cuKernelGetAttribute, out, (CUfunction_attribute)attribute, function->kernel,
                       cuda->devices[device].handle);
}

gh_status cuda_set_limit(gh_backend *backend, int device, int limit, size_t value) {
    cuda_backend *cuda = cuda_of(backend);
    GH_RETURN_IF_FAILED(cuda_use(cuda, device));
    return CUDA_CALL(cuda, cudaDeviceSetLimit, (enum cudaLimit)limit, value);
}
