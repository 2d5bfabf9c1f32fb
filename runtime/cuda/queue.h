// Streams, and the copies and fills on them.
#pragma once

#include "runtime/cuda/backend.h"

gh_status cuda_create_queue(gh_backend *backend, int device, gh_queue **out);
gh_status cuda_destroy_queue(gh_backend *backend, gh_queue *queue);
gh_status cuda_poison(gh_backend *backend, gh_queue *queue, uint64_t address, uint64_t bytes);
gh_status cuda_copy(gh_backend *backend, gh_queue *queue, gh_endpoint to, gh_endpoint from, uint64_t bytes);
// Whether no queue has work left, so that a call which waits for the devices would return at once.
GH_MUST_USE gh_status cuda_is_idle(cuda_backend *cuda, bool *out_idle);
