// Markers, as CUDA events.
#pragma once

#include "runtime/cuda/backend.h"

gh_status cuda_record(gh_backend *backend, gh_queue *queue, bool timed, gh_marker **out);
gh_status cuda_wait(gh_backend *backend, gh_queue *queue, gh_marker *marker);
gh_status cuda_poll(gh_backend *backend, gh_marker *marker, bool *out_reached);
gh_status cuda_elapsed(gh_backend *backend, gh_marker *start, gh_marker *end, double *out_milliseconds);
gh_status cuda_release_marker(gh_backend *backend, gh_marker *marker);
GH_MUST_USE gh_status cuda_destroy_spare_events(cuda_backend *cuda, int device);
