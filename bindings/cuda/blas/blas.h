// cuBLAS for a user's program. This is the main header of the folder.
//
// A call checks its arguments as cuBLAS documents, describes its matrices by their steps (kernels/blas_abi.h), and
// launches a kernel of the harness's as the program would one of its own. So rules, stream capture and every check
// apply, and a finding names the program's line.
//
// A body is written as for the Runtime API (engine/call.h), and the code that it chooses becomes cuBLAS's status:
//
//     cudaErrorInitializationError    NOT_INITIALIZED, for a bad handle
//     cudaErrorInvalidValue           INVALID_VALUE
//     cudaErrorNotSupported           NOT_SUPPORTED
//     cudaErrorMemoryAllocation       ALLOC_FAILED
//     any other                       EXECUTION_FAILED
//
// The Runtime's last error is left alone.
#pragma once

#include "bindings/cuda/blas/cublas.h"
#include "bindings/cuda/calls/handles.h"
#include "kernels/blas_abi.h"

// `name` is the call as users write it, and `suffix` what the header's macro adds, such as _v2. Enumerations are ints.
#define GH_BLAS_CALL(name, suffix, parameters, arguments) GH_BLAS_CALL_AS(name##suffix, #name, parameters, arguments)
#define GH_BLAS_CALL_AS(symbol, text, parameters, arguments) \
    static gh_status body_##symbol(GH_UNUSED gh_call *call, GH_LIST_ parameters); \
    GH_BLAS_ENTRY(symbol, text, parameters, body_##symbol(call, GH_LIST_ arguments)); \
    static gh_status body_##symbol(GH_UNUSED gh_call *call, GH_LIST_ parameters)
// The same for a body that is one expression, which sees `call`.
#define GH_BLAS_ENTRY(symbol, text, parameters, expression) \
    static int entry_##symbol parameters { \
        gh_call *call = &(gh_call){.name = text}; \
        gh_status status = gh_call_enter(call); \
        return gh_blas_leave(call, status ? status : (expression)); \
    } \
    GH_CUDA_PLAIN(0, symbol, entry_##symbol)
int gh_blas_leave(gh_call *call, gh_status status);

#define GH_BLAS_INVALID(...) gh_call_misuse(call, cudaErrorInvalidValue, __VA_ARGS__)
GH_MUST_USE gh_status gh_blas_require_at_least(gh_call *call, const char *name, int64_t value, int64_t least);
// An enumeration's values are those from 0 to `last`.
GH_MUST_USE gh_status gh_blas_require_one_of(gh_call *call, const char *name, int value, int last);

// The kernels need no workspace, but NVIDIA's may write all of it. So one that is not null must be aligned, and lie in
// a live allocation; and a product writes its first byte, so that the checks see who shares it.
typedef struct gh_blas_workspace {
    void *start;
    size_t bytes;
} gh_blas_workspace;
GH_MUST_USE gh_status gh_blas_check_workspace(gh_call *call, gh_blas_workspace workspace);

// What a handle holds.
typedef struct gh_blas_settings {
    gh_device *device;
    cudaStream_t stream;
    gh_blas_workspace workspace;
    int pointer_mode, math_mode, atomics_mode, sm_count_target;
} gh_blas_settings;

// A copy of them, for work on the call's device, which must be the handle's.
GH_MUST_USE gh_status gh_blas_use_handle(gh_call *call, const void *handle, gh_blas_settings *out);
// cuBLASLt takes a handle of either library.
GH_MUST_USE gh_status gh_blas_check_light_handle(gh_call *call, const void *handle);
