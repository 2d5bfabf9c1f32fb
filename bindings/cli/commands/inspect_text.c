#include "bindings/cli/commands/inspect.h"

// A string stays on its line, so that it cannot pass for other output.
static void add_string(gh_text *out, const json_t *string) {
    const char *at = json_string_value(string), *end = at + json_string_length(string);
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1) {
        gh_text_add_printable(out, at, (size_t)(newline - at));
        gh_text_add(out, "\\n");
    }
    gh_text_add_printable(out, at, (size_t)(end - at));
}

static void add_value(gh_text *out, const json_t *value) {
    if (json_is_string(value)) add_string(out, value);
    if (json_is_integer(value)) gh_text_printf(out, "%lld", json_integer_value(value));
    if (json_is_boolean(value)) gh_text_add(out, json_is_true(value) ? "true" : "false");
    if (json_is_real(value)) gh_text_add(out, gh_number_format(gh_real(json_real_value(value))).text);
    for (size_t i = 0; i < json_array_size(value); i++) {
        gh_text_add(out, i ? " x " : "");
        add_value(out, json_array_get(value, i));
    }
}

// Adds the field between the two texts, if it is there.
static void add_field(gh_text *out, const char *before, const json_t *object, const char *key, const char *after) {
    const json_t *value = json_object_get(object, key);
    if (!value) return;
    gh_text_add(out, before);
    add_value(out, value);
    gh_text_add(out, after);
}

// The same, unless the field is zero or empty.
static void add_if_set(gh_text *out, const char *before, const json_t *object, const char *key, const char *after) {
    const json_t *value = json_object_get(object, key);
    if (json_integer_value(value) || json_string_length(value) || json_array_size(value))
        add_field(out, before, object, key, after);
}

static bool field_is(const json_t *object, const char *key, const char *text) {
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

static void add_scalar(gh_text *out, const json_t *parameter) {
    const json_t *value = json_object_get(parameter, "value");
    if (field_is(parameter, "type", "f32") && json_is_real(value))
        gh_text_printf(out, " = %s", gh_element_format(GH_F32, &(float){(float)json_real_value(value)}).text);
    else
        add_field(out, " = ", parameter, "value", "");
}

static void add_parameters(gh_text *out, const char *indent, const json_t *owner) {
    const json_t *parameters = json_object_get(owner, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        const json_t *descriptor = json_object_get(parameter, "descriptor");
        gh_text_printf(out, "%s%2zu  ", indent, i + 1);
        add_if_set(out, "", parameter, "name", ": ");
        add_field(out, "", parameter, json_object_get(parameter, "declared") ? "declared" : "type", "");
        add_field(out, field_is(parameter, "type", "array") || descriptor ? " of " : " to ", parameter, "element_type",
                  "");
        add_if_set(out, " [", parameter, "shape", "]");
        add_if_set(out, ", in blocks of ", descriptor, "block_shape", "");
        add_scalar(out, parameter);
        if (field_is(parameter, "type", "bytes")) add_field(out, ", size ", parameter, "size", "");
        add_field(out, ", ", parameter, "role", "");
        add_field(out, ", ", parameter, "access", "");
        add_if_set(out, ", multiple of ", parameter,
                   field_is(parameter, "type", "array") ? "ptr_divisibility" : "multiple_of", "");
        add_if_set(out, ", first ", parameter, "bytes_to_zero", " bytes zeroed");
        gh_text_add(out, "\n");
    }
}

static bool has_cluster(const json_t *kernel) {
    const json_t *cluster = json_object_get(kernel, "cluster");
    bool found = false;
    for (size_t i = 0; i < json_array_size(cluster); i++) found |= json_integer_value(json_array_get(cluster, i)) > 1;
    return found;
}

static void add_triton_kernel(gh_text *out, const char *indent, const json_t *kernel) {
    gh_text_add(out, indent);
    add_field(out, "kernel ", kernel, "kernel_name", "");
    add_if_set(out, " (sm_", kernel, "compute_capability", ")");
    add_field(out, ", grid ", kernel, "grid", "");
    if (has_cluster(kernel)) add_field(out, ", cluster ", kernel, "cluster", "");
    add_field(out, ", ", kernel, "num_warps", " warps");
    add_field(out, ", ", kernel, "shared", " bytes of shared memory");
    add_if_set(out, ", ", kernel, "global_scratch_size", " bytes of global scratch a block");
    gh_text_add(out, "\n");
    add_parameters(out, indent, kernel);
}

static void add_call(gh_text *out, const json_t *call) {
    add_field(out, "call ", call, "number", "");
    add_if_set(out, " \"", call, "name", "\"");
    add_field(out, ", at line ", call, "line", "");
    bool is_autotuned = json_is_true(json_object_get(call, "autotuned"));
    gh_text_add(out, is_autotuned ? ", autotuned\n" : "\n");
    add_if_set(out, "  metadata \"", call, "metadata", "\"\n");
    const json_t *configs = json_object_get(call, "configs");
    for (size_t i = 0; i < json_array_size(configs); i++) {
        if (is_autotuned) gh_text_printf(out, "  candidate %zu", i + 1);
        add_field(out, " \"", json_array_get(configs, i), "description", "\"\n");
        add_triton_kernel(out, is_autotuned ? "    " : "  ", json_array_get(configs, i));
    }
}

static void add_kernel(gh_text *out, const json_t *kernel) {
    add_field(out, "", kernel, "path", "\n");
    if (json_object_get(kernel, "kernel_name")) add_triton_kernel(out, "  ", kernel);
    add_field(out, "  ", kernel, "problem", "\n");
    if (!json_object_get(kernel, "symbol")) return;
    add_field(out, "kernel ", kernel, "name", "");
    if (!json_equal(json_object_get(kernel, "name"), json_object_get(kernel, "symbol")))
        add_field(out, " (", kernel, "symbol", ")");
    add_field(out, ", block ", kernel, "block", "");
    gh_text_add(out, "\n");
    add_parameters(out, "  ", kernel);
}

void gh_inspect_print(const json_t *description, gh_text *out) {
    const json_t *calls = json_object_get(description, "calls"), *kernels = json_object_get(description, "kernels");
    const json_t *templates = json_object_get(description, "templates");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        add_call(out, json_array_get(calls, i));
    }
    for (size_t i = 0; i < json_array_size(kernels); i++) add_kernel(out, json_array_get(kernels, i));
    for (size_t i = 0; i < json_array_size(templates); i++) {
        gh_text_add(out, "template ");
        add_string(out, json_array_get(templates, i));
        gh_text_add(out, "\n");
    }
    if (!out->length) gh_text_add(out, "no kernels\n");
}
