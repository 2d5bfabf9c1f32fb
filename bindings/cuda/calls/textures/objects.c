// Texture and surface objects.
#include <stddef.h>

#include "bindings/cuda/calls/device.h"
#include "bindings/cuda/calls/handles.h"
#include "bindings/cuda/calls/textures/arrays.h"
#include "runtime/base/map.h"
#include "runtime/core/doubts.h"

// CUDA 12's struct ends here.
enum { RESOURCE_BYTES = offsetof(struct cudaResourceDesc, res) + sizeof(((struct cudaResourceDesc *)0)->res.pitch2D) };

typedef struct object {
    gh_view view; // the program knows the object by its address
    struct cudaResourceDesc resource;
    struct cudaTextureDesc sampler;
} object;

static gh_map handles_by_address;

static void destroy_object(void *context) {
    object *self = context;
    gh_texture_destroy(&self->view);
    free(self);
}

static const gh_handle_class texture_class = {"a texture object", destroy_object},
                             surface_class = {"a surface object", destroy_object};

static gh_status require_attribute(gh_call *call, int attribute, bool is_divisor, uint64_t value, const char *what) {
    int limit;
    GH_RETURN_IF_FAILED(gh_read_attribute(call->device, attribute, &limit));
    if (is_divisor ? value % (unsigned)limit == 0 : value && value <= (unsigned)limit) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidValue, "%s must be %s %d", what,
                          is_divisor ? "a multiple of" : "from 1 to", limit);
}

static gh_status read_memory(gh_call *call, const struct cudaResourceDesc *resource, gh_texels *out) {
    bool is_pitched = resource->resType == cudaResourceTypePitch2D;
    __auto_type rows = &resource->res.pitch2D;
    __auto_type run = &resource->res.linear;
    *out = (gh_texels){.address = (uintptr_t)(is_pitched ? rows->devPtr : run->devPtr), .layers = 1, .levels = 1};
    GH_RETURN_IF_FAILED(gh_call_format(call, is_pitched ? &rows->desc : &run->desc, out));
    uint64_t width = is_pitched ? rows->width : run->sizeInBytes / gh_texel_bytes(out);
    uint64_t height = is_pitched ? rows->height : 1, pitch = is_pitched ? rows->pitchInBytes : 0;
    gh_pointer_info info = gh_pointer_describe(call->runtime, out->address);
    if (info.kind == GH_MEMORY_PLAIN)
        return gh_call_misuse(call, cudaErrorInvalidValue, "the resource's pointer is in no live allocation");
    GH_RETURN_IF_FAILED(require_attribute(call, cudaDevAttrTextureAlignment, true, out->address - info.start,
                                          "the pointer's offset in its allocation"));
    GH_RETURN_IF_FAILED(require_attribute(call, cudaDevAttrTexturePitchAlignment, true, pitch, "the pitch"));
    GH_RETURN_IF_FAILED(
        require_attribute(call, is_pitched ? cudaDevAttrMaxTexture2DWidth : cudaDevAttrMaxTexture1DLinearWidth, false,
                          width, "the width"));
    GH_RETURN_IF_FAILED(require_attribute(call, cudaDevAttrMaxTexture2DHeight, false, height, "the height"));
    if (is_pitched && (pitch < width * gh_texel_bytes(out) || pitch > INT32_MAX))
        return gh_call_misuse(call, cudaErrorInvalidValue, "the pitch, %zu, does not suit the width", (size_t)pitch);
    memcpy(out->size, (uint32_t[]){(uint32_t)width, (uint32_t)height, 1}, sizeof out->size);
    out->pitch = (uint32_t)pitch;
    return NULL;
}

static gh_status read_resource(gh_call *call, const struct cudaResourceDesc *resource, gh_cuda_array *out) {
    GH_REQUIRE_POINTER(resource);
    switch (resource->resType) {
    case cudaResourceTypeArray: return gh_call_array(call, resource->res.array.array, out);
    case cudaResourceTypeMipmappedArray: return gh_call_mipmap(call, resource->res.mipmap.mipmap, out);
    case cudaResourceTypeLinear:
    case cudaResourceTypePitch2D: return read_memory(call, resource, &out->texels);
    default: return gh_call_misuse(call, cudaErrorInvalidValue, "%d is no type of resource", (int)resource->resType);
    }
}

static gh_status read_sampler(gh_call *call, const struct cudaTextureDesc *sampler, gh_texture *out) {
    GH_REQUIRE_POINTER(sampler);
    bool is_float = out->texels.kind == GH_FLOAT_CHANNELS;
    out->filters = sampler->filterMode == cudaFilterModeLinear && !out->is_buffer;
    out->filters_levels = sampler->mipmapFilterMode == cudaFilterModeLinear;
    out->has_normalised_coordinates = sampler->normalizedCoords && !out->is_buffer;
    out->reads_normalised =
        sampler->readMode == cudaReadModeNormalizedFloat && !is_float && out->texels.channel_bytes < 4;
    out->is_srgb = sampler->sRGB && out->reads_normalised && out->texels.kind == GH_UNSIGNED_CHANNELS &&
                   out->texels.channel_bytes == 1;
    out->level_bias = sampler->mipmapLevelBias;
    out->least_level = sampler->minMipmapLevelClamp;
    out->greatest_level = sampler->maxMipmapLevelClamp;
    memcpy(out->border, sampler->borderColor, sizeof out->border);
    for (int axis = 0; axis < 3; axis++) {
        unsigned mode = sampler->addressMode[axis];
        if (mode > GH_BORDER) return gh_call_misuse(call, cudaErrorInvalidValue, "%u is no address mode", mode);
        out->address_modes[axis] = (uint8_t)(out->has_normalised_coordinates || mode == GH_BORDER ? mode : GH_CLAMP);
    }
    if (out->filters && sampler->seamlessCubemap)
        return gh_call_unsupported(call, "a cube cannot be filtered seamlessly");
    if (!out->filters || is_float || out->reads_normalised) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidFilterSetting, "only a texture that is read as floats can be filtered");
}

static gh_status create(gh_call *call, unsigned long long *out, const gh_texture *texture,
                        const struct cudaResourceDesc *resource, const struct cudaTextureDesc *sampler) {
    GH_REQUIRE_POINTER(out);
    object made = {.sampler = *sampler};
    memcpy(&made.resource, resource, RESOURCE_BYTES);
    GH_RETURN_IF_FAILED(gh_texture_create(call->device, texture, &made.view));
    *out = gh_buffer_address(made.view);
    GH_HANDLES_LOCKED;
    const gh_handle_class *class = texture->magic == GH_SURFACE_MAGIC ? &surface_class : &texture_class;
    gh_map_set(&handles_by_address, out, sizeof *out,
               gh_handle_create(class, call->device, call->where, gh_copy_bytes(&made, sizeof made)));
    return NULL;
}

GH_CUDA_CALL(cudaCreateTextureObject,
             (cudaTextureObject_t * out, const struct cudaResourceDesc *resource, const struct cudaTextureDesc *sampler,
              const struct cudaResourceViewDesc *view),
             (out, resource, sampler, view)) {
    gh_cuda_array array = {0};
    if (view) return gh_call_unsupported(call, "gpuharness does not have resource views");
    GH_RETURN_IF_FAILED(read_resource(call, resource, &array));
    gh_texture texture = {.magic = GH_TEXTURE_MAGIC,
                          .is_buffer = resource->resType == cudaResourceTypeLinear,
                          .texels = array.texels,
                          .is_layered = array.flags & cudaArrayLayered,
                          .is_cube = array.flags & cudaArrayCubemap};
    GH_RETURN_IF_FAILED(read_sampler(call, sampler, &texture));
    return create(call, out, &texture, resource, sampler);
}

GH_CUDA_CALL(cudaCreateSurfaceObject, (cudaSurfaceObject_t * out, const struct cudaResourceDesc *resource),
             (out, resource)) {
    gh_cuda_array array;
    GH_RETURN_IF_FAILED(read_resource(call, resource, &array));
    if (resource->resType != cudaResourceTypeArray)
        return gh_call_misuse(call, cudaErrorInvalidValue, "a surface's resource must be an array");
    // The reference asks for the flag, but names no error for its lack.
    if (!(array.flags & cudaArraySurfaceLoadStore)) {
        GH_RETURN_IF_FAILED(
            gh_doubt(call->runtime, gh_fail(GH_INVALID_ARGUMENT,
                                            "%s: the array was not made with cudaArraySurfaceLoadStore", call->name)));
    }
    gh_texture surface = {.magic = GH_SURFACE_MAGIC, .texels = array.texels};
    return create(call, out, &surface, resource, &(struct cudaTextureDesc){0});
}

// Declares `handle` and `self`, and holds the lock until the end of the block.
#define WITH_OBJECT(class, address) \
    GH_HANDLES_LOCKED; \
    void *handle = gh_map_get(&handles_by_address, &(address), sizeof(address)); \
    object *self; \
    GH_RETURN_IF_FAILED( \
        gh_call_fail_as(call, cudaErrorInvalidValue, \
                        gh_handle_find(call, class, handle ? handle : gh_pointer_to(address), (void **)&self)))

static gh_status destroy(gh_call *call, const gh_handle_class *class, unsigned long long address) {
    if (!address) return NULL;
    WITH_OBJECT(class, address);
    bool is_in_use = gh_texture_is_in_use(self->view);
    gh_handle_destroy(handle, call->where);
    // The reference does not say that the call waits.
    return is_in_use ? gh_doubt(call->runtime,
                                gh_fail(GH_USE_AFTER_FREE, "%s: nothing has waited for a kernel that uses the object",
                                        call->name))
                     : NULL;
}

static gh_status get_resource(gh_call *call, const gh_handle_class *class, unsigned long long address,
                              struct cudaResourceDesc *out) {
    GH_REQUIRE_POINTER(out);
    WITH_OBJECT(class, address);
    memcpy(out, &self->resource, RESOURCE_BYTES);
    return NULL;
}

GH_CUDA_CALL(cudaDestroyTextureObject, (cudaTextureObject_t texture), (texture)) {
    return destroy(call, &texture_class, texture);
}

GH_CUDA_CALL(cudaDestroySurfaceObject, (cudaSurfaceObject_t surface), (surface)) {
    return destroy(call, &surface_class, surface);
}

GH_CUDA_CALL(cudaGetTextureObjectResourceDesc, (struct cudaResourceDesc * out, cudaTextureObject_t texture),
             (out, texture)) {
    return get_resource(call, &texture_class, texture, out);
}

GH_CUDA_CALL(cudaGetSurfaceObjectResourceDesc, (struct cudaResourceDesc * out, cudaSurfaceObject_t surface),
             (out, surface)) {
    return get_resource(call, &surface_class, surface, out);
}

GH_CUDA_CALL(cudaGetTextureObjectTextureDesc, (struct cudaTextureDesc * out, cudaTextureObject_t texture),
             (out, texture)) {
    GH_REQUIRE_POINTER(out);
    WITH_OBJECT(&texture_class, texture);
    *out = self->sampler;
    return NULL;
}

GH_CUDA_CALL(cudaDeviceGetTexture1DLinearMaxWidth,
             (size_t * out, const struct cudaChannelFormatDesc *format, int ordinal), (out, format, ordinal)) {
    GH_REQUIRE_POINTER(out);
    gh_device *device;
    int width;
    GH_RETURN_IF_FAILED(gh_call_format(call, format, &(gh_texels){0}));
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    GH_RETURN_IF_FAILED(gh_read_attribute(device, cudaDevAttrMaxTexture1DLinearWidth, &width));
    *out = (size_t)width;
    return NULL;
}
