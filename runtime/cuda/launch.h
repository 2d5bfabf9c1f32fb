// Launching kernels.
#pragma once

#include "runtime/cuda/backend.h"

gh_status cuda_launch(gh_backend *backend, gh_queue *queue, const gh_launch *launch);
