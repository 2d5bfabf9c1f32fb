// Loading modules, and finding their kernels and variables.
#include "runtime/core/launch/kernel.h"
#include "runtime/core/launch/launch.h"
#include "runtime/core/launch/rewritten.h"
#include "runtime/core/rules/effects.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/storage/addresses.h"

static gh_compile_hook hook_of(const gh_runtime *runtime) {
    return (gh_compile_hook){runtime->hooks.compiling, runtime->hooks.context};
}

static void retain_module(void *module) { gh_module_retain(module); }

static void release_module(void *module) { gh_module_release(module); }

static const gh_storage_class variable_storage = {
    .noun = "a module's variable", .retain_owner = retain_module, .release_owner = release_module};

static gh_storage *create_home(gh_module *module, const gh_program_variable *declared) {
    gh_storage *home =
        gh_storage_create(&variable_storage, module->device->runtime, declared->name, GH_U8, declared->size);
    home->identity->allocated_at = NULL;
    home->device = module->device;
    home->owner = module;
    return home;
}

static gh_status add_variable(gh_module *module, gh_loaded_image *image, const gh_program_variable *declared) {
    gh_runtime *runtime = module->device->runtime;
    gh_variable variable = {.declared = declared};
    gh_storage *known = gh_map_get(&module->homes, declared->name, strlen(declared->name));
    variable.home = known ? known : create_home(module, declared);
    if (known) {
        variable.mirror = gh_identity_create(declared->name, known->identity->type, declared->size, NULL);
        variable.mirror->owner = known;
    }
    gh_identity *identity = known ? variable.mirror : variable.home->identity;
    gh_status status = GH_BACKEND(runtime, find_variable, image->image, declared->symbol, identity, &variable.address);
    if (status) {
        gh_identity_release(variable.mirror);
        if (!known) gh_storage_destroy(variable.home);
        return status;
    }
    if (!known) {
        variable.home->memory.address = variable.address;
        gh_addresses_add(variable.home);
        gh_map_set(&module->homes, declared->name, strlen(declared->name), variable.home);
    }
    GH_PUSH(&image->variables, variable);
    return NULL;
}

static gh_status add_variables(gh_module *module, gh_loaded_image *image) {
    const gh_program_variable *declared;
    for (size_t i = 0; (declared = gh_program_variable_at(module->program, image->index, i)); i++) {
        gh_status status = add_variable(module, image, declared);
        // The assembler drops a variable that no kernel uses.
        if (status && status->kind != GH_NOT_FOUND) return status;
        gh_report_free(status);
    }
    return NULL;
}

// A GPU's driver compiles PTX as it loads it.
static gh_status load_code(gh_device *device, const gh_code *code, gh_image **out) {
    gh_runtime *runtime = device->runtime;
    gh_compile_hook hook = hook_of(runtime);
    bool compiles = hook.compiling && runtime->backend->takes_binaries && !code->binary;
    if (compiles) hook.compiling(hook.context, true);
    gh_status status = GH_BACKEND(runtime, load, device->ordinal, code, out);
    if (compiles) hook.compiling(hook.context, false);
    return status;
}

static gh_status require_image(gh_module *module, size_t index, gh_loaded_image **out) {
    gh_runtime *runtime = module->device->runtime;
    GH_EACH (loaded, &module->images) {
        *out = *loaded;
        if ((*loaded)->index == index) return NULL;
    }
    gh_image *image;
    const gh_code *code = gh_program_code(module->program, index);
    GH_RETURN_IF_FAILED(gh_store_and_deliver_fault(runtime, load_code(module->device, code, &image)));
    gh_loaded_image *loaded = *out = GH_NEW(gh_loaded_image);
    *loaded = (gh_loaded_image){.index = index, .image = image};
    GH_PUSH(&module->images, loaded);
    gh_status status = runtime->rewrites ? gh_rewrite_image(module->device, code, loaded) : NULL;
    if (!status) status = add_variables(module, loaded);
    if (!status && runtime->rewrites) status = gh_add_variable_regions(module->device, loaded);
    return gh_store_and_deliver_fault(runtime, status);
}

// A cubin or fatbin is opaque until a backend has looked inside.
static void supply_symbols(gh_module *module, gh_image *image) {
    gh_runtime *runtime = module->device->runtime;
    GH_VEC(const char *) symbols = {0};
    for (const char *symbol; (symbol = GH_BACKEND(runtime, kernel_name, image, symbols.count));)
        GH_PUSH(&symbols, symbol);
    gh_program_supply_symbols(module->program, (gh_strings){symbols.items, symbols.count});
    GH_VEC_FREE(&symbols);
}

// A GPU's driver refuses what cannot be built. For the emulator, NVIDIA's assembler is asked, without the lock.
static gh_status assemble(gh_runtime *runtime, gh_program *program, size_t image, const char *symbol,
                          gh_assembly *out) {
    *out = (gh_assembly){0};
    if (runtime->backend->takes_binaries) return NULL;
    GH_RETURN_IF_FAILED(gh_program_assemble(program, image, symbol, hook_of(runtime), out));
    if (!out->omission) return NULL;
    const char *name = gh_program_code(program, 0)->name;
    GH_LOCKED(runtime);
    gh_warn(runtime, "%s was not assembled, so a GPU may refuse to build or launch it: %s", name, out->omission);
    if (runtime->hooks.unassembled) runtime->hooks.unassembled(runtime->hooks.context, name, out->omission);
    return NULL;
}

// A program made from a project's build has no code of its own: each translation unit is loaded when first used.
static bool is_build(gh_program *program) {
    const gh_code *code = gh_program_code(program, 0);
    return !code->ptx && !code->binary;
}

// Takes the program.
static gh_status load(gh_device *device, const char *name, gh_program *program, bool is_assembled, gh_module **out) {
    gh_status status = is_assembled ? NULL : assemble(device->runtime, program, 0, NULL, &(gh_assembly){0});
    if (status) {
        gh_program_release(program);
        return status;
    }
    GH_LOCKED(device->runtime);
    gh_module *module = GH_NEW(gh_module);
    *module = (gh_module){.references = 1, .device = device, .program = program, .name = gh_copy_string(name)};
    module->is_assembled = is_assembled;
    gh_loaded_image *first = NULL;
    if (!is_build(program)) status = require_image(module, 0, &first);
    if (status) {
        gh_module_release(module);
    } else if (first && !gh_program_code(program, 0)->tree) {
        supply_symbols(module, first->image);
    }
    *out = status ? NULL : module;
    return status;
}

static gh_status begin_load(gh_device *device, const char *name, const gh_compile_options *given,
                            gh_compile_options *out) {
    gh_runtime *runtime = device->runtime;
    GH_LOCKED(runtime);
    *out = given ? *given : (gh_compile_options){0};
    out->arch = 10 * device->info.major + device->info.minor;
    out->arch_suffix = device->info.arch_suffix;
    out->wants_binary = runtime->backend->takes_binaries;
    out->wants_ptx = runtime->rewrites;
    out->hook = hook_of(runtime);
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    return gh_apply_rules(device->default_stream, GH_TARGET_LOAD, name, NULL);
}

static gh_status load_file(gh_device *device, const char *path, const gh_compile_options *options, bool is_assembled,
                           gh_module **out) {
    gh_compile_options complete;
    gh_program *program;
    GH_RETURN_IF_FAILED(begin_load(device, path, options, &complete));
    GH_RETURN_IF_FAILED(gh_program_open(path, &complete, &program));
    return load(device, path, program, is_assembled, out);
}

gh_status gh_module_load(gh_device *device, const char *path, const gh_compile_options *options, gh_module **out) {
    return load_file(device, path, options, false, out);
}

gh_status gh_module_load_assembled(gh_device *device, const char *path, const gh_compile_options *options,
                                   gh_module **out) {
    return load_file(device, path, options, true, out);
}

gh_status gh_module_compile(gh_device *device, const char *name, const void *text, size_t size,
                            const gh_compile_options *options, gh_module **out) {
    gh_compile_options complete;
    gh_program *program;
    GH_RETURN_IF_FAILED(begin_load(device, name, options, &complete));
    GH_RETURN_IF_FAILED(gh_program_from_text(name, text, size, &complete, &program));
    return load(device, name, program, false, out);
}

// A GPU would refuse such code. The emulator runs it, but the program is told of another card than it was built for.
static void warn_of_newer_target(gh_device *device, const gh_code *code, int arch) {
    if (!code->tree || (int)code->tree->arch <= arch || device->runtime->backend->takes_binaries) return;
    GH_LOCKED(device->runtime);
    gh_warn(device->runtime, "%s was built for %s, which a real sm_%d could not run; pass --arch %s", code->name,
            code->tree->target, arch, code->tree->target);
}

gh_status gh_module_from_registered(gh_device *device, const gh_registered_code *code, gh_module **out) {
    gh_compile_options complete;
    gh_program *program;
    GH_RETURN_IF_FAILED(begin_load(device, code->name, NULL, &complete));
    GH_RETURN_IF_FAILED(gh_program_from_registered(code, &complete, &program));
    warn_of_newer_target(device, gh_program_code(program, 0), complete.arch);
    return load(device, code->name, program, false, out);
}

gh_module *gh_module_retain(gh_module *module) {
    GH_LOCKED(module->device->runtime);
    module->references++;
    return module;
}

static void unload(gh_runtime *runtime, gh_loaded_image *image) {
    gh_should_succeed(runtime, GH_BACKEND(runtime, unload, image->image));
    gh_rewritten_image_free(runtime, image->rewritten);
    GH_EACH (variable, &image->variables) {
        gh_identity_release(variable->mirror);
        if (!variable->mirror) gh_storage_destroy(variable->home);
    }
    GH_VEC_FREE(&image->variables);
    free(image);
}

void gh_module_release(gh_module *module) {
    if (!module) return;
    GH_LOCKED(module->device->runtime);
    GH_ASSERT(module->references > 0);
    if (--module->references) return;
    gh_map_clear(&module->kernels, gh_kernel_free);
    gh_map_clear(&module->homes, NULL);
    GH_EACH (image, &module->images) unload(module->device->runtime, *image);
    GH_VEC_FREE(&module->images);
    gh_program_release(module->program);
    free(module->name);
    free(module);
}

const char *gh_module_name(const gh_module *module) { return module->name; }

const char *gh_module_kernel_name(gh_module *module, size_t index) {
    const gh_program_kernel *kernel = gh_program_kernel_at(module->program, index);
    return kernel ? kernel->name : NULL;
}

// A kernel is known by its symbol, whichever image has it. But two units of a build may use one symbol for two kernels.
static gh_bytes key_of(gh_module *module, const gh_program_kernel *declared) {
    if (is_build(module->program)) return (gh_bytes){&declared->function, sizeof(const void *)};
    return (gh_bytes){declared->symbol, strlen(declared->symbol)};
}

gh_status gh_module_kernel(gh_module *module, const char *name, gh_kernel **out) {
    gh_runtime *runtime = module->device->runtime;
    const gh_program_kernel *declared;
    GH_RETURN_IF_FAILED(gh_program_find_kernel(module->program, name, hook_of(runtime), &declared));
    gh_assembly assembly = {0};
    if (!module->is_assembled)
        GH_RETURN_IF_FAILED(assemble(runtime, module->program, declared->image, declared->symbol, &assembly));
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    gh_bytes key = key_of(module, declared);
    *out = gh_map_get(&module->kernels, key.data, key.size);
    if (*out) return NULL;
    gh_loaded_image *image = NULL;
    GH_RETURN_IF_FAILED(require_image(module, declared->image, &image));
    GH_RETURN_IF_FAILED(gh_store_and_deliver_fault(runtime, gh_kernel_create(module, image, declared, out)));
    (*out)->registers = assembly.registers;
    gh_map_set(&module->kernels, key.data, key.size, *out);
    return NULL;
}

static gh_status find_home(gh_module *module, const gh_program_variable *declared, gh_storage **out) {
    gh_loaded_image *image = NULL;
    GH_RETURN_IF_FAILED(require_image(module, declared->image, &image));
    if (!gh_map_get(&module->homes, declared->name, strlen(declared->name))) {
        gh_status status = gh_store_and_deliver_fault(module->device->runtime, add_variable(module, image, declared));
        if (status && status->kind == GH_NOT_FOUND) status->kind = GH_INVALID_ARGUMENT;
        if (status) return status;
    }
    *out = gh_map_get(&module->homes, declared->name, strlen(declared->name));
    return NULL;
}

gh_status gh_module_variable(gh_module *module, const char *name, gh_type type, gh_view *out) {
    gh_runtime *runtime = module->device->runtime;
    const gh_program_variable *declared;
    GH_RETURN_IF_FAILED(gh_program_find_variable(module->program, name, hook_of(runtime), &declared));
    GH_LOCKED(runtime);
    gh_storage *home = NULL;
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    GH_RETURN_IF_FAILED(find_home(module, declared, &home));
    if (home->identity->bytes % gh_type_size(type)) {
        return gh_fail(GH_INVALID_ARGUMENT, "variable %s has %zu bytes, which is no whole number of %s", name,
                       (size_t)home->identity->bytes, gh_type_names[type]);
    }
    home->identity->type = type;
    *out = gh_view_retain(gh_whole_view(home));
    return NULL;
}
