// Addresses that a client keeps for later work, as a graph does.
#include "runtime/core/launch/kernel.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/storage/addresses.h"

bool gh_kernel_follows_word(const gh_kernel *kernel, size_t index, uint32_t offset) {
    ptx_use use = gh_kernel_pointer_use(kernel, index, offset);
    return use.is_address && use.direct;
}

bool gh_pointer_is_still_held(const gh_held_pointer *held) {
    gh_runtime *runtime = held->view.storage->runtime;
    GH_LOCKED(runtime);
    const gh_storage *now = gh_address_lookup(runtime, held->address).storage;
    // While the address still leads to the freed memory, the work's own checks can tell whether it is used.
    if (now == held->view.storage) return true;
    gh_op_label label = gh_new_op_label(runtime, "graph's node");
    gh_report_late_use(held->view, &label);
    return false;
}
