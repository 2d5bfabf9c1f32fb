// CUDA's arrays. Here one is plain device memory, with its texels row by row, so every check applies to it.
#pragma once

#include "bindings/cuda/calls/memory.h"
#include "runtime/base/texture.h"

typedef struct gh_cuda_array {
    gh_texels texels;
    struct cudaChannelFormatDesc format;
    struct cudaExtent extent; // as the program gave it
    unsigned flags;
} gh_cuda_array;

// A bad handle is a misuse.
GH_MUST_USE gh_status gh_call_array(gh_call *call, cudaArray_const_t handle, gh_cuda_array *out);
GH_MUST_USE gh_status gh_call_mipmap(gh_call *call, cudaMipmappedArray_const_t handle, gh_cuda_array *out);
// Sets the texels' channels.
GH_MUST_USE gh_status gh_call_format(gh_call *call, const struct cudaChannelFormatDesc *format, gh_texels *out);
// Where a box lies in the array. `x` counts bytes, as the box's width does; `z` counts layers too.
GH_MUST_USE gh_status gh_call_array_place(gh_call *call, const gh_cuda_array *array, struct cudaPos position,
                                          gh_box box, gh_box_place *out);
