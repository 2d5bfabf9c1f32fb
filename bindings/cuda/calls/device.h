// What the calls about kernels need to know of a device.
#pragma once

#include "bindings/cuda/engine/call.h"
#include "runtime/core/attributes.h"

// The value of a cudaDeviceAttr: the driver's, or else a typical card's. GH_INVALID_ARGUMENT if there is none.
GH_MUST_USE gh_status gh_read_attribute(gh_device *device, int attribute, int *out);
// Notes a launch, after which the buffers that the kernel uses for printf and malloc cannot be resized.
void gh_note_launch(gh_device *device, const gh_kernel_attributes *kernel);
