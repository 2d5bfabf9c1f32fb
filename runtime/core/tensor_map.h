// Tensor maps: the arguments through which a kernel's bulk copies see a tensor.
#pragma once

#include "runtime/base/tensor_map.h"
#include "runtime/core/launch.h"

// Checks the map as the driver does, and writes its GH_TENSOR_MAP_BYTES bytes for that device. Fails with
// GH_UNSUPPORTED on a device that has no tensor copies.
GH_MUST_USE gh_status gh_tensor_map_encode(gh_device *device, const gh_tensor_map *map, void *out);
// Changes the tensor's address in what gh_tensor_map_encode wrote.
GH_MUST_USE gh_status gh_tensor_map_move(gh_device *device, void *encoded, uint64_t address);

// The same for a tensor that starts where the buffer does, as an argument that keeps the buffer alive. The map's own
// address is not used. The caller frees `out`.
GH_MUST_USE gh_status gh_tensor_map_argument(gh_device *device, gh_view buffer, gh_tensor_map map, gh_struct *out);
// Puts such an argument into a new buffer, for a kernel that takes a pointer to a map.
GH_MUST_USE gh_status gh_tensor_map_put(const gh_struct *argument, gh_view *out);

// The element type that moves a buffer's elements unchanged.
gh_tensor_element gh_tensor_element_for(gh_type type);
