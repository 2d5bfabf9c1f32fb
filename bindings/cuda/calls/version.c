// Versions, and the driver's functions that the Runtime hands out.
#include "bindings/cuda/calls/tensor_map.h"
#include "bindings/cuda/engine/call.h"

// The releases whose functions front/names.txt lists.
enum { VERSION_12 = 12090, VERSION_13 = 13000 };

static gh_status give_version(gh_call *call, int *version, int value) {
    GH_REQUIRE_POINTER(version);
    *version = value;
    return NULL;
}

GH_CUDA_QUERY_IN(12, cudaRuntimeGetVersion, (int *version), (version)) {
    return give_version(call, version, VERSION_12);
}

GH_CUDA_QUERY_IN(13, cudaRuntimeGetVersion, (int *version), (version)) {
    return give_version(call, version, VERSION_13);
}

GH_CUDA_QUERY(cudaDriverGetVersion, (int *version), (version)) { return give_version(call, version, VERSION_13); }

static gh_status get_entry_point(gh_call *call, const char *symbol, void **funcPtr,
                                 enum cudaDriverEntryPointQueryResult *result) {
    GH_REQUIRE_POINTER(symbol);
    GH_REQUIRE_POINTER(funcPtr);
    gh_cudart_function function = gh_tensor_map_entry_point(symbol);
    memcpy((void *)funcPtr, (const void *)&function, sizeof function);
    if (result) *result = function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return function ? NULL : gh_call_unsupported(call, "gpuharness does not have the driver's %.100s", symbol);
}

GH_CUDA_QUERY_IN(0, cudaGetDriverEntryPoint,
                 (const char *symbol, void **function, unsigned long long flags,
                  enum cudaDriverEntryPointQueryResult *result),
                 (symbol, function, flags, result)) {
    if (flags > cudaEnablePerThreadDefaultStream)
        return gh_call_misuse(call, cudaErrorInvalidValue, "unknown flags %#llx", flags);
    return get_entry_point(call, symbol, function, result);
}

GH_CUDA_QUERY_IN(0, cudaGetDriverEntryPointByVersion,
                 (const char *symbol, void **function, unsigned version, unsigned long long flags,
                  enum cudaDriverEntryPointQueryResult *result),
                 (symbol, function, version, flags, result)) {
    if (flags > cudaEnablePerThreadDefaultStream)
        return gh_call_misuse(call, cudaErrorInvalidValue, "unknown flags %#llx", flags);
    if (version > VERSION_13) return gh_call_answer(call, cudaErrorInvalidValue);
    return get_entry_point(call, symbol, function, result);
}
