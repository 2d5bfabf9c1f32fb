// Which code a device can run.
#pragma once

#include "runtime/core/module.h"

// `target` is a name such as "sm_80", "sm_90a" or "sm_100f". Fails with GH_UNSUPPORTED if the device cannot run code
// that was built for it, and with GH_INVALID_ARGUMENT if it is no such name.
GH_MUST_USE gh_status gh_device_require_target(const gh_device *device, const char *target);
// Fails with GH_UNSUPPORTED if the kernel is for another architecture, or its device lacks one of its instructions.
GH_MUST_USE gh_status gh_kernel_require_runnable(const gh_kernel *kernel);
