// CUDA's error codes as reports, and the loss of a device.
#pragma once

#include "runtime/cuda/backend.h"

// The status for what `call` returned. An error that is not known to leave the context intact loses the device.
GH_MUST_USE gh_status cuda_check(cuda_backend *cuda, cudaError_t error, const char *call);
#define CUDA_CALL(cuda, function, ...) cuda_check(cuda, function(__VA_ARGS__), #function)
// CUDA's own words for an error, as "text (name from call)".
GH_MUST_USE gh_report *cuda_error_report(gh_kind kind, cudaError_t error, const char *call);
void cuda_give_up(gh_backend *backend, const gh_report *fault);
// The outcome of releasing something: `status`, or success once the device is lost.
GH_MUST_USE gh_status cuda_released(cuda_backend *cuda, gh_status status);
