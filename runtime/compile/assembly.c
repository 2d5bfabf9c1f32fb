// Whether a GPU would build an image.
//
// A small image is assembled whole, in one run. A large one has its instructions checked once, which is quick, and each
// kernel is assembled when it is first asked for. Verdicts are kept with the image, by the kernel's symbol.
#include "runtime/base/paths.h"
#include "runtime/compile/internal.h"
#include "runtime/compile/lexing.h"
#include "runtime/compile/places.h"
#include "runtime/compile/resources.h"

enum { MAX_SMALL_KERNELS = 8, MAX_SMALL_BYTES = 64 << 10, MAX_ERRORS = 10, MAX_CAUSE_BYTES = 400 };

static void add_place(gh_program *program, gh_text *out, const char *lead, const gh_source_place *place) {
    char *quote = gh_program_source_line(program, place->path, place->line);
    gh_text_printf(out, "\n  %s %s:%d%s%s", lead, gh_path_for_display(place->path), place->line, quote ? "   " : "",
                   quote ? quote : "");
    free(quote);
}

void gh_add_sources_of_line(gh_program *program, const char *ptx, size_t line, gh_report *failure) {
    gh_source_places places = gh_places_of(ptx, line);
    gh_text text = {0};
    GH_EACH (place, &places) add_place(program, &text, place == places.items ? "from" : "inlined at", place);
    if (places.count) gh_report_append(failure, "%s", text.data);
    if (places.count && !failure->file) {
        failure->file = gh_copy_string(places.items[0].path);
        failure->line = places.items[0].line;
    }
    gh_text_free(&text);
    gh_places_free(&places);
}

// The cause in `ptxas FILE, line 9; error   : cause`; NULL for any other line of the log.
static const char *cause_in(const char *line) {
    const char *lead = strstr(line, "error   : ");
    if (!lead) lead = strstr(line, "fatal   : ");
    return lead && !strstr(lead, "aborted due to errors") ? lead + strlen("error   : ") : NULL;
}

static void add_error(gh_program *program, const ptx_module *tree, const char *line, gh_report *failure) {
    const char *place = strstr(line, ", line ");
    long number = place && place < cause_in(line) ? strtol(place + strlen(", line "), NULL, 10) : 0;
    gh_report_append(failure, "%s%s", *failure->message ? "\n" : "", tree->name);
    if (number > 0) gh_report_append(failure, ":%ld", number);
    gh_report_append(failure, ": error: %.*s", MAX_CAUSE_BYTES, cause_in(line));
    if (number <= 0) return;
    gh_text quote = {0};
    ptx_quote_line(tree, (uint32_t)number, &quote);
    if (quote.length) gh_report_append(failure, "\n  %s", quote.data);
    gh_text_free(&quote);
    gh_add_sources_of_line(program, tree->text, (size_t)number, failure);
}

static gh_status describe_refusal(gh_program *program, const ptx_module *tree, const char *log) {
    gh_status failure = gh_fail(GH_COMPILE_ERROR, "%s", "");
    size_t count = 0;
    for (const char *at = log; at; at = gh_find_line(at, 2)) {
        char *line = gh_copy_bytes(at, strcspn(at, "\n"));
        if (cause_in(line) && ++count <= MAX_ERRORS) add_error(program, tree, line, failure);
        free(line);
    }
    if (count > MAX_ERRORS) gh_report_append(failure, "\n... and %zu more", count - MAX_ERRORS);
    if (program->kind == GH_CODE_CUDA && strstr(log, ".target")) {
        gh_report_append(failure, "\nIt was compiled for %s. --arch, or -arch in `options`, chooses another target.",
                         tree->target);
    }
    return failure;
}

static gh_status find_verdict(gh_program *program, gh_program_image *image, gh_extent extent, const char *symbol,
                              gh_compile_hook hook, const gh_verdict **out) {
    *out = gh_map_get(&image->verdicts, symbol, strlen(symbol));
    if (*out) return NULL;
    gh_assembly_request request = {
        image->tree,      image->digest, extent, symbol, program->settings.device_arch, &image->assembler_flags,
        &program->toolkit};
    gh_verdict verdict;
    GH_RETURN_IF_FAILED(gh_assemble(&request, hook, &verdict));
    gh_verdict *kept = gh_copy_bytes(&verdict, sizeof verdict);
    gh_map_set(&image->verdicts, symbol, strlen(symbol), kept);
    *out = kept;
    return NULL;
}

static gh_status prepare(gh_program *program, gh_program_image *image) {
    if (image->is_within_limits) return NULL;
    GH_RETURN_IF_FAILED(gh_check_size_limits(image->tree));
    image->is_within_limits = true;
    image->digest = gh_digest_of(image->tree->text, image->tree->text_size);
    if (program->kind == GH_CODE_CUDA) gh_words_add_all(&image->assembler_flags, &program->settings.assembler_flags);
    if (!program->toolkit.ptxas && !program->toolkit.nvrtc && !program->toolkit.nvcc) {
        gh_toolkit_find_assemblers(&program->toolkit);
    }
    return NULL;
}

static gh_status assemble(gh_program *program, gh_program_image *image, const char *symbol, gh_compile_hook hook,
                          gh_assembly *out) {
    GH_RETURN_IF_FAILED(prepare(program, image));
    size_t kernels = image->kernels.count;
    bool is_small = kernels <= 1 || (kernels <= MAX_SMALL_KERNELS && image->tree->text_size <= MAX_SMALL_BYTES);
    const gh_verdict *verdict = NULL;
    // nvcc has checked the instructions of a build.
    if ((program->kind != GH_CODE_BUILD && !program->is_registered) || is_small) {
        GH_RETURN_IF_FAILED(
            find_verdict(program, image, is_small ? GH_EVERY_KERNEL : GH_CHECK_ONLY, "", hook, &verdict));
    }
    if (symbol && !is_small && (!verdict || verdict->outcome == GH_ACCEPTED)) {
        GH_RETURN_IF_FAILED(find_verdict(program, image, GH_ONE_KERNEL, symbol, hook, &verdict));
    }
    if (!verdict) return NULL;
    if (verdict->outcome == GH_REFUSED) return describe_refusal(program, image->tree, verdict->text);
    if (verdict->outcome == GH_NOT_JUDGED) out->omission = verdict->text;
    if (symbol) out->registers = gh_registers_of(verdict, symbol);
    return NULL;
}

gh_status gh_program_assemble(gh_program *program, size_t image, const char *symbol, gh_compile_hook hook,
                              gh_assembly *out) {
    *out = (gh_assembly){0};
    pthread_mutex_lock(&program->lock);
    gh_program_image *chosen = program->images.items[image];
    gh_status status = chosen->tree ? assemble(program, chosen, symbol, hook, out) : NULL;
    pthread_mutex_unlock(&program->lock);
    return status;
}
