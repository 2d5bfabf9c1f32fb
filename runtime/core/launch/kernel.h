// A kernel's interface.
#pragma once

#include "runtime/core/launch/launch.h"

GH_MUST_USE gh_status gh_kernel_create(gh_module *module, const gh_loaded_image *image,
                                       const gh_program_kernel *declared, gh_kernel **out);
void gh_kernel_free(void *kernel);
// What the kernel does through the 8 bytes at `offset` of a parameter. Without PTX, all that its signature allows.
ptx_use gh_kernel_pointer_use(const gh_kernel *kernel, size_t parameter, uint64_t offset);
// The layout of a struct parameter, which lasts as long as the kernel. It may compile, so do not hold the lock.
GH_MUST_USE gh_status gh_kernel_layout(gh_kernel *kernel, size_t index, const gh_layout **out);
gh_type gh_integer_of_size(uint32_t size, bool is_signed);
