// Stream capture, and its rules. Breaking one is a misuse, and invalidates the captures concerned: their later work is
// refused with no further finding, and they end without a graph.
//
// Every function takes the handles' lock.
#pragma once

#include "bindings/cuda/calls/graphs/graph.h"

// What an event stands for once it has been recorded in a capture. All zeros is none.
typedef struct gh_capture_point {
    uint64_t capture;
    gh_edges dependencies; // valid while that capture lasts
} gh_capture_point;

bool gh_is_capturing(const gh_stream *stream);
// These two are for a stream that is capturing.
GH_MUST_USE gh_status gh_capture_job(gh_call *call, gh_stream *stream, const gh_job *job);
GH_MUST_USE gh_status gh_capture_record(gh_call *call, gh_stream *stream, gh_capture_point *out);
// Has any stream wait for the point, and so join its capture.
GH_MUST_USE gh_status gh_capture_wait(gh_call *call, gh_stream *stream, const gh_capture_point *point);
// The stream is being destroyed.
void gh_capture_forget(const gh_stream *stream);

// Each of these fails if the call breaks a rule.
// It uses the stream; if that is the legacy one, no blocking stream may be capturing.
GH_MUST_USE gh_status gh_capture_admit_use(gh_call *call, const gh_stream *stream);
// It cannot be captured. `why` follows the call's name.
GH_MUST_USE gh_status gh_capture_refuse(gh_call *call, const gh_stream *stream, cudaError_t code, const char *why);
// It waits for the point or asks about it.
GH_MUST_USE gh_status gh_capture_refuse_point(gh_call *call, const gh_capture_point *point);
// It waits for the call's whole device.
GH_MUST_USE gh_status gh_capture_admit_device_sync(gh_call *call);
// It is what CUDA calls potentially unsafe, such as cudaMalloc, which the modes of the thread and the captures decide.
GH_MUST_USE gh_status gh_capture_admit_unsafe(gh_call *call);
