// Loading and unloading code.
#pragma once

#include "runtime/cuda/backend.h"

gh_status cuda_load(gh_backend *backend, int device, const gh_code *code, gh_image **out);
gh_status cuda_unload(gh_backend *backend, gh_image *image);
const char *cuda_kernel_name(gh_backend *backend, gh_image *image, size_t index);
gh_status cuda_find_function(gh_backend *backend, gh_image *image, const char *symbol, gh_function_info *out);
gh_status cuda_find_variable(gh_backend *backend, gh_image *image, const char *symbol, gh_identity *identity,
                             uint64_t *out_address);
// May wait for the devices.
GH_MUST_USE gh_status cuda_unload_retired(cuda_backend *cuda);
// Forgets the retired images instead.
void cuda_abandon_retired(cuda_backend *cuda);
