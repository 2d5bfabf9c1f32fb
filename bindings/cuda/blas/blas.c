// Statuses, versions and what the calls' checks share.
#include "bindings/cuda/blas/blas.h"

#include <inttypes.h>

#include "runtime/core/pointers.h"

int gh_blas_leave(gh_call *call, gh_status status) {
    cudaError_t earlier = gh_last_error(false), code = gh_call_leave(call, status);
    gh_set_last_error(earlier);
    switch (code) {
    case cudaSuccess: return CUBLAS_STATUS_SUCCESS;
    case cudaErrorInitializationError: return CUBLAS_STATUS_NOT_INITIALIZED;
    case cudaErrorInvalidValue: return CUBLAS_STATUS_INVALID_VALUE;
    case cudaErrorNotSupported: return CUBLAS_STATUS_NOT_SUPPORTED;
    case cudaErrorMemoryAllocation: return CUBLAS_STATUS_ALLOC_FAILED;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
    }
}

gh_status gh_blas_require_at_least(gh_call *call, const char *name, int64_t value, int64_t least) {
    return value >= least ? NULL
                          : GH_BLAS_INVALID("`%s` is %" PRId64 ", but must be at least %" PRId64, name, value, least);
}

gh_status gh_blas_require_one_of(gh_call *call, const char *name, int value, int last) {
    return value >= 0 && value <= last ? NULL : GH_BLAS_INVALID("%d is no value for `%s`", value, name);
}

gh_status gh_blas_check_workspace(gh_call *call, gh_blas_workspace workspace) {
    enum { ALIGNMENT = 256 };
    uint64_t address = (uintptr_t)workspace.start;
    if (!address || !workspace.bytes) return NULL;
    if (address % ALIGNMENT) return GH_BLAS_INVALID("the workspace is not aligned to %d bytes", ALIGNMENT);
    gh_pointer_info memory = gh_pointer_describe(call->runtime, address);
    if (memory.kind == GH_MEMORY_PLAIN) return GH_BLAS_INVALID("the workspace has been freed, or is not device memory");
    uint64_t room = memory.start + memory.bytes - address;
    if (workspace.bytes <= room) return NULL;
    return GH_BLAS_INVALID("the workspace is said to have %zu bytes, but its allocation ends after %" PRIu64,
                           workspace.bytes, room);
}

static const struct {
    const char *name, *meaning;
} statuses[] = {
#define STATUS(name, meaning) [CUBLAS_STATUS_##name] = {"CUBLAS_STATUS_" #name, meaning}
    STATUS(SUCCESS, "success"),
    STATUS(NOT_INITIALIZED, "the handle is not initialised"),
    STATUS(ALLOC_FAILED, "an allocation failed"),
    STATUS(INVALID_VALUE, "an argument is invalid"),
    STATUS(ARCH_MISMATCH, "the device lacks a feature"),
    STATUS(MAPPING_ERROR, "device memory could not be reached"),
    STATUS(EXECUTION_FAILED, "the work failed on the device"),
    STATUS(INTERNAL_ERROR, "an internal error"),
    STATUS(NOT_SUPPORTED, "the operation is not supported"),
    STATUS(LICENSE_ERROR, "a licence is missing"),
#undef STATUS
};

static bool is_status(unsigned status) { return status < GH_COUNT(statuses) && statuses[status].name; }

static const char *status_name(unsigned status) { return is_status(status) ? statuses[status].name : "<unknown>"; }
GH_CUDA_PLAIN(0, cublasGetStatusName, status_name);
GH_CUDA_PLAIN(0, cublasLtGetStatusName, status_name);

static const char *status_string(unsigned status) { return is_status(status) ? statuses[status].meaning : "<unknown>"; }
GH_CUDA_PLAIN(0, cublasGetStatusString, status_string);
GH_CUDA_PLAIN(0, cublasLtGetStatusString, status_string);

static int give(int *out, int value) {
    if (out) *out = value;
    return out ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

// Each front claims a late release of its major version.
#define VERSION_CALLS(major, minor) \
    static size_t version_##major(void) { return (major)*10000 + (minor)*100; } \
    static size_t runtime_version_##major(void) { return (major)*1000 + (minor)*10; } \
    static int get_version_##major(GH_UNUSED void *handle, int *out) { return give(out, (int)version_##major()); } \
    static int get_property_##major(unsigned type, int *out) { \
        return give(type <= PATCH_LEVEL ? out : NULL, type == MAJOR_VERSION   ? (major) \
                                                      : type == MINOR_VERSION ? (minor) \
                                                                              : 0); \
    } \
    GH_CUDA_PLAIN(major, cublasLtGetVersion, version_##major); \
    GH_CUDA_PLAIN(major, cublasGetCudartVersion, runtime_version_##major); \
    GH_CUDA_PLAIN(major, cublasLtGetCudartVersion, runtime_version_##major); \
    GH_CUDA_PLAIN(major, cublasGetVersion_v2, get_version_##major); \
    GH_CUDA_PLAIN(major, cublasGetProperty, get_property_##major); \
    GH_CUDA_PLAIN(major, cublasLtGetProperty, get_property_##major)
VERSION_CALLS(12, 9);
VERSION_CALLS(13, 0);
