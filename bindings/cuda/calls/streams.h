// Streams, as the other calls need them.
#pragma once

#include "bindings/cuda/engine/call.h"
#include "runtime/core/stream.h"

// The stream that a handle means in this call, as a reference for the caller to release. A bad handle is a misuse.
GH_MUST_USE gh_status gh_call_stream(gh_call *call, cudaStream_t handle, gh_stream **out);
