// The handles of cuBLAS and cuBLASLt, and their settings.
#include "bindings/cuda/blas/blas.h"
#include "bindings/cuda/calls/graphs/capture.h"
#include "bindings/cuda/calls/streams.h"
#include "runtime/core/pointers.h"

static const gh_handle_class full_class = {"a cuBLAS handle", free}, light_class = {"a cuBLASLt handle", free};

// Needs the lock.
static gh_status find(gh_call *call, const gh_handle_class *class, const void *handle, gh_blas_settings **out) {
    gh_status status = gh_handle_find(call, class, handle, (void **)out);
    return gh_call_fail_as(call, cudaErrorInitializationError, status);
}

static gh_status read_settings(gh_call *call, const gh_handle_class *class, const void *handle, gh_blas_settings *out) {
    GH_HANDLES_LOCKED;
    gh_blas_settings *settings;
    GH_RETURN_IF_FAILED(find(call, class, handle, &settings));
    *out = *settings;
    return NULL;
}

gh_status gh_blas_use_handle(gh_call *call, const void *handle, gh_blas_settings *out) {
    GH_RETURN_IF_FAILED(read_settings(call, &full_class, handle, out));
    if (out->device == call->device) return gh_blas_check_workspace(call, out->workspace);
    return gh_call_misuse(call, cudaErrorInvalidDevice, "the handle was created on device %d, but device %d is current",
                          gh_device_ordinal(out->device), gh_device_ordinal(call->device));
}

gh_status gh_blas_check_light_handle(gh_call *call, const void *handle) {
    GH_HANDLES_LOCKED;
    return gh_handle_peek(&full_class, handle) ? NULL : find(call, &light_class, handle, &(gh_blas_settings *){NULL});
}

// It is listed under no device, since programs often destroy it only after cudaDeviceReset.
static gh_status create(gh_call *call, const gh_handle_class *class, void **handle) {
    GH_REQUIRE_POINTER(handle);
    gh_blas_settings *settings = GH_NEW(gh_blas_settings);
    settings->device = call->device;
    GH_HANDLES_LOCKED;
    *handle = gh_handle_create(class, NULL, call->where, settings);
    return NULL;
}

static gh_status forget(gh_call *call, const gh_handle_class *class, const void *handle) {
    GH_HANDLES_LOCKED;
    GH_RETURN_IF_FAILED(find(call, class, handle, &(gh_blas_settings *){NULL}));
    gh_handle_destroy(handle, call->where);
    return NULL;
}

// Both libraries are documented to wait for the device here.
static gh_status destroy(gh_call *call, const gh_handle_class *class, const void *handle) {
    GH_RETURN_IF_FAILED(forget(call, class, handle));
    GH_RETURN_IF_FAILED(gh_capture_admit_device_sync(call));
    return gh_pointer_await_device(call->device);
}

GH_BLAS_ENTRY(cublasCreate_v2, "cublasCreate", (void **handle), create(call, &full_class, handle));
GH_BLAS_ENTRY(cublasLtCreate, "cublasLtCreate", (void **handle), create(call, &light_class, handle));
GH_BLAS_ENTRY(cublasDestroy_v2, "cublasDestroy", (void *handle), destroy(call, &full_class, handle));
GH_BLAS_ENTRY(cublasLtDestroy, "cublasLtDestroy", (void *handle), destroy(call, &light_class, handle));

static gh_status check_stream(gh_call *call, cudaStream_t handle) {
    gh_stream *stream;
    GH_RETURN_IF_FAILED(gh_call_named_stream(call, handle, &stream));
    gh_stream_release(stream);
    return NULL;
}

static gh_status check_math_mode(gh_call *call, int mode) {
    int flags = CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    return gh_blas_require_one_of(call, "mode", mode & ~flags, CUBLAS_FP32_EMULATED_BF16X9_MATH);
}

// cublasSetNAME, whose `value` must pass `check` and then has its `effect` on `settings`, and cublasGetNAME.
#define SETTING(name, suffix, type, field, check, effect) \
    GH_BLAS_CALL(cublasSet##name, suffix, (void *handle, type value), (handle, value)) { \
        GH_RETURN_IF_FAILED(check); \
        GH_HANDLES_LOCKED; \
        gh_blas_settings *settings; \
        GH_RETURN_IF_FAILED(find(call, &full_class, handle, &settings)); \
        settings->field = value; \
        effect; \
        return NULL; \
    } \
    GH_BLAS_CALL(cublasGet##name, suffix, (void *handle, __typeof__(type) *value), (handle, value)) { \
        gh_blas_settings settings; \
        GH_RETURN_IF_FAILED(read_settings(call, &full_class, handle, &settings)); \
        GH_REQUIRE_POINTER(value); \
        *value = settings.field; \
        return NULL; \
    }
SETTING(Stream, _v2, cudaStream_t, stream, check_stream(call, value), settings->workspace = (gh_blas_workspace){0})
SETTING(PointerMode, _v2, int, pointer_mode, gh_blas_require_one_of(call, "mode", value, CUBLAS_POINTER_MODE_DEVICE), )
SETTING(MathMode, , int, math_mode, check_math_mode(call, value), )
SETTING(AtomicsMode, , int, atomics_mode, gh_blas_require_one_of(call, "mode", value, 1), )
SETTING(SmCountTarget, , int, sm_count_target, gh_blas_require_at_least(call, "smCountTarget", value, 0), )

GH_BLAS_CALL(cublasSetWorkspace, _v2, (void *handle, void *start, size_t bytes), (handle, start, bytes)) {
    gh_blas_workspace workspace = {start, bytes};
    GH_RETURN_IF_FAILED(gh_blas_check_workspace(call, workspace));
    GH_HANDLES_LOCKED;
    gh_blas_settings *settings;
    GH_RETURN_IF_FAILED(find(call, &full_class, handle, &settings));
    settings->workspace = workspace;
    return NULL;
}
