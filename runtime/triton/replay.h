// Running Triton's kernels on a device.
#pragma once

#include "runtime/core/checks.h"
#include "runtime/core/launch.h"
#include "runtime/triton/call.h"

typedef struct gh_triton_replay {
    gh_stream *stream;
    const gh_view *buffers; // one for each array parameter: operands, then results
    size_t buffer_count;
    gh_compare_options tolerance; // between candidates; only its `rtol` and `atol` count
} gh_triton_replay;

// Queues one config of the call as jaxlib would launch it. Nothing happens unless every check passes.
GH_MUST_USE gh_status gh_triton_replay_config(const gh_triton_replay *replay, const gh_triton_call *call, size_t index);

// The same for a plain call. For an autotuned one it waits for the stream and runs each candidate that fits the device
// from the same contents, leaving the last one's results. If any differ from the first one's, that is a GH_MISMATCH.
GH_MUST_USE gh_status gh_triton_replay_call(const gh_triton_replay *replay, const gh_triton_call *call);
