// Triton's tensor descriptors that are made on the host, as the arguments of its kernels.
#pragma once

#include "runtime/core/tensor_map.h"
#include "runtime/triton/call.h"

// Makes the tensor map for a descriptor of `buffer`. The caller frees `out`.
GH_MUST_USE gh_status gh_triton_tensor_map(gh_device *device, const gh_triton_descriptor *descriptor, gh_view buffer,
                                           gh_struct *out);

// What the caller of a kernel says of a tensor. As in Python, the innermost dimension is the last.
typedef struct gh_triton_tensor {
    gh_view buffer;
    uint32_t rank;
    uint64_t shape[GH_TRITON_MAX_RANK], strides[GH_TRITON_MAX_RANK]; // in elements
    bool pads_with_nan, rounds_to_tf32;
} gh_triton_tensor;

enum { GH_TRITON_MAX_PARTS = 3 + 4 * GH_TRITON_MAX_RANK };

// The kernel's parameters that one descriptor has become.
typedef struct gh_triton_parts {
    gh_argument items[GH_TRITON_MAX_PARTS];
    size_t count;
} gh_triton_parts;

// Gives the arguments for a descriptor that starts at the kernel's parameter `first`. `layout` is what the compiler
// chose for it, or NULL if it made plain loads and stores of it. The parts borrow from `map`, which the caller frees.
GH_MUST_USE gh_status gh_triton_split_tensor(gh_device *device, const gh_kernel *kernel, size_t first,
                                             const gh_triton_layout *layout, const gh_triton_tensor *tensor,
                                             gh_struct *map, gh_triton_parts *out);
