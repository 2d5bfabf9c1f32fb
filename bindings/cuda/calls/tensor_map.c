#include "bindings/cuda/calls/tensor_map.h"

#include <cuda.h>

#include "bindings/cuda/engine/call.h"
#include "runtime/core/tensor_map.h"

// The driver numbers its errors as the Runtime does, but leaves the Runtime's last error alone.
#define DRIVER_CALL(text, body, ...) \
    gh_call call = {.name = text}; \
    cudaError_t earlier = gh_last_error(false); \
    gh_status status = gh_call_enter(&call); \
    cudaError_t code = gh_call_leave(&call, status ? status : body(&call, __VA_ARGS__)); \
    gh_set_last_error(earlier); \
    return (CUresult)code

static gh_status check_target(gh_call *call, const void *tensorMap) {
    GH_REQUIRE_POINTER(tensorMap);
    if ((uintptr_t)tensorMap % GH_TENSOR_MAP_ALIGN == 0) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "`tensorMap` is not aligned to %d bytes", GH_TENSOR_MAP_ALIGN);
}

// A rank that is out of range is left for the core to refuse.
static uint32_t usable_rank(const gh_tensor_map *map) { return map->rank <= GH_TENSOR_MAX_RANK ? map->rank : 0; }

static gh_status encode(gh_call *call, void *out, gh_tensor_map *map, const cuuint64_t *globalDim,
                        const cuuint64_t *globalStrides, const cuuint32_t *elementStrides) {
    GH_RETURN_IF_FAILED(check_target(call, out));
    GH_REQUIRE_POINTER(globalDim);
    GH_REQUIRE_POINTER(elementStrides);
    if (map->rank > 1) GH_REQUIRE_POINTER(globalStrides);
    for (uint32_t i = 0; i < usable_rank(map); i++) {
        map->shape[i] = globalDim[i];
        map->element_strides[i] = elementStrides[i];
        if (i) map->strides[i - 1] = globalStrides[i - 1];
    }
    return gh_call_fail_as(call, cudaErrorInvalidValue, gh_tensor_map_encode(call->device, map, out));
}

static gh_status encode_box(gh_call *call, void *out, gh_tensor_map *map, const cuuint64_t *shape,
                            const cuuint64_t *strides, const cuuint32_t *boxDim, const cuuint32_t *element_strides) {
    GH_REQUIRE_POINTER(boxDim);
    for (uint32_t i = 0; i < usable_rank(map); i++) map->box[i] = boxDim[i];
    return encode(call, out, map, shape, strides, element_strides);
}

static gh_status encode_pixels(gh_call *call, void *out, gh_tensor_map *map, const cuuint64_t *shape,
                               const cuuint64_t *strides, const int *pixelBoxLowerCorner,
                               const int *pixelBoxUpperCorner, const cuuint32_t *element_strides) {
    GH_REQUIRE_POINTER(pixelBoxLowerCorner);
    GH_REQUIRE_POINTER(pixelBoxUpperCorner);
    for (uint32_t i = 0; i + 2 < usable_rank(map); i++) {
        map->lower[i] = pixelBoxLowerCorner[i];
        map->upper[i] = pixelBoxUpperCorner[i];
    }
    return encode(call, out, map, shape, strides, element_strides);
}

static gh_status move(gh_call *call, void *encoded, const void *address) {
    GH_RETURN_IF_FAILED(check_target(call, encoded));
    return gh_call_fail_as(call, cudaErrorInvalidValue, gh_tensor_map_move(call->device, encoded, (uintptr_t)address));
}

static gh_tensor_map describe(CUtensorMapDataType type, cuuint32_t rank, const void *address,
                              CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                              CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    return (gh_tensor_map){.element = (gh_tensor_element)type,
                           .interleave = (gh_tensor_interleave)interleave,
                           .swizzle = (gh_tensor_swizzle)swizzle,
                           .fill = (gh_tensor_fill)fill,
                           .l2_promotion = promotion,
                           .rank = rank,
                           .address = (uintptr_t)address};
}

// The map is a plain pointer here, since the caller's may be less aligned than this header's type.
static CUresult encode_tiled(void *out, CUtensorMapDataType type, cuuint32_t rank, void *address,
                             const cuuint64_t *shape, const cuuint64_t *strides, const cuuint32_t *box,
                             const cuuint32_t *element_strides, CUtensorMapInterleave interleave,
                             CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                             CUtensorMapFloatOOBfill fill) {
    gh_tensor_map map = describe(type, rank, address, interleave, swizzle, promotion, fill);
    DRIVER_CALL("cuTensorMapEncodeTiled", encode_box, out, &map, shape, strides, box, element_strides);
}

static CUresult encode_im2col(void *out, CUtensorMapDataType type, cuuint32_t rank, void *address,
                              const cuuint64_t *shape, const cuuint64_t *strides, const int *lower, const int *upper,
                              cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *element_strides,
                              CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                              CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    gh_tensor_map map = describe(type, rank, address, interleave, swizzle, promotion, fill);
    map.mode = GH_TENSOR_IM2COL;
    map.box[0] = channels;
    map.box[1] = pixels;
    DRIVER_CALL("cuTensorMapEncodeIm2col", encode_pixels, out, &map, shape, strides, lower, upper, element_strides);
}

static CUresult replace_address(void *encoded, void *address) {
    DRIVER_CALL("cuTensorMapReplaceAddress", move, encoded, address);
}

// The engine starts with the first call that needs it.
static CUresult initialise(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }

static CUresult error_string(CUresult error, const char **out) {
    if (out) *out = cudaGetErrorString((cudaError_t)error);
    return out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Any other code that these calls return is an earlier fault's, and has the Runtime's name.
static CUresult error_name(CUresult error, const char **out) {
    if (!out) return CUDA_ERROR_INVALID_VALUE;
    switch (error) {
    case CUDA_SUCCESS: *out = "CUDA_SUCCESS"; break;
    case CUDA_ERROR_INVALID_VALUE: *out = "CUDA_ERROR_INVALID_VALUE"; break;
    case CUDA_ERROR_NOT_SUPPORTED: *out = "CUDA_ERROR_NOT_SUPPORTED"; break;
    default: *out = cudaGetErrorName((cudaError_t)error);
    }
    return CUDA_SUCCESS;
}

GH_CUDA_PLAIN(0, cuInit, initialise);
GH_CUDA_PLAIN(0, cuGetErrorString, error_string);
GH_CUDA_PLAIN(0, cuGetErrorName, error_name);
GH_CUDA_PLAIN(0, cuTensorMapEncodeTiled, encode_tiled);
GH_CUDA_PLAIN(0, cuTensorMapEncodeIm2col, encode_im2col);
GH_CUDA_PLAIN(0, cuTensorMapReplaceAddress, replace_address);

gh_cudart_function gh_tensor_map_entry_point(const char *name) {
    return gh_starts_with(name, "cu") && !gh_starts_with(name, "cuda") ? gh_cudart_find(name, CUDA_VERSION / 1000)
                                                                       : NULL;
}
