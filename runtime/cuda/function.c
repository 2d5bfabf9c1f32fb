// What the driver says of a kernel. Its cuKernel calls are made for a library's handles, unlike the Runtime's cudaFunc
// calls, which must first work out what they were given.
#include "runtime/cuda/function.h"

#include "runtime/cuda/errors.h"

// No call gives the number of parameters, so this asks for each in turn until the driver refuses an index.
static gh_status read_parameters(cuda_backend *cuda, gh_function *function) {
    if (!cuda->driver.cuKernelGetParamInfo) return cuda_driver_lacks("cuKernelGetParamInfo");
    for (;;) {
        size_t offset, size;
        CUresult error =
            cuda->driver.cuKernelGetParamInfo(function->kernel, function->parameters.count, &offset, &size);
        if (error == CUDA_ERROR_INVALID_VALUE) break;
        GH_RETURN_IF_FAILED(cuda_check(cuda, (cudaError_t)error, "cuKernelGetParamInfo"));
        GH_PUSH(&function->parameters, (gh_slot){(uint32_t)offset, (uint32_t)size});
    }
    function->arguments = (void **)gh_alloc(function->parameters.count, sizeof(void *));
    return NULL;
}

static gh_status read_attributes(cuda_backend *cuda, const cuda_device *device, gh_function *function) {
    const struct {
        CUfunction_attribute attribute;
        bool is_about_clusters;
        int *value;
    } wanted[] = {
        {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, false, &function->max_threads},
        {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, false, &function->static_shared_bytes},
        {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, false, &function->dynamic_shared_limit},
        {CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, true, &function->needs_cluster_size},
        {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, true, &function->required_cluster[0]},
        {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, true, &function->required_cluster[1]},
        {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, true, &function->required_cluster[2]},
    };
    for (size_t i = 0; i < GH_COUNT(wanted); i++) {
        if (wanted[i].is_about_clusters && !device->has_clusters) continue;
        GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuKernelGetAttribute, wanted[i].value, wanted[i].attribute,
                                        function->kernel, device->handle));
    }
    return NULL;
}

gh_status cuda_read_function(cuda_backend *cuda, int device, cudaKernel_t kernel, gh_function *out) {
    const char *name = NULL;
    CUfunction loaded;
    out->kernel = kernel;
    // This makes a lazy driver load the kernel, and so report what is wrong with it now.
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuKernelGetFunction, &loaded, kernel));
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuKernelGetName, &name, kernel));
    out->name = gh_copy_string(name);
    GH_RETURN_IF_FAILED(read_attributes(cuda, &cuda->devices[device], out));
    return read_parameters(cuda, out);
}

void cuda_free_function(gh_function *function) {
    free(function->name);
    free((void *)function->arguments);
    GH_VEC_FREE(&function->parameters);
}
