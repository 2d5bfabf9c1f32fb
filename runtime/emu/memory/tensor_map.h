// The emulator's encoding of a tensor map, which has nothing to do with NVIDIA's.
//
// A kernel may build a map in zeroed memory with tensormap.replace, a field at a time. So all zeros is a tiled map that
// only lacks its sizes, and fields hold what that instruction is given, unchecked until a copy uses the map.
#pragma once

#include "runtime/backend.h"

typedef struct emu_tensor_map {
    uint64_t address; // first, where the core looks for pointers in an argument
    uint64_t strides[GH_TENSOR_MAX_RANK - 1];
    uint32_t shape[GH_TENSOR_MAX_RANK]; // less one, so that 2^32 fits
    uint32_t box[GH_TENSOR_MAX_RANK];
    uint32_t element_strides[GH_TENSOR_MAX_RANK];
    uint32_t last_dimension; // the rank less one
    int16_t lower[GH_TENSOR_MAX_PIXEL_RANK], upper[GH_TENSOR_MAX_PIXEL_RANK];
    uint8_t mode, element, interleave, fill;
    uint8_t swizzle, atomicity; // as PTX numbers them
    uint8_t unused[6];
} emu_tensor_map;

_Static_assert(sizeof(emu_tensor_map) == GH_TENSOR_MAP_BYTES, "a tensor map has a fixed size");

// The result still needs gh_tensor_map_check.
gh_tensor_map emu_tensor_map_decode(const emu_tensor_map *encoded);

// The backend's calls.
gh_status emu_encode_tensor_map(gh_backend *backend, int device, const gh_tensor_map *map, void *out);
gh_status emu_move_tensor_map(gh_backend *backend, int device, void *encoded, uint64_t address);
