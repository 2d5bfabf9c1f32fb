#include "runtime/triton/descriptor.h"

#include <inttypes.h>

enum { L2_PROMOTION_128 = 2 }; // as Triton's launcher asks for

static gh_status make_map(gh_device *device, const gh_triton_descriptor *descriptor, uint64_t element_bytes,
                          gh_view buffer, gh_struct *out) {
    uint32_t rank = descriptor->rank;
    if (!rank) return gh_fail(GH_UNSUPPORTED, "the tensor descriptor is empty, or not for an NVIDIA GPU");
    if (descriptor->strides[rank - 1] != 1) {
        return gh_fail(GH_INVALID_ARGUMENT, "a tensor descriptor's last stride must be 1, but is %" PRIu64,
                       descriptor->strides[rank - 1]);
    }
    gh_tensor_map map = {.element = descriptor->elem_type,
                         .swizzle = descriptor->swizzle,
                         .fill = descriptor->oob_fill,
                         .l2_promotion = L2_PROMOTION_128,
                         .rank = rank};
    for (uint32_t i = 0, from = rank - 1; i < rank; i++, from--) {
        map.shape[i] = descriptor->shape[from];
        map.box[i] = descriptor->block_shape[from];
        map.element_strides[i] = 1;
        if (i && __builtin_mul_overflow(descriptor->strides[from], element_bytes, &map.strides[i - 1]))
            return gh_fail(GH_INVALID_ARGUMENT, "a tensor descriptor's stride does not fit 64 bits");
    }
    return gh_tensor_map_argument(device, buffer, map, out);
}

// Triton keeps values of 4 and 6 bits in tensors of bytes.
static uint64_t bytes_of(uint32_t element) { return element < GH_TENSOR_B4 ? gh_tensor_element_bits(element) / 8 : 1; }

gh_status gh_triton_tensor_map(gh_device *device, const gh_triton_descriptor *descriptor, gh_view buffer,
                               gh_struct *out) {
    return make_map(device, descriptor, bytes_of(descriptor->elem_type), buffer, out);
}

static gh_status map_tensor(gh_device *device, const gh_triton_layout *layout, const gh_triton_tensor *tensor,
                            gh_struct *out) {
    if (layout->is_im2col)
        return gh_fail(GH_UNSUPPORTED, "it is for im2col; pass a tensor map, its shape and its strides");
    if (layout->rank != tensor->rank)
        return gh_fail(GH_INVALID_ARGUMENT, "it has %u dimensions, but the kernel takes %u", tensor->rank,
                       layout->rank);
    gh_tensor_element element = gh_tensor_element_of_ptx(layout->element);
    gh_type type = tensor->buffer.type;
    if (type != GH_U8 && gh_type_size(type) != bytes_of(element)) {
        return gh_fail(GH_INVALID_ARGUMENT, "its buffer holds %s, but the kernel takes elements of %" PRIu64 " bytes",
                       gh_type_names[type], bytes_of(element));
    }
    gh_triton_descriptor descriptor = {.elem_type = tensor->rounds_to_tf32 ? GH_TENSOR_TF32 : element,
                                       .swizzle = layout->swizzle,
                                       .oob_fill = tensor->pads_with_nan,
                                       .rank = tensor->rank};
    memcpy(descriptor.shape, tensor->shape, sizeof descriptor.shape);
    memcpy(descriptor.strides, tensor->strides, sizeof descriptor.strides);
    for (uint32_t i = 0; i < layout->rank; i++) descriptor.block_shape[i] = layout->block[i];
    if (element == GH_TENSOR_B4_PADDED) descriptor.shape[tensor->rank - 1] *= 2;
    return make_map(device, &descriptor, bytes_of(element), tensor->buffer, out);
}

static void add_sizes(const gh_triton_tensor *tensor, gh_triton_parts *out) {
    for (uint32_t i = 0; i < 2 * tensor->rank; i++) {
        uint64_t size = i < tensor->rank ? tensor->shape[i] : tensor->strides[i - tensor->rank];
        out->items[out->count++] = (gh_argument){GH_ARGUMENT_NUMBER, .number = gh_integer((int64_t)size)};
    }
}

// Each of these flags came with another release of Triton, so the kernel's parameters tell which it has.
static void add_flags(const gh_kernel *kernel, size_t first, const gh_triton_tensor *tensor, gh_triton_parts *out) {
    const bool flags[] = {tensor->pads_with_nan, tensor->rounds_to_tf32};
    size_t count;
    const gh_parameter *parameters = gh_kernel_parameters(kernel, &count);
    for (size_t i = 0; i < GH_COUNT(flags); i++) {
        if (first + out->count >= count || parameters[first + out->count].slot.size != 1) return;
        out->items[out->count++] = (gh_argument){GH_ARGUMENT_SCALAR, .scalar = {GH_U8, {flags[i]}}};
    }
}

gh_status gh_triton_split_tensor(gh_device *device, const gh_kernel *kernel, size_t first,
                                 const gh_triton_layout *layout, const gh_triton_tensor *tensor, gh_struct *map,
                                 gh_triton_parts *out) {
    out->count = 1;
    if (layout) {
        GH_RETURN_IF_FAILED(map_tensor(device, layout, tensor, map));
        out->items[0] = (gh_argument){GH_ARGUMENT_STRUCT, .structure = map};
    } else {
        out->items[0] = (gh_argument){GH_ARGUMENT_VIEW, .view = tensor->buffer};
        add_sizes(tensor, out);
        add_flags(kernel, first, tensor, out);
    }
    add_sizes(tensor, out);
    return NULL;
}
