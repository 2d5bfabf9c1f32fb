// A kernel's interface, pieced together from the backend's slots, the PTX and the C++ signature.
#include "runtime/core/launch/kernel.h"

#include "runtime/compile/parameter_layout.h"
#include "runtime/core/launch/rewritten.h"

static const gh_declared_parameter *declared_parameter(const gh_kernel *kernel, size_t index) {
    const gh_program_kernel *declared = kernel->declared;
    bool is_known = declared->parameters && declared->parameter_count == kernel->info.parameter_count;
    return is_known ? &declared->parameters[index] : NULL;
}

ptx_use gh_kernel_pointer_use(const gh_kernel *kernel, size_t parameter, uint64_t offset) {
    const gh_declared_parameter *declared = declared_parameter(kernel, parameter);
    uint8_t anything = PTX_ACCESSES | PTX_ESCAPES;
    ptx_use use = {.direct = anything, .indirect = anything};
    if (kernel->usage) use = ptx_parameter_use(kernel->usage, parameter, offset);
    if (declared && declared->kind == GH_PARAMETER_CONST_POINTER && (use.direct & PTX_ESCAPES)) use.direct = PTX_READS;
    return use;
}

gh_type gh_integer_of_size(uint32_t size, bool is_signed) {
    gh_type type = size == 1 ? GH_I8 : size == 2 ? GH_I16 : size == 4 ? GH_I32 : GH_I64;
    return is_signed ? type : type + 1;
}

static void classify_by_signature(gh_parameter *parameter, gh_parameter_class kind) {
    uint32_t size = parameter->slot.size;
    if (kind == GH_PARAMETER_POINTER || kind == GH_PARAMETER_CONST_POINTER) {
        parameter->form = GH_FORM_POINTER;
        parameter->type = GH_PTR;
    } else if (kind == GH_PARAMETER_FLOAT) {
        parameter->form = GH_FORM_FLOAT;
        parameter->type = size == 4 ? GH_F32 : GH_F64;
    } else {
        parameter->form = GH_FORM_INTEGER;
        parameter->type = gh_integer_of_size(size, kind == GH_PARAMETER_SIGNED);
        parameter->is_bool = kind == GH_PARAMETER_BOOL;
    }
}

static void classify_by_ptx(gh_parameter *parameter, const ptx_variable *variable, ptx_use use) {
    uint32_t size = parameter->slot.size;
    if (variable->is_array || variable->vector > 1 || size > 8) return;
    if (variable->is_pointer || use.is_address) {
        classify_by_signature(parameter, GH_PARAMETER_POINTER);
    } else if (variable->type == PTX_F32 || variable->type == PTX_F64) {
        classify_by_signature(parameter, GH_PARAMETER_FLOAT);
    } else if (variable->type >= PTX_U8 && variable->type <= PTX_S64) {
        classify_by_signature(parameter, GH_PARAMETER_SIGNED);
    }
}

// A plain char is signed on some hosts and not on others, and mostly stands for a byte.
static bool shows_sign(const gh_declared_parameter *declared, uint32_t size) {
    if (declared->kind != GH_PARAMETER_SIGNED && declared->kind != GH_PARAMETER_UNSIGNED) return false;
    return size > 1 || strstr(declared->type, "signed") || strstr(declared->type, "int8_t");
}

static gh_parameter classify(const gh_kernel *kernel, size_t index) {
    const gh_declared_parameter *declared = declared_parameter(kernel, index);
    const ptx_function *function = kernel->declared->function;
    gh_parameter parameter = {.form = GH_FORM_BYTES, .element = GH_U8, .slot = kernel->info.parameters[index]};
    if (declared) {
        parameter.declared = declared->type;
        parameter.name = declared->name;
        parameter.element = declared->element;
    }
    if (declared && declared->kind != GH_PARAMETER_OPAQUE && parameter.slot.size <= 8) {
        classify_by_signature(&parameter, declared->kind);
        parameter.knows_sign = shows_sign(declared, parameter.slot.size);
        return parameter;
    }
    if (function) classify_by_ptx(&parameter, function->parameters[index], gh_kernel_pointer_use(kernel, index, 0));
    parameter.may_be_pointer = parameter.slot.size == 8 && parameter.form != GH_FORM_FLOAT;
    return parameter;
}

static void list_variables(gh_kernel *kernel, const gh_loaded_image *image, const ptx_module *tree) {
    GH_EACH (variable, &image->variables) {
        const ptx_variable *declared = ptx_find_variable(tree, variable->declared->symbol);
        ptx_use use = declared ? ptx_variable_use(kernel->usage, declared) : (ptx_use){0};
        if (variable->declared->is_constant && use.direct) use.direct = PTX_READS;
        bool is_shared = !variable->mirror || !variable->declared->holds_code;
        if (use.direct && is_shared) GH_PUSH(&kernel->variables, (gh_variable_use){*variable, use});
    }
}

gh_status gh_kernel_create(gh_module *module, const gh_loaded_image *image, const gh_program_kernel *declared,
                           gh_kernel **out) {
    gh_function_info info;
    GH_RETURN_IF_FAILED(GH_BACKEND(module->device->runtime, find_function, image->image, declared->symbol, &info));
    bool is_rewritten = image->rewritten && !image->rewritten->refusal;
    info.parameter_count -= is_rewritten;
    gh_kernel *kernel = *out = GH_NEW(gh_kernel);
    *kernel = (gh_kernel){.module = module, .name = gh_intern(declared->name), .declared = declared, .info = info};
    kernel->rewritten = image->rewritten;
    if (declared->function) {
        const ptx_module *tree = gh_program_code(module->program, declared->image)->tree;
        kernel->usage = ptx_usage_of(tree, declared->function);
        list_variables(kernel, image, tree);
    }
    kernel->parameters = gh_alloc(info.parameter_count, sizeof(gh_parameter));
    kernel->layouts = gh_alloc(info.parameter_count, sizeof(gh_layout *));
    for (size_t i = 0; i < info.parameter_count; i++) kernel->parameters[i] = classify(kernel, i);
    for (size_t i = 0; i < info.parameter_count + is_rewritten; i++)
        kernel->argument_bytes = GH_MAX(kernel->argument_bytes, info.parameters[i].offset + info.parameters[i].size);
    return NULL;
}

void gh_kernel_free(void *kernel_to_free) {
    gh_kernel *kernel = kernel_to_free;
    if (kernel->usage) ptx_usage_free(kernel->usage);
    GH_VEC_FREE(&kernel->variables);
    free((void *)kernel->preset.multiples);
    for (size_t i = 0; i < kernel->info.parameter_count; i++) gh_layout_free(kernel->layouts[i]);
    free(kernel->layouts);
    free(kernel->parameters);
    free(kernel);
}

static gh_status find_layout(const gh_kernel *kernel, size_t index, gh_layout **out) {
    const gh_runtime *runtime = kernel->module->device->runtime;
    gh_compile_hook hook = {runtime->hooks.compiling, runtime->hooks.context};
    GH_RETURN_IF_FAILED(gh_program_parameter_layout(kernel->module->program, kernel->declared, index, hook, out));
    uint32_t size = kernel->parameters[index].slot.size;
    if ((*out)->size == size) return NULL;
    gh_status failure = gh_fail(GH_UNSUPPORTED, "it has %u bytes, but the debugging information gives %s %zu", size,
                                (*out)->name, (size_t)(*out)->size);
    gh_layout_free(*out);
    return failure;
}

// Takes `found`, which may be NULL, and keeps it unless another thread was first.
static const gh_layout *keep_layout(gh_kernel *kernel, size_t index, gh_layout *found) {
    GH_LOCKED(kernel->module->device->runtime);
    if (kernel->layouts[index])
        gh_layout_free(found);
    else
        kernel->layouts[index] = found;
    return kernel->layouts[index];
}

gh_status gh_kernel_layout(gh_kernel *kernel, size_t index, const gh_layout **out) {
    gh_layout *found = NULL;
    if (!keep_layout(kernel, index, NULL)) GH_RETURN_IF_FAILED(find_layout(kernel, index, &found));
    *out = keep_layout(kernel, index, found);
    return NULL;
}

gh_module *gh_kernel_module(const gh_kernel *kernel) { return kernel->module; }

const char *gh_kernel_name(const gh_kernel *kernel) { return kernel->name; }

const gh_parameter *gh_kernel_parameters(const gh_kernel *kernel, size_t *out_count) {
    *out_count = kernel->info.parameter_count - kernel->preset.hidden_pointers;
    return kernel->parameters;
}

uint32_t gh_kernel_static_shared_bytes(const gh_kernel *kernel) { return kernel->info.static_shared_bytes; }

void gh_kernel_set_preset(gh_kernel *kernel, const gh_kernel_preset *preset) {
    GH_LOCKED(kernel->module->device->runtime);
    size_t bytes = (kernel->info.parameter_count - preset->hidden_pointers) * sizeof(uint32_t);
    free((void *)kernel->preset.multiples);
    kernel->preset = *preset;
    if (preset->multiples) kernel->preset.multiples = gh_copy_bytes(preset->multiples, bytes);
}

void gh_kernel_set_element(gh_kernel *kernel, size_t index, gh_type element, bool is_pointer) {
    GH_LOCKED(kernel->module->device->runtime);
    gh_parameter *parameter = &kernel->parameters[index];
    if (is_pointer) parameter->element = element;
    bool is_vague =
        parameter->form == GH_FORM_BYTES || (parameter->form == GH_FORM_INTEGER && parameter->slot.size <= 2);
    if (is_pointer || !is_vague || !gh_type_is_float(element) || gh_type_size(element) != parameter->slot.size) return;
    parameter->form = GH_FORM_BYTES;
    parameter->element = element;
    parameter->takes_number = true;
}
