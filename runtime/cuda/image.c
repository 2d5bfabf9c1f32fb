// Loading code, and finding its kernels and variables.
#include <limits.h>

#include "runtime/cuda/internal.h"
#include "runtime/ptx/ptx.h"

enum { LOG_BYTES = 16 << 10, JIT_OPTIONS = 2 };

struct gh_image {
    int device;
    cudaLibrary_t library; // NULL if loading failed
    gh_function *functions;
    size_t function_count;
    // A driver that compiles lazily may use these after the load has returned.
    enum cudaJitOption options[JIT_OPTIONS];
    void *values[JIT_OPTIONS];
    char log[LOG_BYTES];
};

static gh_image *create_image(int device) {
    gh_image *image = GH_NEW(gh_image);
    image->device = device;
    image->options[0] = cudaJitErrorLogBuffer;
    image->values[0] = image->log;
    image->options[1] = cudaJitErrorLogBufferSizeBytes;
    image->values[1] = cuda_pointer(LOG_BYTES - 1);
    return image;
}

static void free_image(gh_image *image) {
    for (size_t i = 0; i < image->function_count; i++) {
        free(image->functions[i].name);
        free((void *)image->functions[i].arguments);
        GH_VEC_FREE(&image->functions[i].parameters);
    }
    free(image->functions);
    free(image);
}

static gh_status destroy_image(cuda_backend *cuda, gh_image *image) {
    gh_status status = NULL;
    if (image->library) {
        status = CUDA_CALL(cuda, cudaSetDevice, image->device);
        status = gh_first_failure(status, CUDA_CALL(cuda, cudaLibraryUnload, image->library));
    }
    free_image(image);
    return status;
}

// No call gives their number: the first index that is refused is past the last.
static gh_status read_parameters(cuda_backend *cuda, gh_function *function) {
    for (;;) {
        size_t offset, size;
        cudaError_t error = cudaFuncGetParamInfo(function->kernel, function->parameters.count, &offset, &size);
        if (error == cudaErrorInvalidValue) break;
        GH_RETURN_IF_FAILED(cuda_check(cuda, error, "cudaFuncGetParamInfo"));
        GH_PUSH(&function->parameters, (gh_slot){(uint32_t)offset, (uint32_t)size});
    }
    function->arguments = (void **)gh_alloc(function->parameters.count, sizeof(void *));
    return NULL;
}

// Asking for the attributes also makes a lazy driver load the kernel, and so report what is wrong with it now.
static gh_status read_function(cuda_backend *cuda, cudaKernel_t kernel, gh_function *out) {
    const char *name;
    out->kernel = kernel;
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaFuncGetAttributes, &out->attributes, kernel));
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaFuncGetName, &name, kernel));
    out->name = gh_copy_string(name);
    return read_parameters(cuda, out);
}

static gh_status read_functions(cuda_backend *cuda, gh_image *image) {
    unsigned count;
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaLibraryGetKernelCount, &count, image->library));
    if (count == 0) return NULL;
    image->functions = gh_alloc(count, sizeof(gh_function));
    image->function_count = count;
    cudaKernel_t *kernels = (cudaKernel_t *)gh_alloc(count, sizeof(cudaKernel_t));
    gh_status status = CUDA_CALL(cuda, cudaLibraryEnumerateKernels, kernels, count, image->library);
    for (size_t i = 0; !status && i < count; i++) status = read_function(cuda, kernels[i], &image->functions[i]);
    free((void *)kernels);
    return status;
}

// A probe that was refused for another reason would make launches pass too few arguments, which the driver reads past.
static gh_status check_parameter_counts(const gh_image *image, const ptx_module *tree) {
    for (size_t i = 0; tree && i < image->function_count; i++) {
        const gh_function *function = &image->functions[i];
        const ptx_function *source = ptx_find_function(tree, function->name);
        if (!source || source->parameter_count <= function->parameters.count) continue;
        gh_report *report = cuda_error_report(GH_UNSUPPORTED, cudaErrorInvalidValue, "cudaFuncGetParamInfo");
        return gh_report_prefix(report, "the driver describes only %zu of the %zu parameters of %s: ",
                                function->parameters.count, source->parameter_count, function->name);
    }
    return NULL;
}

static gh_status fill_image(cuda_backend *cuda, gh_image *image, const void *code) {
    cudaLibrary_t library;
    GH_RETURN_IF_FAILED(cuda_use(cuda, image->device));
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaLibraryLoadData, &library, code, image->options, image->values, JIT_OPTIONS,
                                  NULL, NULL, 0));
    image->library = library;
    return read_functions(cuda, image);
}

static void append_log(gh_report *report, const char *log) {
    size_t length = strlen(log);
    while (length > 0 && log[length - 1] == '\n') length--;
    if (length > 0) gh_report_append(report, "\n%.*s", (int)length, log);
}

static gh_status load_form(cuda_backend *cuda, int device, const void *code, const ptx_module *tree, gh_image **out) {
    gh_image *image = create_image(device);
    gh_status status = fill_image(cuda, image, code);
    if (!status) status = check_parameter_counts(image, tree);
    if (status) {
        append_log(status, image->log);
        return gh_first_failure(status, destroy_image(cuda, image));
    }
    *out = image;
    return NULL;
}

// The driver refuses a byte outside ASCII even in a comment, and PTX has no other place for one that matters.
static gh_status load_ptx(cuda_backend *cuda, int device, const gh_code *code, gh_image **out) {
    char *text = gh_copy_string(code->ptx);
    for (char *at = text; *at; at++) {
        if ((unsigned char)*at > SCHAR_MAX) *at = ' ';
    }
    gh_status status = load_form(cuda, device, text, code->tree, out);
    free(text);
    return status;
}

static gh_status load_best_form(cuda_backend *cuda, int device, const gh_code *code, gh_image **out) {
    if (code->binary) {
        gh_status status = load_form(cuda, device, code->binary, code->tree, out);
        bool unsuitable = status && (status->kind == GH_UNSUPPORTED || status->kind == GH_BAD_FORMAT);
        if (!unsuitable || !code->ptx) return status;
        gh_report_free(status);
    }
    return load_ptx(cuda, device, code, out);
}

static gh_status name_the_load(gh_backend *backend, int device, const gh_code *code, gh_status failure) {
    gh_device_info info;
    gh_status undescribed = cuda_describe(backend, device, &info);
    if (undescribed) return gh_report_prefix(gh_first_failure(failure, undescribed), "cannot load %s: ", code->name);
    return gh_report_prefix(failure, "cannot load %s on %s (sm_%d%d): ", code->name, info.name, info.major, info.minor);
}

gh_status cuda_load(gh_backend *backend, int device, const gh_code *code, gh_image **out) {
    cuda_backend *cuda = cuda_of(backend);
    gh_status status = load_best_form(cuda, device, code, out);
    if (status && status->kind == GH_OUT_OF_MEMORY) {
        gh_report_free(status);
        GH_RETURN_IF_FAILED(cuda_trim(cuda));
        status = load_best_form(cuda, device, code, out);
    }
    // A fault that surfaces here is an earlier kernel's, and no fault of this code.
    return status && !cuda->fault ? name_the_load(backend, device, code, status) : status;
}

gh_status cuda_unload_retired(cuda_backend *cuda) {
    gh_status status = NULL;
    GH_EACH (image, &cuda->retired_images) status = gh_first_failure(status, destroy_image(cuda, *image));
    GH_VEC_FREE(&cuda->retired_images);
    return status;
}

void cuda_abandon_retired(cuda_backend *cuda) {
    GH_EACH (image, &cuda->retired_images) free_image(*image);
    GH_VEC_FREE(&cuda->retired_images);
}

// Unloading may wait for unrelated work, so it is put off until there is none.
gh_status cuda_unload(gh_backend *backend, gh_image *image) {
    cuda_backend *cuda = cuda_of(backend);
    GH_PUSH(&cuda->retired_images, image);
    bool idle;
    gh_status status = cuda_is_idle(cuda, &idle);
    if (!status && idle) status = cuda_unload_retired(cuda);
    return cuda_released(cuda, status);
}

const char *cuda_kernel_name(__attribute__((unused)) gh_backend *backend, gh_image *image, size_t index) {
    return index < image->function_count ? image->functions[index].name : NULL;
}

gh_status cuda_find_function(__attribute__((unused)) gh_backend *backend, gh_image *image, const char *symbol,
                             gh_function_info *out) {
    for (size_t i = 0; i < image->function_count; i++) {
        gh_function *function = &image->functions[i];
        if (strcmp(function->name, symbol) != 0) continue;
        *out = (gh_function_info){
            .function = function,
            .parameters = function->parameters.items,
            .parameter_count = function->parameters.count,
            .max_threads = (uint32_t)function->attributes.maxThreadsPerBlock,
            .static_shared_bytes = (uint32_t)function->attributes.sharedSizeBytes,
        };
        return NULL;
    }
    return gh_fail(GH_NOT_FOUND, "no kernel has the symbol %s", symbol);
}

gh_status cuda_find_variable(gh_backend *backend, gh_image *image, const char *symbol, gh_identity *identity,
                             uint64_t *out_address) {
    cuda_backend *cuda = cuda_of(backend);
    GH_RETURN_IF_FAILED(cuda_use(cuda, image->device));
    void *address;
    size_t bytes;
    cudaError_t error = cudaLibraryGetGlobal(&address, &bytes, image->library, symbol);
    bool may_be_managed = error == cudaErrorSymbolNotFound;
    if (may_be_managed) error = cudaLibraryGetManaged(&address, &bytes, image->library, symbol);
    if (error == cudaErrorSymbolNotFound) return gh_fail(GH_NOT_FOUND, "no variable has the symbol %s", symbol);
    GH_RETURN_IF_FAILED(cuda_check(cuda, error, may_be_managed ? "cudaLibraryGetManaged" : "cudaLibraryGetGlobal"));
    identity->bytes = bytes;
    *out_address = (uintptr_t)address;
    return NULL;
}
