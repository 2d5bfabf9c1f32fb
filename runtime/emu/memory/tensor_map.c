#include "runtime/emu/memory/tensor_map.h"

// The driver has one number for what PTX splits into a swizzle and its atomicity.
static gh_tensor_swizzle swizzle_of(const emu_tensor_map *encoded) {
    if (encoded->swizzle > GH_SWIZZLE_128) return GH_SWIZZLE_COUNT;
    return (gh_tensor_swizzle)(encoded->swizzle + (encoded->swizzle == GH_SWIZZLE_128 ? encoded->atomicity : 0));
}

gh_tensor_map emu_tensor_map_decode(const emu_tensor_map *encoded) {
    gh_tensor_map map = {.mode = encoded->mode ? GH_TENSOR_IM2COL : GH_TENSOR_TILED,
                         .element = encoded->element,
                         .interleave = encoded->interleave,
                         .swizzle = swizzle_of(encoded),
                         .fill = encoded->fill,
                         .rank = encoded->last_dimension + 1,
                         .address = encoded->address};
    memcpy(map.strides, encoded->strides, sizeof map.strides);
    for (int i = 0; i < GH_TENSOR_MAX_RANK; i++) {
        map.shape[i] = (uint64_t)encoded->shape[i] + 1;
        map.box[i] = encoded->box[i];
        map.element_strides[i] = encoded->element_strides[i];
    }
    for (int i = 0; i < GH_TENSOR_MAX_PIXEL_RANK; i++) {
        map.lower[i] = encoded->lower[i];
        map.upper[i] = encoded->upper[i];
    }
    return map;
}

gh_status emu_encode_tensor_map(GH_UNUSED gh_backend *backend, GH_UNUSED int device, const gh_tensor_map *map,
                                void *out) {
    uint8_t swizzle = (uint8_t)GH_MIN(map->swizzle, GH_SWIZZLE_128);
    emu_tensor_map encoded = {.address = map->address,
                              .last_dimension = map->rank - 1,
                              .mode = (uint8_t)map->mode,
                              .element = (uint8_t)map->element,
                              .interleave = (uint8_t)map->interleave,
                              .fill = (uint8_t)map->fill,
                              .swizzle = swizzle,
                              .atomicity = (uint8_t)(map->swizzle - swizzle)};
    memcpy(encoded.strides, map->strides, sizeof encoded.strides);
    for (int i = 0; i < GH_TENSOR_MAX_RANK; i++) {
        encoded.shape[i] = map->shape[i] ? (uint32_t)(map->shape[i] - 1) : 0;
        encoded.box[i] = (uint32_t)map->box[i];
        encoded.element_strides[i] = (uint32_t)map->element_strides[i];
    }
    for (int i = 0; i < GH_TENSOR_MAX_PIXEL_RANK; i++) {
        encoded.lower[i] = (int16_t)map->lower[i];
        encoded.upper[i] = (int16_t)map->upper[i];
    }
    memcpy(out, &encoded, sizeof encoded);
    return NULL;
}

gh_status emu_move_tensor_map(GH_UNUSED gh_backend *backend, GH_UNUSED int device, void *encoded, uint64_t address) {
    memcpy((char *)encoded + offsetof(emu_tensor_map, address), &address, sizeof address);
    return NULL;
}
