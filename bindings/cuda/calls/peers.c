// One device's kernels reaching another's memory.
#include "bindings/cuda/calls/memory.h"

enum { MAX_DEVICES = 64 };

static _Atomic unsigned reasons[MAX_DEVICES][MAX_DEVICES]; // gh_reach_reason bits

static _Atomic unsigned *reasons_of(const gh_device *device, const gh_device *peer) {
    return &reasons[gh_device_ordinal(device) % MAX_DEVICES][gh_device_ordinal(peer) % MAX_DEVICES];
}

gh_status gh_call_set_reach(gh_device *device, gh_device *peer, gh_reach_reason reason, bool holds) {
    _Atomic unsigned *known = reasons_of(device, peer);
    unsigned before = holds ? atomic_fetch_or(known, reason) : atomic_fetch_and(known, ~(unsigned)reason);
    if (before != (holds ? 0 : reason)) return NULL;
    gh_status status = gh_device_set_reach(device, peer, holds);
    if (status) *known = before;
    return status;
}

gh_status gh_reset_peers(gh_call *call) {
    gh_device *peer;
    for (int ordinal = 0; (peer = gh_runtime_device(call->runtime, ordinal)); ordinal++) {
        GH_RETURN_IF_FAILED(gh_call_set_reach(call->device, peer, GH_PEER_ENABLED, false));
        GH_RETURN_IF_FAILED(gh_call_set_reach(peer, call->device, GH_PEER_ENABLED, false));
        GH_RETURN_IF_FAILED(gh_call_set_reach(peer, call->device, GH_POOL_SHARED, false));
    }
    return NULL;
}

static gh_status can_reach(gh_call *call, int ordinal, int peer_ordinal, bool *out) {
    gh_device *device, *peer;
    *out = false;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &device));
    GH_RETURN_IF_FAILED(gh_call_device(call, peer_ordinal, &peer));
    return device == peer ? NULL : gh_device_can_reach(device, peer, out);
}

GH_CUDA_CALL(cudaDeviceCanAccessPeer, (int *out, int device, int peer), (out, device, peer)) {
    GH_REQUIRE_POINTER(out);
    bool can;
    GH_RETURN_IF_FAILED(can_reach(call, device, peer, &can));
    *out = can;
    return NULL;
}

GH_CUDA_CALL(cudaDeviceGetP2PAttribute, (int *out, enum cudaDeviceP2PAttr attribute, int device, int peer),
             (out, attribute, device, peer)) {
    enum { LAST_ATTRIBUTE = 5 };
    GH_REQUIRE_POINTER(out);
    bool can;
    GH_RETURN_IF_FAILED(can_reach(call, device, peer, &can));
    if (device == peer) return gh_call_misuse(call, cudaErrorInvalidDevice, "device %d is not its own peer", device);
    if (attribute < cudaDevP2PAttrPerformanceRank || (int)attribute > LAST_ATTRIBUTE) {
        return gh_call_misuse(call, cudaErrorInvalidValue, "%d is no cudaDeviceP2PAttr", (int)attribute);
    }
    // A link promises no atomic operations, and all rank alike.
    *out = attribute == cudaDevP2PAttrAccessSupported && can;
    return NULL;
}

// Programs enable every pair and then look at the answers, so those are no findings.
GH_CUDA_CALL(cudaDeviceEnablePeerAccess, (int ordinal, unsigned flags), (ordinal, flags)) {
    if (flags) return gh_call_misuse(call, cudaErrorInvalidValue, "the flags are %u, and must be 0", flags);
    bool can;
    GH_RETURN_IF_FAILED(can_reach(call, gh_device_ordinal(call->device), ordinal, &can));
    gh_device *peer = gh_runtime_device(call->runtime, ordinal);
    if (!can) return gh_call_answer(call, cudaErrorInvalidDevice);
    if (*reasons_of(call->device, peer) & GH_PEER_ENABLED)
        return gh_call_answer(call, cudaErrorPeerAccessAlreadyEnabled);
    return gh_call_set_reach(call->device, peer, GH_PEER_ENABLED, true);
}

GH_CUDA_CALL(cudaDeviceDisablePeerAccess, (int ordinal), (ordinal)) {
    gh_device *peer;
    GH_RETURN_IF_FAILED(gh_call_device(call, ordinal, &peer));
    if (!(*reasons_of(call->device, peer) & GH_PEER_ENABLED))
        return gh_call_answer(call, cudaErrorPeerAccessNotEnabled);
    return gh_call_set_reach(call->device, peer, GH_PEER_ENABLED, false);
}
