// The kernels and variables that a program has registered.
#pragma once

#include "bindings/cuda/engine/call.h"
#include "runtime/core/attributes.h"

// A kernel as it is loaded on one device, with what the program has set for it.
typedef struct gh_loaded_kernel {
    const char *symbol;
    gh_kernel *kernel;
    gh_kernel_attributes attributes;
    _Atomic int dynamic_shared_limit, carveout, cluster[3], cluster_policy;
    _Atomic bool allows_large_clusters;
} gh_loaded_kernel;

// Registers kernels of the engine's own, as a program does its. `&symbols[i]` then stands for each on the host. All
// the arguments must last.
void gh_register_own_kernels(const char *name, const void *fatbin, const char *const *symbols, size_t count);
// Loads the kernel on the call's device. `function` is its address on the host, or its handle. The result lasts until
// the device is reset or the kernel's library is unloaded.
GH_MUST_USE gh_status gh_call_kernel(gh_call *call, const void *function, gh_loaded_kernel **out);
// The bytes of the variable whose stand-in on the host is at `symbol`, as a reference for the caller to release.
GH_MUST_USE gh_status gh_call_symbol(gh_call *call, const void *symbol, gh_view *out);
// Drops the modules of the call's device, so that its variables and kernels start afresh.
GH_MUST_USE gh_status gh_reset_modules(gh_call *call);
// Drops those of every device, as must be done before the runtime is closed.
void gh_unload_modules(void);
