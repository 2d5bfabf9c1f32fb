// Choosing a device, and its settings.
#include "bindings/cuda/engine/call.h"

GH_CUDA_QUERY(cudaGetDeviceCount, (int *count), (count)) {
    GH_REQUIRE_POINTER(count);
    *count = gh_runtime_backend(call->runtime)->device_count;
    return NULL;
}
