// The code that a running program has registered.
#include "runtime/compile/internal.h"
#include "runtime/compile/linker.h"
#include "runtime/ptx/ptx.h"

// `out` stays NULL if there is no PTX, or if a driver will run machine code that it does not stand for.
static gh_status find_ptx(gh_program *program, char **out) {
    gh_words texts = {0};
    gh_status status = NULL;
    bool is_usable = !program->code.bare_arch || !program->settings.wants_binary;
    GH_EACH (unit, &program->code.units) {
        gh_text text;
        status = gh_unpack_ptx(program->name, unit, &text);
        if (status) break;
        if (gh_is_device_runtime(text.data)) {
            gh_text_free(&text);
            continue;
        }
        is_usable &= unit->is_runnable || !program->settings.wants_binary;
        gh_words_take(&texts, gh_text_take(&text));
    }
    if (!status && is_usable && texts.count)
        *out = texts.count == 1 ? gh_copy_string(texts.items[0]) : gh_link_ptx(&texts);
    gh_words_free(&texts);
    return status;
}

static gh_status refuse(const gh_program *program) {
    if (!program->code.bare_arch)
        return gh_fail(GH_BAD_FORMAT, "%s has registered no code that can be read", program->name);
    return gh_explain_lack_of_ptx(
        &program->code, gh_fail(GH_UNSUPPORTED, "%s has only machine code: its kernels were ", program->name));
}

gh_status gh_program_add_registered(gh_program *program, const gh_registered_code *code) {
    GH_RETURN_IF_FAILED(gh_device_code_of_fatbins(program->name, code->unit_count ? code->units : &code->fatbin,
                                                  GH_MAX(code->unit_count, 1), program->settings.device_arch,
                                                  &program->code));
    program->is_library = code->is_library;
    char *ptx = NULL;
    GH_RETURN_IF_FAILED(find_ptx(program, &ptx));
    gh_text binary = {0};
    if (program->settings.wants_binary && gh_is_whole_fatbin(code->fatbin))
        gh_text_add_bytes(&binary, code->fatbin.data, code->fatbin.size);
    if (!ptx && !binary.length) return refuse(program);
    program->kind = ptx ? GH_CODE_PTX : GH_CODE_BINARY;
    char *name = gh_format("%s (as PTX)", program->name);
    gh_status status = gh_program_add_named_image(program, name, ptx, ptx ? strlen(ptx) : 0, &binary);
    uint32_t max_registers = ptx ? program->code.units.items[0].max_registers : 0;
    if (!status && max_registers)
        gh_words_take(&program->images.items[0]->assembler_flags, gh_format("--maxrregcount=%u", max_registers));
    free(name);
    free(ptx);
    return status;
}

void gh_program_blame_caller(gh_program *program, gh_report *report) {
    if (!program->is_library || !report->file || strcmp(report->file, gh_program_code(program, 0)->tree->name) != 0)
        return;
    if (report->kind == GH_UNINITIALIZED && report->has_thread) {
        char *message = gh_format("an input of the call is undefined%s", strchrnul(report->message, '\n'));
        free(report->message);
        report->message = message;
    }
    const char *colon = report->where ? strrchr(report->where, ':') : NULL;
    free(report->quote);
    report->quote = NULL;
    free(report->file);
    report->line = colon ? (int)strtol(colon + 1, NULL, 10) : 0;
    report->file = report->line ? gh_copy_bytes(report->where, (size_t)(colon - report->where)) : NULL;
    report->has_thread = false;
}
