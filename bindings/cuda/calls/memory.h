// Memory, as the other calls need it.
#pragma once

#include "bindings/cuda/engine/call.h"
#include "runtime/core/pointers.h"

// Frees all the memory of the call's device, and ends its access to peers, for cudaDeviceReset. Its pools go with its
// other handles.
GH_MUST_USE gh_status gh_release_device_memory(gh_call *call);

// For a __managed__ variable, once its module is loaded.
void gh_adopt_managed_variable(gh_view variable);

// Names the memory by the place of the call. No bytes give a null pointer. Without an allocator it is the device's.
GH_MUST_USE gh_status gh_call_allocate(gh_call *call, gh_pointer_request request, void **out);
// Checks a cudaMemcpyKind, and says where it puts each side.
GH_MUST_USE gh_status gh_call_direction(gh_call *call, enum cudaMemcpyKind kind, gh_box_place *to, gh_box_place *from);
// A copy on the stream of that handle.
GH_MUST_USE gh_status gh_call_copy(gh_call *call, gh_box_place to, gh_box_place from, gh_box box, cudaStream_t handle,
                                   bool is_async);
// The device of a location, which must be one.
GH_MUST_USE gh_status gh_call_device_at(gh_call *call, const struct cudaMemLocation *location, gh_device **out);

// A device reaches a peer's memory while it has a reason to.
typedef enum gh_reach_reason { GH_PEER_ENABLED = 1, GH_POOL_SHARED = 2 } gh_reach_reason;
GH_MUST_USE gh_status gh_call_set_reach(gh_device *device, gh_device *peer, gh_reach_reason reason, bool holds);
GH_MUST_USE gh_status gh_reset_peers(gh_call *call);
// The managed allocation that started there has been freed.
void gh_forget_advice(uint64_t start);

static inline void *gh_pointer_to(uint64_t address) {
    return (void *)(uintptr_t)address;
} // NOLINT(performance-no-int-to-ptr)
