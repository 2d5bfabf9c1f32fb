// The original is always loaded first: what is wrong with it is then reported as without rewriting, the driver says how
// many registers it needs, and it remains if the rewritten code cannot be had.
#include "runtime/core/launch/rewritten.h"

#include <ctype.h>
#include <inttypes.h>

#include "runtime/base/files.h"
#include "runtime/compile/fatbin.h"
#include "runtime/compile/record.h"
#include "runtime/compile/resources.h"
#include "runtime/core/launch/kernel.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/state/findings.h"
#include "runtime/ptx/identity.h"

enum { REGISTERS_ATTRIBUTE = 4 }; // as in CUfunction_attribute

// Each is tried if the driver has refused the one before.
typedef enum attempt { THRIFTY, ROOMY, WITH_STANDARD_CALLS } attempt;

static gh_status limit_registers(gh_device *device, const ptx_module *tree, gh_image *image, bool is_thrifty,
                                 uint32_t *limits) {
    gh_runtime *runtime = device->runtime;
    for (size_t i = 0; i < tree->function_count && runtime->backend->calls->function_attribute; i++) {
        const ptx_function *kernel = tree->functions[i];
        if (!kernel->is_kernel || !kernel->is_defined) continue;
        gh_function_info info;
        int registers;
        GH_RETURN_IF_FAILED(GH_BACKEND(runtime, find_function, image, kernel->name, &info));
        GH_RETURN_IF_FAILED(
            GH_BACKEND(runtime, function_attribute, device->ordinal, info.function, REGISTERS_ATTRIBUTE, &registers));
        limits[i] = gh_register_limit(tree, kernel, (uint32_t)registers, info.max_threads, is_thrifty);
    }
    return NULL;
}

static gh_status load_rewritten(gh_device *device, const gh_code *code, attempt way, gh_loaded_image *image) {
    gh_runtime *runtime = device->runtime;
    gh_rewritten_image *self = image->rewritten;
    if (!code->tree) return gh_fail(GH_UNSUPPORTED, "it has no PTX");
    uint32_t *limits = gh_alloc(code->tree->function_count + 1, sizeof *limits);
    gh_rewrite_request request = {code->tree, runtime->rewrites & GH_REWRITE_BOUNDS,
                                  runtime->rewrites & GH_REWRITE_JITTER, limits, way == WITH_STANDARD_CALLS};
    gh_status status = limit_registers(device, code->tree, image->image, way == THRIFTY, limits);
    if (!status) status = gh_rewrite_cached(&request, &self->plan);
    free(limits);
    if (status) return status;

    ptx_module *tree;
    GH_RETURN_IF_FAILED(ptx_parse(code->tree->name, self->plan.text.data, self->plan.text.length, &tree));
    gh_text_free(&self->plan.text);
    self->code = (gh_code){.name = code->name, .ptx = tree->text, .tree = tree};
    gh_image *replacement;
    GH_RETURN_IF_FAILED(GH_BACKEND(runtime, load, device->ordinal, &self->code, &replacement));
    gh_should_succeed(runtime, GH_BACKEND(runtime, unload, image->image));
    image->image = replacement;
    return NULL;
}

static gh_status load_any_way(gh_device *device, const gh_code *code, gh_loaded_image *image) {
    gh_rewritten_image *self = image->rewritten;
    for (attempt way = code->tree && code->tree->is_debug ? ROOMY : THRIFTY;; way++) {
        gh_status status = load_rewritten(device, code, way, image);
        if (!status || status->kind != GH_COMPILE_ERROR || way == WITH_STANDARD_CALLS) return status;
        gh_report_free(status);
        gh_rewritten_free(&self->plan);
        ptx_free((ptx_module *)self->code.tree);
        self->code = (gh_code){0};
    }
}

// What machine code allocates or names cannot be seen, nor what the driver's functions, such as malloc, return.
static bool may_find_other_memory(const ptx_module *tree) {
    static const char *const harmless[] = {"vprintf", "__assertfail", "free", "__cxa_pure_virtual"};
    bool may = !tree;
    for (size_t i = 0; !may && i < tree->function_count; i++) {
        const ptx_function *function = tree->functions[i];
        may = !function->is_defined && !function->alias_of;
        for (size_t k = 0; k < GH_COUNT(harmless); k++) may = may && strcmp(function->name, harmless[k]) != 0;
    }
    return may;
}

// GPUHARNESS_KEEP_PTX names a folder that gathers the modules, for spec/rewrite/sweep.py.
static gh_status keep_original(const ptx_module *tree) {
    const char *folder = getenv("GPUHARNESS_KEEP_PTX");
    if (!folder || !tree) return NULL;
    char *path = gh_format("%s/%016" PRIx64 ".ptx", folder, gh_digest_of(tree->text, tree->text_size).low);
    gh_status status = gh_file_write(path, &(gh_bytes){tree->text, tree->text_size}, 1);
    free(path);
    return status;
}

// Code for a later target may take other paths, as by __CUDA_ARCH__, and the host may count on those.
static void warn_of_newer_machine_code(gh_device *device, const gh_code *code) {
    const ptx_module *tree = code->tree;
    gh_fatbin_entries entries = {0};
    gh_bytes binary = {code->binary, code->binary_size};
    if (gh_starts_as_fatbin(binary)) gh_list_fatbin(binary, &entries);
    uint32_t own = (uint32_t)(10 * device->info.major + device->info.minor);
    gh_fatbin_entry newest = {.arch = tree->arch};
    bool is_plain = isdigit((unsigned char)tree->target[strlen(tree->target) - 1]), is_newer = false;
    GH_EACH (entry, &entries) {
        bool runs = entry->suffix == 'a' ? entry->arch == own : entry->arch / 10 == own / 10 && entry->arch <= own;
        if (entry->is_ptx || !runs || entry->arch < newest.arch) continue;
        if (entry->arch == newest.arch && !(entry->suffix && is_plain)) continue;
        newest = *entry;
        is_newer = true;
    }
    GH_VEC_FREE(&entries);
    if (!is_newer) return;
    char *target = gh_format("%u%.1s", newest.arch, &newest.suffix);
    gh_warn(device->runtime,
            "%s runs as rewritten PTX for %s, which may differ from its machine code for sm_%s; add -gencode "
            "arch=compute_%s,code=compute_%s",
            code->name, tree->target, target, target, target);
    free(target);
}

gh_status gh_rewrite_image(gh_device *device, const gh_code *code, gh_loaded_image *image) {
    gh_runtime *runtime = device->runtime;
    const gh_runtime_hooks *hooks = &runtime->hooks;
    gh_rewritten_image *self = image->rewritten = GH_NEW(gh_rewritten_image);
    self->original = code->tree;
    gh_should_succeed(runtime, keep_original(code->tree));
    if (hooks->compiling) hooks->compiling(hooks->context, true);
    gh_status status = load_any_way(device, code, image);
    if (hooks->compiling) hooks->compiling(hooks->context, false);
    if (may_find_other_memory(code->tree)) gh_regions_admit_others(runtime);
    if (!status && runtime->rewrites & GH_REWRITE_JITTER && !gh_takes_jitter(code->tree))
        gh_warn(runtime, "%s gets no jitter: that needs PTX 6.3 for sm_70 or later", code->name);
    if (!status) warn_of_newer_machine_code(device, code);
    if (!status) return NULL;
    self->refusal = gh_format("%s was not rewritten: %s", code->name, status->message);
    if (gh_kind_loses_device(status->kind) || status->kind == GH_INTERRUPTED) return status;
    gh_report_free(status);
    return NULL;
}

// Whether a kernel names a variable that the device does not admit to having.
static bool uses_unknown_variable(const gh_rewritten_image *self) {
    const ptx_module *tree = self->original;
    bool uses = false;
    for (size_t i = 0; i < tree->function_count && !uses; i++) {
        if (!tree->functions[i]->is_kernel) continue;
        gh_needs needs = gh_needs_of(tree, tree->functions[i]);
        GH_EACH (variable, &needs.variables)
            uses |= (*variable)->space == PTX_GLOBAL && !self->variables.items[(*variable)->index].identity;
        gh_needs_free(&needs);
    }
    return uses;
}

// For one that the source does not declare, such as a string.
static gh_status find_variable(gh_runtime *runtime, gh_image *image, const ptx_variable *variable, gh_bound *out) {
    gh_identity *identity = ptx_variable_identity(variable);
    gh_status status = GH_BACKEND(runtime, find_variable, image, variable->name, identity, &out->begin);
    if (status) gh_identity_release(identity);
    if (!status) *out = (gh_bound){identity, out->begin, .bytes = identity->bytes};
    if (status && status->kind != GH_NOT_FOUND) return status;
    gh_report_free(status);
    return NULL;
}

gh_status gh_add_variable_regions(gh_device *device, gh_loaded_image *image) {
    gh_runtime *runtime = device->runtime;
    gh_rewritten_image *self = image->rewritten;
    const ptx_module *tree = self->original;
    if (!tree || !runtime->regions) return NULL;
    for (size_t i = 0; i < tree->variable_count; i++) GH_PUSH(&self->variables, (gh_bound){0});
    GH_EACH (variable, &image->variables) {
        const ptx_variable *declared = ptx_find_variable(tree, variable->declared->symbol);
        gh_identity *identity = variable->home->identity;
        if (!declared) continue;
        self->variables.items[declared->index] =
            (gh_bound){gh_identity_retain(identity), variable->address, .bytes = identity->bytes};
    }
    bool is_complete = true;
    for (size_t i = 0; i < tree->variable_count; i++) {
        const ptx_variable *variable = tree->variables[i];
        gh_bound *bound = &self->variables.items[i];
        if (variable->space != PTX_GLOBAL) continue;
        if (!bound->identity && !variable->owner)
            GH_RETURN_IF_FAILED(find_variable(runtime, image->image, variable, bound));
        is_complete &= bound->identity != NULL;
    }
    GH_EACH (bound, &self->variables)
        if (bound->identity && bound->bytes) gh_regions_add(runtime, *bound);
    if (!is_complete && uses_unknown_variable(self)) gh_regions_admit_others(runtime);
    return NULL;
}

const gh_rewritten_kernel *gh_plan_of(const gh_kernel *kernel) {
    return &kernel->rewritten->plan.kernels.items[kernel->declared->function->index];
}

void gh_rewritten_image_free(gh_runtime *runtime, gh_rewritten_image *rewritten) {
    if (!rewritten) return;
    GH_EACH (bound, &rewritten->variables) {
        if (bound->identity) gh_regions_remove(runtime, bound->begin, bound->identity, false);
        gh_identity_release(bound->identity);
    }
    GH_VEC_FREE(&rewritten->variables);
    gh_rewritten_free(&rewritten->plan);
    ptx_free((ptx_module *)rewritten->code.tree);
    free(rewritten->refusal);
    free(rewritten);
}
