#include "runtime/core/attributes.h"

#include "runtime/compile/resources.h"
#include "runtime/core/launch/launch.h"
#include "runtime/core/schedule/device_loss.h"

// As in CUfunction_attribute.
enum { CONSTANT_BYTES = 2, LOCAL_BYTES = 3, REGISTERS = 4, PTX_ARCH = 5, BINARY_ARCH = 6 };

bool gh_device_has_driver(const gh_device *device) { return device->runtime->backend->calls->device_attribute; }

gh_status gh_device_attribute(gh_device *device, int attribute, int *out) {
    GH_LOCKED(device->runtime);
    return gh_store_and_deliver_fault(device->runtime,
                                      GH_BACKEND(device->runtime, device_attribute, device->ordinal, attribute, out));
}

gh_status gh_device_set_limit(gh_device *device, int limit, size_t value) {
    GH_LOCKED(device->runtime);
    return gh_store_and_deliver_fault(device->runtime,
                                      GH_BACKEND(device->runtime, set_limit, device->ordinal, limit, value));
}

static void read_ptx(const ptx_module *tree, const ptx_function *kernel, gh_kernel_attributes *out) {
    out->ptx_arch = (int)tree->arch;
    out->needs_cluster_size = kernel->explicit_cluster;
    out->max_cluster_blocks = (int)kernel->max_cluster_rank;
    for (int axis = 0; axis < 3; axis++) out->required_cluster[axis] = (int)kernel->required_cluster[axis];
    for (size_t i = 0; i < tree->variable_count; i++) {
        const ptx_variable *variable = tree->variables[i];
        if (variable->space == PTX_CONST) out->constant_bytes += (int)variable->size;
        if (variable->space == PTX_LOCAL && variable->owner == kernel) out->local_bytes += (int)variable->size;
    }
    gh_needs needs = gh_needs_of(tree, kernel);
    GH_EACH (function, &needs.functions) {
        const char *name = (*function)->name;
        out->prints |= !strcmp(name, "vprintf");
        out->allocates |= !strcmp(name, "malloc") || !strcmp(name, "free");
    }
    gh_needs_free(&needs);
}

static gh_status ask_driver(gh_kernel *kernel, gh_kernel_attributes *out) {
    int *const wanted[] = {[CONSTANT_BYTES] = &out->constant_bytes,
                           [LOCAL_BYTES] = &out->local_bytes,
                           [REGISTERS] = &out->registers,
                           [PTX_ARCH] = &out->ptx_arch,
                           [BINARY_ARCH] = &out->binary_arch};
    gh_device *device = kernel->module->device;
    GH_LOCKED(device->runtime);
    gh_status status = NULL;
    for (int i = CONSTANT_BYTES; !status && i <= BINARY_ARCH; i++)
        status = GH_BACKEND(device->runtime, function_attribute, device->ordinal, kernel->info.function, i, wanted[i]);
    return gh_store_and_deliver_fault(device->runtime, status);
}

gh_status gh_kernel_read_attributes(gh_kernel *kernel, gh_kernel_attributes *out) {
    const gh_device *device = kernel->module->device;
    *out = (gh_kernel_attributes){.max_threads = (int)GH_MIN(kernel->info.max_threads, device->info.max_threads),
                                  .registers = (int)kernel->registers,
                                  .static_shared_bytes = (int)kernel->info.static_shared_bytes,
                                  .binary_arch = 10 * device->info.major + device->info.minor};
    const gh_program_kernel *declared = kernel->declared;
    if (declared->function)
        read_ptx(gh_program_code(kernel->module->program, declared->image)->tree, declared->function, out);
    return gh_device_has_driver(device) ? ask_driver(kernel, out) : NULL;
}
