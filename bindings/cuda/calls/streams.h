// Streams, as the other calls need them.
#pragma once

#include "bindings/cuda/engine/call.h"
#include "runtime/core/stream.h"

// The stream that a handle means in this call, as a reference for the caller to release. A bad handle is a misuse.
GH_MUST_USE gh_status gh_call_stream(gh_call *call, cudaStream_t handle, gh_stream **out);
// The same for a call that cannot be captured, and for one that only names the stream and so breaks no rule of a
// capture.
GH_MUST_USE gh_status gh_call_live_stream(gh_call *call, cudaStream_t handle, gh_stream **out);
GH_MUST_USE gh_status gh_call_named_stream(gh_call *call, cudaStream_t handle, gh_stream **out);
// Destroys the streams and events of the call's device, for cudaDeviceReset.
GH_MUST_USE gh_status gh_destroy_device_streams(gh_call *call);

// The handle by which a library knows a scenario's stream. It keeps the stream until gh_forget_streams.
cudaStream_t gh_stream_handle(gh_stream *stream);
// Destroys every stream's and event's handle, before an adopted runtime is closed.
void gh_forget_streams(void);
