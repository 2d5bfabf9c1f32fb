// Tensor maps. They must be in the emulator's encoding, since that runs the kernels.
#include "spec/standin/cudart/internal.h"

enum { FIRST_ARCH = 90 };

static void require_aligned(const CUtensorMap *map) {
    REQUIRE(map && (uintptr_t)map % GH_TENSOR_MAP_ALIGN == 0, "the tensor map is not aligned");
}

static gh_tensor_map describe(cuuint32_t rank, const void *address, const cuuint64_t *shape, const cuuint64_t *strides,
                              const cuuint32_t *steps) {
    REQUIRE(rank >= 1 && rank <= GH_TENSOR_MAX_RANK, "a tensor has %u dimensions", rank);
    gh_tensor_map map = {.rank = rank, .address = (uintptr_t)address};
    for (uint32_t i = 0; i < rank; i++) {
        map.shape[i] = shape[i];
        map.element_strides[i] = steps[i];
        if (i) map.strides[i - 1] = strides[i - 1];
    }
    return map;
}

static CUresult encode(CUtensorMap *out, gh_tensor_map *map, CUtensorMapDataType type, CUtensorMapInterleave interleave,
                       CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    require_aligned(out);
    if (standin.settings.arch < FIRST_ARCH) return CUDA_ERROR_NOT_SUPPORTED;
    map->element = (gh_tensor_element)type;
    map->interleave = (gh_tensor_interleave)interleave;
    map->swizzle = (gh_tensor_swizzle)swizzle;
    map->l2_promotion = promotion;
    map->fill = (gh_tensor_fill)fill;
    must(gh_tensor_map_check(map, standin.settings.arch));
    must(standin.emulator->calls->encode_tensor_map(standin.emulator, current_device, map, out));
    return CUDA_SUCCESS;
}

static CUresult encode_tiled(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank, void *address,
                             const cuuint64_t *shape, const cuuint64_t *strides, const cuuint32_t *box,
                             const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                             CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    RETURN_IF_REFUSED(enter_with_context("cuTensorMapEncodeTiled", cudaErrorInvalidValue));
    gh_tensor_map map = describe(rank, address, shape, strides, steps);
    for (uint32_t i = 0; i < rank; i++) map.box[i] = box[i];
    return encode(out, &map, type, interleave, swizzle, promotion, fill);
}

static CUresult encode_im2col(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank, void *address,
                              const cuuint64_t *shape, const cuuint64_t *strides, const int *lower, const int *upper,
                              cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *steps,
                              CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                              CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    RETURN_IF_REFUSED(enter_with_context("cuTensorMapEncodeIm2col", cudaErrorInvalidValue));
    gh_tensor_map map = describe(rank, address, shape, strides, steps);
    map.mode = GH_TENSOR_IM2COL;
    map.box[0] = channels;
    map.box[1] = pixels;
    for (uint32_t i = 0; i + 2 < rank; i++) {
        map.lower[i] = lower[i];
        map.upper[i] = upper[i];
    }
    return encode(out, &map, type, interleave, swizzle, promotion, fill);
}

static CUresult replace_address(CUtensorMap *map, void *address) {
    RETURN_IF_REFUSED(enter_with_context("cuTensorMapReplaceAddress", cudaErrorInvalidValue));
    require_aligned(map);
    must(standin.emulator->calls->move_tensor_map(standin.emulator, current_device, map, (uintptr_t)address));
    return CUDA_SUCCESS;
}

const entry_point tensor_map_entry_points[] = {
    ENTRY(cuTensorMapEncodeTiled, 12000, encode_tiled),
    ENTRY(cuTensorMapEncodeIm2col, 12000, encode_im2col),
    ENTRY(cuTensorMapReplaceAddress, 12000, replace_address),
    {0},
};
