#include "bindings/cuda/calls/textures/arrays.h"

#include "bindings/cuda/calls/device.h"
#include "bindings/cuda/calls/graphs/capture.h"

enum { MAX_LEVELS = 32 };

typedef struct record {
    gh_cuda_array array;
    bool is_level;
    cudaArray_t levels[MAX_LEVELS]; // the handles that a mipmap has given out
} record;

static const gh_handle_class array_class = {"an array", free}, mipmap_class = {"a mipmapped array", free};

static gh_status read_record(gh_call *call, const gh_handle_class *class, const void *handle, gh_cuda_array *out) {
    GH_HANDLES_LOCKED;
    record *self;
    GH_RETURN_IF_FAILED(gh_handle_find(call, class, handle, (void **)&self));
    *out = self->array;
    return NULL;
}

gh_status gh_call_array(gh_call *call, cudaArray_const_t handle, gh_cuda_array *out) {
    return read_record(call, &array_class, handle, out);
}

gh_status gh_call_mipmap(gh_call *call, cudaMipmappedArray_const_t handle, gh_cuda_array *out) {
    return read_record(call, &mipmap_class, handle, out);
}

gh_status gh_call_format(gh_call *call, const struct cudaChannelFormatDesc *format, gh_texels *out) {
    GH_REQUIRE_POINTER(format);
    if (format->f > cudaChannelFormatKindNone)
        return gh_call_unsupported(call, "only signed, unsigned and float channels are supported");
    int bits = format->x, channels = format->z ? 4 : format->y ? 2 : 1;
    bool is_uniform =
        format->y == (channels > 1) * bits && format->z == (channels > 2) * bits && format->w == format->z;
    bool has_width = bits == 16 || bits == 32 || (bits == 8 && format->f != cudaChannelFormatKindFloat);
    if (!is_uniform || !has_width || format->f == cudaChannelFormatKindNone) {
        return gh_call_misuse(call, cudaErrorInvalidChannelDescriptor,
                              "a texel has 1, 2 or 4 equal channels of 8, 16 or 32 bits, not (%d, %d, %d, %d)",
                              format->x, format->y, format->z, format->w);
    }
    out->kind = (uint8_t)format->f;
    out->channels = (uint8_t)channels;
    out->channel_bytes = (uint8_t)(bits / 8);
    return NULL;
}

static gh_status check_extent(gh_call *call, struct cudaExtent extent, unsigned flags) {
    bool is_layered = flags & cudaArrayLayered, is_cube = flags & cudaArrayCubemap;
    if (flags & (cudaArraySparse | cudaArrayDeferredMapping))
        return gh_call_unsupported(call, "an array cannot be sparse, or mapped later");
    if (flags & ~(unsigned)(cudaArrayLayered | cudaArrayCubemap | cudaArraySurfaceLoadStore | cudaArrayTextureGather |
                            cudaArrayColorAttachment))
        return gh_call_misuse(call, cudaErrorInvalidValue, "%#x are not an array's flags", flags);
    bool has_shape = is_cube ? extent.width == extent.height && extent.depth && extent.depth % GH_CUBE_FACES == 0 &&
                                   (is_layered || extent.depth == GH_CUBE_FACES)
                     : is_layered ? extent.depth != 0
                                  : extent.height || !extent.depth;
    if (!extent.width || !has_shape)
        return gh_call_misuse(call, cudaErrorInvalidValue, "the extent is not that of any array with these flags");
    static const int limits[][3] = {
        {cudaDevAttrMaxTexture2DWidth, cudaDevAttrMaxTexture2DHeight, cudaDevAttrMaxTexture3DDepth},
        {cudaDevAttrMaxTexture3DWidth, cudaDevAttrMaxTexture3DHeight, cudaDevAttrMaxTexture3DDepth},
        {cudaDevAttrMaxTexture2DLayeredWidth, cudaDevAttrMaxTexture2DLayeredHeight,
         cudaDevAttrMaxTexture2DLayeredLayers},
        {cudaDevAttrMaxTextureCubemapWidth, cudaDevAttrMaxTextureCubemapWidth, cudaDevAttrMaxTexture3DDepth}};
    int shape = is_cube ? 3 : is_layered ? 2 : extent.depth != 0;
    const size_t sizes[] = {extent.width, extent.height, extent.depth};
    for (int axis = 0; axis < 3; axis++) {
        int limit;
        GH_RETURN_IF_FAILED(gh_read_attribute(call->device, limits[shape][axis], &limit));
        if (sizes[axis] <= (size_t)limit) continue;
        return gh_call_misuse(call, cudaErrorInvalidValue, "a size of %zu is over the limit of %d", sizes[axis], limit);
    }
    return NULL;
}

// `levels` is 0 for a plain array.
static gh_status create(gh_call *call, void **out, const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
                        unsigned levels, unsigned flags) {
    GH_REQUIRE_POINTER(out);
    GH_RETURN_IF_FAILED(check_extent(call, extent, flags));
    bool has_layers = flags & (cudaArrayLayered | cudaArrayCubemap);
    uint32_t depth = (uint32_t)GH_MAX(extent.depth, 1);
    gh_texels texels = {.size = {(uint32_t)extent.width, (uint32_t)GH_MAX(extent.height, 1), has_layers ? 1 : depth},
                        .layers = has_layers ? depth : 1};
    GH_RETURN_IF_FAILED(gh_call_format(call, format, &texels));
    unsigned most_levels = 32 - (unsigned)__builtin_clz(texels.size[0] | texels.size[1] | texels.size[2]);
    texels.levels = (uint8_t)GH_MAX(GH_MIN(levels, most_levels), 1);
    void *memory;
    gh_pointer_request request = {.kind = GH_MEMORY_DEVICE, .bytes = gh_texels_level(texels, texels.levels).address};
    GH_RETURN_IF_FAILED(gh_call_allocate(call, request, &memory));
    texels.address = (uintptr_t)memory;
    record *self = gh_copy_bytes(&(record){.array = {texels, *format, extent, flags}}, sizeof *self);
    GH_HANDLES_LOCKED;
    *out = gh_handle_create(levels ? &mipmap_class : &array_class, call->device, call->where, self);
    return NULL;
}

GH_CUDA_CALL(cudaMallocArray,
             (cudaArray_t * out, const struct cudaChannelFormatDesc *format, size_t width, size_t height,
              unsigned flags),
             (out, format, width, height, flags)) {
    return create(call, (void **)out, format, (struct cudaExtent){width, height, 0}, 0, flags);
}

GH_CUDA_CALL(cudaMalloc3DArray,
             (cudaArray_t * out, const struct cudaChannelFormatDesc *format, struct cudaExtent extent, unsigned flags),
             (out, format, extent, flags)) {
    return create(call, (void **)out, format, extent, 0, flags);
}

GH_CUDA_CALL(cudaMallocMipmappedArray,
             (cudaMipmappedArray_t * out, const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
              unsigned levels, unsigned flags),
             (out, format, extent, levels, flags)) {
    return create(call, (void **)out, format, extent, GH_MAX(levels, 1), flags);
}

GH_CUDA_CALL(cudaGetMipmappedArrayLevel, (cudaArray_t * out, cudaMipmappedArray_const_t handle, unsigned level),
             (out, handle, level)) {
    GH_REQUIRE_POINTER(out);
    GH_HANDLES_LOCKED;
    record *self;
    GH_RETURN_IF_FAILED(gh_handle_find(call, &mipmap_class, handle, (void **)&self));
    if (level >= self->array.texels.levels)
        return gh_call_misuse(call, cudaErrorInvalidValue, "there are only %u levels", self->array.texels.levels);
    if (!self->levels[level]) {
        record part = {.array = self->array, .is_level = true};
        const gh_texels *texels = &part.array.texels;
        struct cudaExtent *extent = &part.array.extent;
        part.array.texels = gh_texels_level(*texels, level);
        *extent = (struct cudaExtent){texels->size[0], extent->height ? texels->size[1] : 0,
                                      extent->depth ? (size_t)texels->size[2] * texels->layers : 0};
        self->levels[level] =
            gh_handle_create(&array_class, call->device, call->where, gh_copy_bytes(&part, sizeof part));
    }
    *out = self->levels[level];
    return NULL;
}

static gh_status drop_handles(gh_call *call, const gh_handle_class *class, const void *handle, uint64_t *out_address) {
    GH_HANDLES_LOCKED;
    record *self;
    GH_RETURN_IF_FAILED(gh_handle_find(call, class, handle, (void **)&self));
    if (self->is_level) return gh_call_misuse(call, cudaErrorInvalidValue, "the array is a level of a mipmapped one");
    *out_address = self->array.texels.address;
    for (size_t i = 0; i < MAX_LEVELS; i++) {
        if (gh_handle_peek(&array_class, self->levels[i])) gh_handle_destroy(self->levels[i], call->where);
    }
    gh_handle_destroy(handle, call->where);
    return NULL;
}

static gh_status destroy(gh_call *call, const gh_handle_class *class, const void *handle) {
    uint64_t address = 0;
    if (!handle) return NULL;
    GH_RETURN_IF_FAILED(gh_capture_admit_unsafe(call));
    GH_RETURN_IF_FAILED(drop_handles(call, class, handle, &address));
    return gh_pointer_free(call->runtime, address, 1U << GH_MEMORY_DEVICE, NULL);
}

GH_CUDA_CALL(cudaFreeArray, (cudaArray_t array), (array)) { return destroy(call, &array_class, array); }

GH_CUDA_CALL(cudaFreeMipmappedArray, (cudaMipmappedArray_t mipmap), (mipmap)) {
    return destroy(call, &mipmap_class, mipmap);
}

GH_CUDA_CALL(cudaArrayGetInfo,
             (struct cudaChannelFormatDesc * format, struct cudaExtent *extent, unsigned *flags, cudaArray_t handle),
             (format, extent, flags, handle)) {
    gh_cuda_array array;
    GH_RETURN_IF_FAILED(gh_call_array(call, handle, &array));
    if (format) *format = array.format;
    if (extent) *extent = array.extent;
    if (flags) *flags = array.flags;
    return NULL;
}

GH_CUDA_CALL(cudaGetChannelDesc, (struct cudaChannelFormatDesc * format, cudaArray_const_t handle), (format, handle)) {
    GH_REQUIRE_POINTER(format);
    gh_cuda_array array;
    GH_RETURN_IF_FAILED(gh_call_array(call, handle, &array));
    *format = array.format;
    return NULL;
}

static bool fits(uint64_t start, uint64_t count, uint64_t size) { return start <= size && count <= size - start; }

gh_status gh_call_array_place(gh_call *call, const gh_cuda_array *array, struct cudaPos position, gh_box box,
                              gh_box_place *out) {
    const gh_texels *texels = &array->texels;
    uint64_t row = gh_row_bytes(texels), depth = (uint64_t)texels->size[2] * texels->layers;
    *out = (gh_box_place){gh_texel_address(texels, position.x, position.y, position.z, 0), row, row * texels->size[1],
                          GH_ON_DEVICE};
    if (fits(position.x, box.width, row) && fits(position.y, box.height, texels->size[1]) &&
        fits(position.z, box.depth, depth))
        return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue,
                          "%zu bytes x %zu x %zu at (%zu, %zu, %zu) leave the array of %zu bytes x %u x %zu",
                          (size_t)box.width, (size_t)box.height, (size_t)box.depth, position.x, position.y, position.z,
                          (size_t)row, texels->size[1], (size_t)depth);
}
