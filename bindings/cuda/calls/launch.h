// Launching a kernel, as the other calls need it.
#pragma once

#include "bindings/cuda/engine/call.h"
#include "runtime/core/launch.h"

// What cudaLaunchKernel does. `function` stands for a registered kernel on the host.
GH_MUST_USE gh_status gh_call_launch(gh_call *call, const void *function, gh_launch_shape shape, void **args,
                                     cudaStream_t handle);
