// What a tensor map says: where a tensor lies in global memory, and which box of it one copy moves.
//
// This is the description, with the rules that NVIDIA's cuda.h states for it. The 128 bytes that a kernel gets are a
// backend's own encoding of it. Dimensions are innermost first, and each enum is numbered as the driver's is.
#pragma once

#include "runtime/base/report.h"

enum {
    GH_TENSOR_MAP_BYTES = 128,
    GH_TENSOR_MAP_ALIGN = 64,
    GH_TENSOR_MAX_RANK = 5,
    GH_TENSOR_MAX_PIXEL_RANK = GH_TENSOR_MAX_RANK - 2, // all but the channel and the image
};

typedef enum gh_tensor_element {
    GH_TENSOR_U8,
    GH_TENSOR_U16,
    GH_TENSOR_U32,
    GH_TENSOR_I32,
    GH_TENSOR_U64,
    GH_TENSOR_I64,
    GH_TENSOR_F16,
    GH_TENSOR_F32,
    GH_TENSOR_F64,
    GH_TENSOR_BF16,
    GH_TENSOR_F32_FTZ,
    GH_TENSOR_TF32,
    GH_TENSOR_TF32_FTZ,
    GH_TENSOR_B4,        // packed on both sides
    GH_TENSOR_B4_PADDED, // in shared memory, each 16 values take 16 bytes
    GH_TENSOR_B6_PADDED,
    GH_TENSOR_ELEMENT_COUNT
} gh_tensor_element;

typedef enum gh_tensor_swizzle {
    GH_SWIZZLE_NONE,
    GH_SWIZZLE_32,
    GH_SWIZZLE_64,
    GH_SWIZZLE_128,
    GH_SWIZZLE_128_ATOM_32,
    GH_SWIZZLE_128_ATOM_32_FLIP_8,
    GH_SWIZZLE_128_ATOM_64,
    GH_SWIZZLE_COUNT
} gh_tensor_swizzle;

typedef enum gh_tensor_interleave { GH_INTERLEAVE_NONE, GH_INTERLEAVE_16, GH_INTERLEAVE_32 } gh_tensor_interleave;
typedef enum gh_tensor_fill { GH_FILL_ZERO, GH_FILL_NAN } gh_tensor_fill;
typedef enum gh_tensor_mode { GH_TENSOR_TILED, GH_TENSOR_IM2COL } gh_tensor_mode;

// Indexed by their enums, and ended by NULL.
extern const char *const gh_tensor_element_names[GH_TENSOR_ELEMENT_COUNT + 1];
extern const char *const gh_tensor_swizzle_names[GH_SWIZZLE_COUNT + 1];

// As the caller wrote it: any value may be given to gh_tensor_map_check.
typedef struct gh_tensor_map {
    gh_tensor_mode mode;
    gh_tensor_element element;
    gh_tensor_interleave interleave;
    gh_tensor_swizzle swizzle;
    gh_tensor_fill fill;
    uint32_t l2_promotion; // 0 for none, then 64, 128 and 256 bytes
    uint32_t rank;
    uint64_t address;
    uint64_t shape[GH_TENSOR_MAX_RANK];
    uint64_t strides[GH_TENSOR_MAX_RANK - 1]; // in bytes, from the second dimension on
    uint64_t box[GH_TENSOR_MAX_RANK];         // for im2col: the channels of a pixel, then the number of pixels
    uint64_t element_strides[GH_TENSOR_MAX_RANK];
    int64_t lower[GH_TENSOR_MAX_PIXEL_RANK], upper[GH_TENSOR_MAX_PIXEL_RANK]; // im2col's corners, from the width on
} gh_tensor_map;

// The size of one element in global memory.
unsigned gh_tensor_element_bits(gh_tensor_element element);
// The tensor's counterpart of PTX's `.elemtype` number, which must be below GH_TENSOR_ELEMENT_COUNT.
gh_tensor_element gh_tensor_element_of_ptx(unsigned code);
// The bytes of a row that the swizzle permutes, or 0.
unsigned gh_tensor_swizzle_span(gh_tensor_swizzle swizzle);

static inline bool gh_tensor_element_is_padded(gh_tensor_element element) { return element >= GH_TENSOR_B4_PADDED; }

static inline bool gh_tensor_element_is_float(gh_tensor_element element) {
    return element >= GH_TENSOR_F16 && element <= GH_TENSOR_TF32_FTZ;
}

// Fails with GH_INVALID_ARGUMENT for what the driver of a device with that architecture (90 for sm_90) refuses.
GH_MUST_USE gh_status gh_tensor_map_check(const gh_tensor_map *map, int arch);
// From the first byte of a checked map's tensor to past its last; UINT64_MAX if that is too large to count.
uint64_t gh_tensor_map_extent(const gh_tensor_map *map);
