#include "runtime/cuda/tensor_map.h"

#include "runtime/cuda/device.h"
#include "runtime/cuda/errors.h"

_Static_assert(sizeof(CUtensorMap) == GH_TENSOR_MAP_BYTES, "a tensor map has a fixed size");

static void *as_pointer(uint64_t address) { return (void *)(uintptr_t)address; } // NOLINT(performance-no-int-to-ptr)

static gh_status encode(cuda_backend *cuda, const gh_tensor_map *map, CUtensorMap *out) {
    cuuint32_t box[GH_TENSOR_MAX_RANK], steps[GH_TENSOR_MAX_RANK];
    for (int i = 0; i < GH_TENSOR_MAX_RANK; i++) {
        box[i] = (cuuint32_t)map->box[i];
        steps[i] = (cuuint32_t)map->element_strides[i];
    }
    CUtensorMapDataType type = (CUtensorMapDataType)map->element;
    CUtensorMapInterleave interleave = (CUtensorMapInterleave)map->interleave;
    CUtensorMapSwizzle swizzle = (CUtensorMapSwizzle)map->swizzle;
    CUtensorMapL2promotion promotion = (CUtensorMapL2promotion)map->l2_promotion;
    CUtensorMapFloatOOBfill fill = (CUtensorMapFloatOOBfill)map->fill;
    if (map->mode == GH_TENSOR_TILED) {
        return DRIVER_CALL(cuda, cuTensorMapEncodeTiled, out, type, map->rank, as_pointer(map->address), map->shape,
                           map->strides, box, steps, interleave, swizzle, promotion, fill);
    }
    int lower[GH_TENSOR_MAX_PIXEL_RANK], upper[GH_TENSOR_MAX_PIXEL_RANK];
    for (int i = 0; i < GH_TENSOR_MAX_PIXEL_RANK; i++) {
        lower[i] = (int)map->lower[i];
        upper[i] = (int)map->upper[i];
    }
    return DRIVER_CALL(cuda, cuTensorMapEncodeIm2col, out, type, map->rank, as_pointer(map->address), map->shape,
                       map->strides, lower, upper, box[0], box[1], steps, interleave, swizzle, promotion, fill);
}

gh_status cuda_encode_tensor_map(gh_backend *backend, int device, const gh_tensor_map *map, void *out) {
    cuda_backend *cuda = cuda_of(backend);
    CUtensorMap aligned;
    GH_RETURN_IF_FAILED(cuda_use(cuda, device));
    GH_RETURN_IF_FAILED(encode(cuda, map, &aligned));
    memcpy(out, &aligned, sizeof aligned);
    return NULL;
}

gh_status cuda_move_tensor_map(gh_backend *backend, int device, void *encoded, uint64_t address) {
    cuda_backend *cuda = cuda_of(backend);
    CUtensorMap aligned;
    memcpy(&aligned, encoded, sizeof aligned);
    GH_RETURN_IF_FAILED(cuda_use(cuda, device));
    GH_RETURN_IF_FAILED(DRIVER_CALL(cuda, cuTensorMapReplaceAddress, &aligned, as_pointer(address)));
    memcpy(encoded, &aligned, sizeof aligned);
    return NULL;
}
