#include "runtime/compile/parameter_layout.h"

#include "runtime/base/paths.h"
#include "runtime/compile/internal.h"

// Hides the debug build from the source, which might otherwise declare other members. And a `__grid_constant__`
// parameter that is unused would be left out of the DWARF.
static const char debug_directives[] = "#undef __grid_constant__\n#define __grid_constant__\n";
static const char hide_debugging[] = "#undef __CUDACC_DEBUG__\n";

// With -dopt, parameters are optimised away.
static gh_status compile_for_debugging(gh_program *program, const gh_program_image *image, gh_compile_hook hook,
                                       gh_build *out) {
    gh_settings settings = program->settings; // a shallow copy: it owns only the two lists below
    settings.directives = (gh_text){0};
    settings.common_flags = (gh_words){0};
    settings.wants_binary = false;
    GH_EACH (flag, &program->settings.common_flags) {
        if (!gh_starts_with(*flag, "--dopt")) gh_words_add(&settings.common_flags, *flag);
    }
    if (!gh_words_contain(&settings.common_flags, "--device-debug")) {
        gh_words_add(&settings.common_flags, "--device-debug");
        gh_text_add(&settings.directives, hide_debugging);
    }
    gh_text_printf(&settings.directives, "%s%s", debug_directives, program->settings.directives.data);
    gh_unit unit = {.path = program->path,
                    .has_file = program->has_file,
                    .text = program->text,
                    .settings = &settings,
                    .toolkit = &program->toolkit,
                    .expressions = &image->expressions,
                    .skips_nvrtc = program->by_nvcc};
    gh_status status = gh_build_unit(&unit, hook, out);
    gh_text_free(&settings.directives);
    gh_words_free(&settings.common_flags);
    return gh_report_prefix(status, "to learn its layout, %s was compiled again with -G: ", program->name);
}

static gh_status read_debug_info(gh_program *program, gh_program_image *image, gh_compile_hook hook) {
    if (program->kind != GH_CODE_CUDA) return dwarf_read(image->tree->text, image->tree->text_size, &image->debug_info);
    const char *changed = gh_inputs_find_change(&program->inputs);
    if (changed) {
        return gh_fail(GH_INVALID_ARGUMENT,
                       "cannot learn its layout: %s has changed since it was loaded; load it again",
                       gh_path_for_display(changed));
    }
    gh_build build;
    GH_RETURN_IF_FAILED(compile_for_debugging(program, image, hook, &build));
    gh_status status = dwarf_read(build.ptx.data, build.ptx.length, &image->debug_info);
    program->weight += build.ptx.length;
    gh_build_free(&build);
    return status;
}

static gh_status find_layout(gh_program *program, const gh_program_kernel *kernel, size_t index, gh_compile_hook hook,
                             gh_layout **out) {
    gh_program_image *image = program->images.items[kernel->image];
    if (!kernel->function) return gh_fail(GH_NOT_FOUND, "there is no PTX");
    if (!image->debug_info) GH_RETURN_IF_FAILED(read_debug_info(program, image, hook));
    return gh_layout_of_parameter(image->debug_info, kernel->symbol, index, kernel->function->parameter_count, out);
}

gh_status gh_program_parameter_layout(gh_program *program, const gh_program_kernel *kernel, size_t index,
                                      gh_compile_hook hook, gh_layout **out) {
    pthread_mutex_lock(&program->lock);
    gh_status status = find_layout(program, kernel, index, hook, out);
    pthread_mutex_unlock(&program->lock);
    if (!status || status->kind != GH_NOT_FOUND) return status;
    status->kind = GH_INVALID_ARGUMENT;
    gh_report_prefix(status, "%s does not show the names and places of its members: ", program->name);
    return gh_report_append(status, "; %slist the members in order, each with its type",
                            program->kind == GH_CODE_CUDA ? "" : "load the .cu file or PTX built with -G, or ");
}
