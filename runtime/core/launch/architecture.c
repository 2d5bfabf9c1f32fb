// Which code a device can run.
#include "runtime/core/architecture.h"

#include "runtime/core/launch/launch.h"

enum { MAX_DIGITS = 3 };

// As the PTX manual says under `.target`: "a" is for that architecture alone, and "f" for later ones of its family too.
static bool runs(int device, int target, char suffix) {
    if (suffix == 'a') return device == target;
    return device >= target && (suffix != 'f' || device / 10 == target / 10);
}

gh_status gh_device_require_target(const gh_device *device, const char *target) {
    const char *digits =
        gh_starts_with(target, "sm_") || gh_starts_with(target, "compute_") ? strchr(target, '_') + 1 : "";
    size_t count = strspn(digits, "0123456789");
    const char *suffix = digits + count;
    if (count < 2 || count > MAX_DIGITS || (*suffix && strcmp(suffix, "a") != 0 && strcmp(suffix, "f") != 0))
        return gh_fail(GH_INVALID_ARGUMENT, "\"%s\" names no architecture, such as sm_80 or sm_90a", target);
    int arch = 10 * device->info.major + device->info.minor;
    if (runs(arch, (int)strtol(digits, NULL, 10), *suffix)) return NULL;
    return gh_fail(GH_UNSUPPORTED, "%s:%d is sm_%d, and cannot run %s", device->runtime->backend->name, device->ordinal,
                   arch, target);
}

gh_status gh_kernel_require_runnable(const gh_kernel *kernel) {
    const ptx_module *tree = gh_program_code(kernel->module->program, kernel->declared->image)->tree;
    if (tree) {
        gh_status status = gh_device_require_target(kernel->module->device, tree->target);
        GH_RETURN_IF_FAILED(gh_report_prefix(status, "%s: ", kernel->name));
    }
    const gh_report *refusal = kernel->info.refusal;
    return refusal && refusal->kind == GH_UNSUPPORTED ? gh_report_copy(refusal) : NULL;
}
