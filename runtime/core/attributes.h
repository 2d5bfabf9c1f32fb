// What a program may ask about a device or a kernel, beyond what the core itself needs.
#pragma once

#include "runtime/core/module.h"

// Whether the device has a driver, which then answers the next two. They go by CUDA's numbers.
bool gh_device_has_driver(const gh_device *device);
GH_MUST_USE gh_status gh_device_attribute(gh_device *device, int attribute, int *out);
GH_MUST_USE gh_status gh_device_set_limit(gh_device *device, int limit, size_t value);

// What is not known is 0.
typedef struct gh_kernel_attributes {
    int max_threads; // by its launch bounds and, if a driver said so, its registers
    int registers, static_shared_bytes, local_bytes, constant_bytes;
    int ptx_arch, binary_arch; // 80 for sm_80
    int needs_cluster_size, required_cluster[3], max_cluster_blocks;
    bool prints, allocates; // it calls printf, or malloc or free
} gh_kernel_attributes;

GH_MUST_USE gh_status gh_kernel_read_attributes(gh_kernel *kernel, gh_kernel_attributes *out);
