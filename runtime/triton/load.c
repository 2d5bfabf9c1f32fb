#include "runtime/triton/load.h"

#include "runtime/base/paths.h"
#include "runtime/triton/cache.h"
#include "runtime/triton/types.h"

enum { MAX_HIDDEN_POINTERS = 2, BUFFER_ALIGN = 256, MAX_LISTED = 10 };

static gh_status check_scratch(const gh_triton_kernel *kernel, size_t hidden_pointers) {
    if (!kernel->scratch_bytes) return NULL;
    if (!hidden_pointers) return gh_fail(GH_BAD_FORMAT, "the kernel needs global scratch, but has no parameter for it");
    if (!kernel->scratch_align || BUFFER_ALIGN % kernel->scratch_align == 0) return NULL;
    return gh_fail(GH_UNSUPPORTED, "global scratch cannot be aligned to %u bytes", kernel->scratch_align);
}

static gh_status check_hidden_pointers(const gh_triton_kernel *described, gh_kernel *kernel, size_t visible) {
    size_t count;
    const gh_parameter *parameters = gh_kernel_parameters(kernel, &count);
    bool fits = visible <= count && count - visible <= MAX_HIDDEN_POINTERS;
    for (size_t i = visible; fits && i < count; i++)
        fits = parameters[i].form == GH_FORM_POINTER || parameters[i].may_be_pointer;
    if (fits) return check_scratch(described, count - visible);
    return gh_fail(GH_BAD_FORMAT,
                   "the code of %s takes %zu parameters, which is not the %zu described and up to %d "
                   "hidden pointers",
                   gh_kernel_name(kernel), count, visible, MAX_HIDDEN_POINTERS);
}

static gh_kernel_preset preset_for(const gh_triton_kernel *kernel, size_t hidden_pointers) {
    gh_kernel_preset preset = {
        .block = {(uint32_t)GH_MIN((uint64_t)kernel->num_warps * GH_WARP_THREADS, UINT32_MAX), 1, 1},
        .shared_bytes = kernel->shared_bytes,
        .hidden_pointers = hidden_pointers,
        .scratch_bytes = kernel->scratch_bytes,
    };
    bool has_cluster = kernel->cluster[0] > 1 || kernel->cluster[1] > 1 || kernel->cluster[2] > 1;
    if (has_cluster) memcpy(preset.cluster, kernel->cluster, sizeof preset.cluster);
    return preset;
}

static size_t count_parameters(const gh_kernel *kernel) {
    size_t count;
    gh_kernel_parameters(kernel, &count);
    return count;
}

// PTX shows neither what a pointer points to nor which 16 bits are a float.
static void set_elements(gh_kernel *kernel, const gh_triton_declarations *declarations) {
    for (size_t i = 0; i < declarations->count; i++) {
        const gh_triton_declaration *declared = &declarations->items[i];
        if (declared->element.has_type) gh_kernel_set_element(kernel, i, declared->element.type, declared->is_pointer);
    }
}

gh_status gh_triton_load(gh_device *device, const gh_triton_kernel *kernel, size_t visible, gh_kernel **out) {
    const gh_text *code = kernel->ptx.length ? &kernel->ptx : &kernel->cubin;
    if (!code->length) return gh_fail(GH_BAD_FORMAT, "the Triton call holds no code");
    char *name = gh_format("[%s].%s", gh_triton_string(&kernel->name), kernel->ptx.length ? "ptx" : "cubin");
    gh_module *module;
    gh_status status = gh_module_compile(device, name, code->data, code->length, NULL, &module);
    free(name);
    if (status) return status;
    status = gh_module_kernel(module, gh_triton_string(&kernel->name), out);
    if (!status) status = check_hidden_pointers(kernel, *out, visible);
    if (status) {
        gh_module_release(module);
        return status;
    }
    gh_kernel_preset preset = preset_for(kernel, count_parameters(*out) - visible);
    gh_kernel_set_preset(*out, &preset);
    gh_triton_declarations declarations = gh_triton_read_declarations(kernel, visible);
    set_elements(*out, &declarations);
    GH_VEC_FREE(&declarations);
    return NULL;
}

static gh_status preset_cached(const gh_triton_cached *cached, gh_kernel *kernel) {
    size_t count = count_parameters(kernel), visible = count - GH_MIN(cached->hidden_pointers, count);
    GH_RETURN_IF_FAILED(check_hidden_pointers(&cached->kernel, kernel, visible));
    gh_triton_declarations declarations = gh_triton_read_declarations(&cached->kernel, visible);
    uint32_t *multiples = gh_alloc(visible, sizeof *multiples);
    for (size_t i = 0; i < declarations.count; i++) multiples[i] = declarations.items[i].multiple_of;
    gh_kernel_preset preset = preset_for(&cached->kernel, count - visible);
    preset.cooperative = cached->is_cooperative;
    preset.programmatic = cached->is_programmatic;
    preset.multiples = multiples;
    gh_kernel_set_preset(kernel, &preset);
    set_elements(kernel, &declarations);
    free(multiples);
    GH_VEC_FREE(&declarations);
    return NULL;
}

// A cubin runs on its own architecture and on later ones of that generation.
static bool suits(const gh_device *device, uint32_t compute_capability) {
    const gh_device_info *info = gh_device_describe(device);
    return compute_capability / 10 == (uint32_t)info->major && compute_capability % 10 <= (uint32_t)info->minor;
}

// A GPU prefers the cubin, which was built with Triton's own assembler and options, and falls back on the PTX.
static gh_status load_code(gh_device *device, const char *json_path, const gh_triton_cached *cached, bool is_assembled,
                           gh_module **out) {
    gh_text cubin = suits(device, cached->kernel.compute_capability) ? gh_triton_read_cubin(json_path) : (gh_text){0};
    gh_compile_options options = {.cubin = {cubin.data, cubin.length}};
    gh_status status =
        (is_assembled ? gh_module_load_assembled : gh_module_load)(device, cached->code_path, &options, out);
    gh_text_free(&cubin);
    return status;
}

static gh_status load_entry(gh_device *device, const char *json_path, bool is_assembled, gh_kernel **out,
                            gh_triton_layouts *out_layouts) {
    gh_triton_cached cached;
    gh_module *module = NULL;
    gh_status status = gh_triton_read_cached(json_path, &cached);
    if (!status) status = load_code(device, json_path, &cached, is_assembled, &module);
    if (!status) status = gh_module_kernel(module, gh_triton_string(&cached.kernel.name), out);
    if (!status) status = preset_cached(&cached, *out);
    if (!status) *out_layouts = cached.layouts;
    if (status && module) gh_module_release(module);
    gh_triton_cached_free(&cached);
    return status;
}

static gh_status too_many(const char *path, const gh_words *entries) {
    gh_status failure = gh_fail(GH_INVALID_ARGUMENT,
                                "%s holds %zu kernels; name one of them:", gh_path_for_display(path), entries->count);
    for (size_t i = 0; i < GH_MIN(entries->count, (size_t)MAX_LISTED); i++) {
        gh_report_append(failure, "\n  %s", gh_path_for_display(entries->items[i]));
    }
    return entries->count > MAX_LISTED ? gh_report_append(failure, "\n  ... (gpuharness inspect lists them all)")
                                       : failure;
}

gh_status gh_triton_load_cached(gh_device *device, const char *path, gh_kernel **out, gh_triton_layouts *out_layouts) {
    gh_words entries = {0};
    gh_status status = gh_triton_list_cache(path, &entries);
    if (!status)
        status = entries.count == 1 ? load_entry(device, entries.items[0], false, out, out_layouts)
                                    : too_many(path, &entries);
    gh_words_free(&entries);
    return status;
}

gh_status gh_triton_load_assembled(gh_device *device, const char *json_path, gh_kernel **out,
                                   gh_triton_layouts *out_layouts) {
    return load_entry(device, json_path, true, out, out_layouts);
}
