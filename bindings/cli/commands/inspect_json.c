#include <math.h>

#include "bindings/cli/commands/inspect.h"
#include "runtime/ptx/usage.h"
#include "runtime/triton/cache.h"
#include "runtime/triton/types.h"

json_t *gh_inspect_string(const char *bytes, size_t size) {
    json_t *string = json_stringn(size ? bytes : "", size);
    if (string) return string;
    gh_text escaped = {0};
    gh_text_add_printable(&escaped, bytes, size);
    string = json_string(escaped.data);
    gh_text_free(&escaped);
    return string;
}

static void set_string(json_t *object, const char *key, const char *string) {
    if (string) json_object_set_new(object, key, gh_inspect_string(string, strlen(string)));
}

static void set_text(json_t *object, const char *key, const gh_text *text) {
    json_object_set_new(object, key, gh_inspect_string(text->data, text->length));
}

// What the library's numbers cannot hold is a string.
static json_t *number(gh_type type, const void *element) {
    gh_number value = gh_number_load(type, element);
    bool fits = value.is_integer ? type != GH_U64 || value.integer >= 0 : isfinite(value.real);
    if (!fits) return json_string(gh_element_format(type, element).text);
    return value.is_integer ? json_integer(value.integer) : json_real(value.real);
}

static void set_count(json_t *object, const char *key, uint64_t count) {
    json_object_set_new(object, key, number(GH_U64, &count));
}

static void set_triple(json_t *object, const char *key, const uint32_t sizes[3]) {
    json_object_set_new(object, key,
                        json_pack("[III]", (json_int_t)sizes[0], (json_int_t)sizes[1], (json_int_t)sizes[2]));
}

static void set_sizes(json_t *object, const char *key, const uint64_t *sizes, size_t rank) {
    json_t *list = json_array();
    for (size_t i = 0; i < rank; i++) json_array_append_new(list, number(GH_U64, &sizes[i]));
    json_object_set_new(object, key, list);
}

static void add_kernel_fields(json_t *object, const gh_triton_kernel *kernel) {
    set_text(object, "kernel_name", &kernel->name);
    set_count(object, "num_warps", kernel->num_warps);
    set_count(object, "shared", kernel->shared_bytes);
    set_count(object, "compute_capability", kernel->compute_capability);
    set_triple(object, "cluster", kernel->cluster);
    set_count(object, "global_scratch_size", kernel->scratch_bytes);
}

static void add_buffer_fields(json_t *object, const gh_triton_buffer *buffer) {
    set_string(object, "element_type", buffer->type_name);
    set_string(object, "role", buffer->is_result ? "result" : "operand");
    if (!buffer->has_shape) return;
    set_sizes(object, "shape", buffer->shape.items, buffer->shape.count);
}

static void add_declared_fields(json_t *object, const gh_triton_declaration *declaration) {
    set_string(object, "name", declaration->name);
    if (declaration->is_pointer) set_string(object, "element_type", declaration->element.type_name);
    if (declaration->multiple_of) set_count(object, "multiple_of", declaration->multiple_of);
}

static json_t *describe_descriptor(const gh_triton_descriptor *descriptor) {
    json_t *object = json_object();
    set_count(object, "elem_type", descriptor->elem_type);
    set_count(object, "swizzle", descriptor->swizzle);
    set_count(object, "oob_fill", descriptor->oob_fill);
    set_sizes(object, "shape", descriptor->shape, descriptor->rank);
    set_sizes(object, "strides", descriptor->strides, descriptor->rank);
    set_sizes(object, "block_shape", descriptor->block_shape, descriptor->rank);
    return object;
}

static json_t *describe_parameter(const gh_triton_parameter *parameter) {
    json_t *object = json_pack("{ss}", "type", gh_triton_kind_names[parameter->kind]);
    if (parameter->kind == GH_TRITON_ARRAY) {
        set_count(object, "bytes_to_zero", parameter->bytes_to_zero);
        set_count(object, "ptr_divisibility", parameter->ptr_divisibility);
    } else if (parameter->kind == GH_TRITON_DESCRIPTOR) {
        json_object_set_new(object, "descriptor", describe_descriptor(&parameter->descriptor));
    } else if (parameter->kind == GH_TRITON_BOOL) {
        json_object_set_new(object, "value", json_boolean(parameter->value[0]));
    } else if (parameter->kind != GH_TRITON_UNKNOWN) {
        json_object_set_new(object, "value", number(gh_triton_scalar_type(parameter->kind), parameter->value));
    }
    return object;
}

static json_t *describe_config(const gh_triton_call *call, const gh_triton_config *config) {
    json_t *object = json_object(), *parameters = json_array();
    add_kernel_fields(object, &config->kernel);
    set_triple(object, "grid", config->grid);
    gh_triton_declarations declarations = gh_triton_read_declarations(&config->kernel, config->parameters.count);
    for (size_t i = 0, arrays = 0; i < config->parameters.count; i++) {
        json_t *parameter = describe_parameter(&config->parameters.items[i]);
        if (declarations.count) add_declared_fields(parameter, &declarations.items[i]);
        if (gh_triton_takes_buffer(config->parameters.items[i].kind) && arrays < call->buffers.count) {
            add_buffer_fields(parameter, &call->buffers.items[arrays++]);
        }
        json_array_append_new(parameters, parameter);
    }
    GH_VEC_FREE(&declarations);
    json_object_set_new(object, "parameters", parameters);
    return object;
}

static json_t *describe_call(const gh_triton_call *call, size_t position) {
    json_t *object = json_object(), *configs = json_array();
    set_count(object, "number", position);
    gh_text hex = {0};
    for (size_t i = 0; i < call->metadata.length; i++) gh_text_printf(&hex, "%02x", (uint8_t)call->metadata.data[i]);
    set_text(object, "name", &call->name);
    set_text(object, "metadata", &call->metadata);
    set_text(object, "metadata_hex", &hex);
    gh_text_free(&hex);
    if (call->line) set_count(object, "line", call->line);
    json_object_set_new(object, "autotuned", json_boolean(call->is_autotuned));
    GH_EACH (config, &call->configs) {
        json_t *described = describe_config(call, config);
        if (config == call->configs.items) json_object_update(object, described); // as in Lua
        if (call->is_autotuned) set_text(described, "description", &config->description);
        json_array_append_new(configs, described);
    }
    json_object_set_new(object, "configs", configs);
    return object;
}

json_t *gh_inspect_calls(const gh_triton_dump *dump, size_t chosen) {
    json_t *calls = json_array();
    for (size_t i = 0; i < dump->calls.count; i++) {
        if (gh_inspect_selects(chosen, i)) json_array_append_new(calls, describe_call(&dump->calls.items[i], i + 1));
    }
    return calls;
}

static json_t *describe_ptx_parameter(const ptx_variable *variable, ptx_use use) {
    json_t *object = json_object();
    set_string(object, "type",
               variable->is_array                       ? "bytes"
               : use.is_address || variable->is_pointer ? "pointer"
                                                        : ptx_type_name(variable->type));
    set_count(object, "size", variable->size);
    if (!use.is_address || variable->is_array) return object;
    static const char *const uses[] = {"unused", "read", "written", "read and written"};
    bool reads = use.direct & (PTX_READS | PTX_UPDATES), writes = use.direct & (PTX_WRITES | PTX_UPDATES);
    if (!(use.direct & PTX_ESCAPES)) set_string(object, "access", uses[reads + 2 * writes]);
    return object;
}

static json_t *describe_parameters(const ptx_module *tree, const gh_program_kernel *kernel, size_t count) {
    json_t *parameters = json_array();
    ptx_usage *usage = ptx_usage_of(tree, kernel->function);
    for (size_t i = 0; i < count; i++) {
        json_t *parameter = describe_ptx_parameter(kernel->function->parameters[i], ptx_parameter_use(usage, i, 0));
        if (kernel->parameters) set_string(parameter, "declared", kernel->parameters[i].type);
        if (kernel->parameters) set_string(parameter, "name", kernel->parameters[i].name);
        json_array_append_new(parameters, parameter);
    }
    ptx_usage_free(usage);
    return parameters;
}

void gh_inspect_add_kernels(gh_program *program, size_t image, json_t *kernels) {
    const gh_program_kernel *kernel;
    for (size_t i = 0; (kernel = gh_program_kernel_in(program, image, i)); i++) {
        json_t *object = json_object();
        set_string(object, "name", kernel->name);
        set_string(object, "symbol", kernel->symbol);
        if (kernel->function->required_threads[0]) set_triple(object, "block", kernel->function->required_threads);
        json_object_set_new(
            object, "parameters",
            describe_parameters(gh_program_code(program, image)->tree, kernel, kernel->function->parameter_count));
        json_array_append_new(kernels, object);
    }
}

json_t *gh_inspect_templates(const gh_program *program) {
    json_t *templates = json_array();
    const char *name;
    for (size_t i = 0; (name = gh_program_template_at(program, i)); i++) {
        json_array_append_new(templates, gh_inspect_string(name, strlen(name)));
    }
    return templates;
}

static void add_visible_parameters(json_t *object, const gh_triton_cached *cached, const ptx_module *tree,
                                   const gh_program_kernel *kernel) {
    size_t count =
        kernel->function->parameter_count - GH_MIN(cached->hidden_pointers, kernel->function->parameter_count);
    json_t *parameters = describe_parameters(tree, kernel, count);
    gh_triton_declarations declarations = gh_triton_read_declarations(&cached->kernel, count);
    for (size_t i = 0; i < declarations.count; i++) {
        const gh_triton_declaration *declaration = &declarations.items[i];
        add_declared_fields(json_array_get(parameters, i), declaration);
        if (!declaration->is_pointer)
            set_string(json_array_get(parameters, i), "declared", declaration->element.type_name);
    }
    GH_VEC_FREE(&declarations);
    json_object_set_new(object, "parameters", parameters);
}

static gh_status describe_cached(const char *json_path, json_t *object) {
    gh_triton_cached cached;
    gh_program *program = NULL;
    const gh_program_kernel *kernel = NULL;
    gh_status status = gh_triton_read_cached(json_path, &cached);
    if (!status) add_kernel_fields(object, &cached.kernel);
    if (!status) status = gh_program_open(cached.code_path, &(gh_compile_options){0}, &program);
    const ptx_module *tree = status ? NULL : gh_program_code(program, 0)->tree;
    if (tree)
        status = gh_program_find_kernel(program, gh_triton_string(&cached.kernel.name), (gh_compile_hook){0}, &kernel);
    if (tree && !status) add_visible_parameters(object, &cached, tree, kernel);
    gh_program_release(program);
    gh_triton_cached_free(&cached);
    return status;
}

// One bad entry should not hide the rest of a cache.
json_t *gh_inspect_cached_kernels(const gh_words *json_paths) {
    json_t *kernels = json_array();
    GH_EACH (path, json_paths) {
        json_t *object = json_object();
        set_string(object, "path", *path);
        gh_status status = describe_cached(*path, object);
        if (status) set_string(object, "problem", status->message);
        gh_report_free(status);
        json_array_append_new(kernels, object);
    }
    return kernels;
}
