// Tensor maps, which the driver encodes.
#pragma once

#include "runtime/cuda/backend.h"

gh_status cuda_encode_tensor_map(gh_backend *backend, int device, const gh_tensor_map *map, void *out);
gh_status cuda_move_tensor_map(gh_backend *backend, int device, void *encoded, uint64_t address);
