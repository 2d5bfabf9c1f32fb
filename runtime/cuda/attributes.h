// What a program may ask the driver about a device or a kernel, and the limits that it may set.
#pragma once

#include "runtime/cuda/backend.h"

gh_status cuda_device_attribute(gh_backend *backend, int device, int attribute, int *out);
gh_status cuda_function_attribute(gh_backend *backend, int device, gh_function *function, int attribute, int *out);
gh_status cuda_set_limit(gh_backend *backend, int device, int limit, size_t value);
