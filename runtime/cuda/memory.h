// Device memory and pinned host memory.
#pragma once

#include "runtime/cuda/backend.h"

gh_status cuda_allocate(gh_backend *backend, int device, const gh_memory_request *request, gh_memory *out);
gh_status cuda_release(gh_backend *backend, int device, gh_memory memory);
gh_status cuda_can_reach(gh_backend *backend, int device, int peer, bool *out);
gh_status cuda_set_reach(gh_backend *backend, int device, int peer, bool is_allowed);
gh_status cuda_allocate_host(gh_backend *backend, size_t bytes, void **out);
gh_status cuda_release_host(gh_backend *backend, void *memory, size_t bytes);
// Gives every pooled block and retired image back to CUDA, which may wait for the devices.
GH_MUST_USE gh_status cuda_trim(cuda_backend *cuda);
// Forgets the pooled blocks instead.
void cuda_abandon_pools(cuda_backend *cuda);
