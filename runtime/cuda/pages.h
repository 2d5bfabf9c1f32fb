// Guard pages. Mapping and unmapping may wait for the device.
#pragma once

#include "runtime/cuda/backend.h"

// Maps at least `bytes` on the current device, with unmapped addresses on both sides.
GH_MUST_USE gh_status cuda_map_pages(cuda_backend *cuda, int device, uint64_t bytes, cuda_range *out);
// The addresses stay reserved, so that a stale pointer faults.
GH_MUST_USE gh_status cuda_release_pages(cuda_backend *cuda, int device, cuda_range pages);
GH_MUST_USE gh_status cuda_unmap_retired(cuda_backend *cuda);
GH_MUST_USE gh_status cuda_close_paging(cuda_backend *cuda);
