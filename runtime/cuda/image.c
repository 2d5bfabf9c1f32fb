// Loading code, and finding its kernels and variables.
#include "runtime/cuda/image.h"

#include <limits.h>

#include "runtime/cuda/device.h"
#include "runtime/cuda/errors.h"
#include "runtime/cuda/function.h"
#include "runtime/cuda/memory.h"
#include "runtime/cuda/queue.h"
#include "runtime/cuda/version.h"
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
    for (size_t i = 0; i < image->function_count; i++) cuda_free_function(&image->functions[i]);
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

static gh_status read_functions(cuda_backend *cuda, gh_image *image) {
    unsigned count;
    GH_RETURN_IF_FAILED(CUDA_CALL(cuda, cudaLibraryGetKernelCount, &count, image->library));
    if (count == 0) return NULL;
    image->functions = gh_alloc(count, sizeof(gh_function));
    image->function_count = count;
    cudaKernel_t *kernels = (cudaKernel_t *)gh_alloc(count, sizeof(cudaKernel_t));
    gh_status status = CUDA_CALL(cuda, cudaLibraryEnumerateKernels, kernels, count, image->library);
    for (size_t i = 0; !status && i < count; i++) {
        status = cuda_read_function(cuda, image->device, kernels[i], &image->functions[i]);
    }
    free((void *)kernels);
    return status;
}

static gh_function *function_named(const gh_image *image, const char *symbol) {
    for (size_t i = 0; i < image->function_count; i++) {
        if (strcmp(image->functions[i].name, symbol) == 0) return &image->functions[i];
    }
    return NULL;
}

// Checks the driver's view of the image against the PTX, for two silent failures. A binary may load and yet hold no
// code for this device. And parameters are counted by asking until the driver refuses, so an unrelated refusal would
// leave launches with too few arguments, which the driver reads past.
static gh_status check_against_source(const gh_image *image, const ptx_module *tree, bool is_binary) {
    for (size_t i = 0; i < tree->function_count; i++) {
        const ptx_function *source = tree->functions[i];
        if (!source->is_kernel || !source->is_defined) continue;
        const gh_function *function = function_named(image, source->name);
        if (!function && is_binary) return gh_fail(GH_UNSUPPORTED, "the binary lacks the kernel %s", source->name);
        if (!function || source->parameter_count <= function->parameters.count) continue;
        gh_report *report = cuda_error_report(GH_UNSUPPORTED, cudaErrorInvalidValue, "cuKernelGetParamInfo");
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

// `bytes` is the code's binary, or a text of its PTX.
static gh_status load_bytes(cuda_backend *cuda, int device, const gh_code *code, const void *bytes, gh_image **out) {
    gh_image *image = create_image(device);
    gh_status status = fill_image(cuda, image, bytes);
    if (!status && code->tree) status = check_against_source(image, code->tree, bytes == code->binary);
    if (status) {
        append_log(status, image->log);
        return gh_first_failure(status, destroy_image(cuda, image));
    }
    *out = image;
    return NULL;
}

// Whether the failure is about the code, so that its PTX may load.
static bool is_refusal(gh_status status) {
    return status && status->kind != GH_OUT_OF_MEMORY && !gh_kind_loses_device(status->kind);
}

// Takes `refusal`, which is what the driver said to `text`. It remains the cause if the retry fails too.
static gh_status retry_as_older_ptx(cuda_backend *cuda, int device, const gh_code *code, const char *text,
                                    gh_status refusal, gh_image **out) {
    char *lowered = cuda_lower_ptx_version(text, cuda->driver_version);
    if (!lowered) return refusal;
    gh_status status = load_bytes(cuda, device, code, lowered, out);
    free(lowered);
    if (!is_refusal(status)) {
        gh_report_free(refusal);
        return status;
    }
    gh_report_append(refusal, "\nwith the driver's own .version instead: %s", status->message);
    gh_report_free(status);
    return refusal;
}

// The driver refuses a byte outside ASCII even in a comment, and PTX has no other place for one that matters.
static gh_status load_ptx(cuda_backend *cuda, int device, const gh_code *code, gh_image **out) {
    char *text = gh_copy_string(code->ptx);
    for (char *at = text; *at; at++) {
        if ((unsigned char)*at > SCHAR_MAX) *at = ' ';
    }
    gh_status status = load_bytes(cuda, device, code, text, out);
    if (is_refusal(status)) status = retry_as_older_ptx(cuda, device, code, text, status, out);
    free(text);
    return status;
}

// A cubin comes first: it is what its maker ships, built with their options, and the driver need not know its PTX.
static gh_status load_binary_or_ptx(cuda_backend *cuda, int device, const gh_code *code, gh_image **out) {
    if (code->binary) {
        gh_status status = load_bytes(cuda, device, code, code->binary, out);
        if (!is_refusal(status) || !code->ptx) return status;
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
    gh_status status = load_binary_or_ptx(cuda, device, code, out);
    if (status && status->kind == GH_OUT_OF_MEMORY) {
        gh_report_free(status);
        GH_RETURN_IF_FAILED(cuda_trim(cuda));
        status = load_binary_or_ptx(cuda, device, code, out);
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

const char *cuda_kernel_name(GH_UNUSED gh_backend *backend, gh_image *image, size_t index) {
    return index < image->function_count ? image->functions[index].name : NULL;
}

gh_status cuda_find_function(GH_UNUSED gh_backend *backend, gh_image *image, const char *symbol,
                             gh_function_info *out) {
    gh_function *function = function_named(image, symbol);
    if (!function) return gh_fail(GH_NOT_FOUND, "no kernel has the symbol %s", symbol);
    *out = (gh_function_info){
        .function = function,
        .parameters = function->parameters.items,
        .parameter_count = function->parameters.count,
        .max_threads = (uint32_t)function->max_threads,
        .static_shared_bytes = (uint32_t)function->static_shared_bytes,
    };
    return NULL;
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
