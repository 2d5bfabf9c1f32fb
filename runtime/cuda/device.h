// Starting the driver and its devices.
#pragma once

#include "runtime/cuda/backend.h"

// Makes the device current on this thread, starting it if need be. Fails with the fault once there is one.
GH_MUST_USE gh_status cuda_use(cuda_backend *cuda, int device);
gh_status cuda_describe(gh_backend *backend, int device, gh_device_info *out);
// How many devices there are, or what the user can do about there being none.
GH_MUST_USE gh_status cuda_start_driver(int *out_device_count);
