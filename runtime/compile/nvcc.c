// nvcc compiles a small file that includes the user's and takes the address of each expression.
#include "runtime/base/paths.h"
#include "runtime/compile/compilers.h"
#include "runtime/compile/lexing.h"
#include "runtime/compile/process.h"

#define MARKER "gpuharness_expression_"

typedef struct nvcc_run {
    const gh_unit *unit;
    char *scratch;
    gh_arch_flag target;
} nvcc_run;

static char *scratch_path(const nvcc_run *run, const char *name) { return gh_format("%s/%s", run->scratch, name); }

// Empties `text`.
static gh_status write_scratch(const nvcc_run *run, const char *name, gh_text *text) {
    char *path = scratch_path(run, name);
    gh_status status = gh_file_write(path, &(gh_bytes){text->data, text->length}, 1);
    if (status) status->kind = GH_UNSUPPORTED;
    gh_text_free(text);
    free(path);
    return status;
}

static gh_status read_scratch(const nvcc_run *run, const char *name, gh_text *out) {
    char *path = scratch_path(run, name);
    gh_status status = gh_file_read(path, SIZE_MAX, out);
    free(path);
    if (!status) return NULL;
    gh_report_free(status);
    return gh_fail(GH_COMPILE_ERROR, "nvcc wrote no %s: does an option change what it makes?", strrchr(name, '.') + 1);
}

// nvcc needs a host compiler that it knows. Without one, the source is not at fault.
static gh_status refusal(const char *log) {
    gh_status failure = gh_diagnose(log);
    bool is_broken = strstr(log, "host compiler") || strstr(log, "unsupported GNU version") ||
                     strstr(log, "cannot execute 'cc1plus'");
    if (is_broken) failure->kind = GH_UNSUPPORTED;
    return failure;
}

// Runs nvcc with `arguments`, which it frees. `out_log` may be NULL.
static gh_status run_nvcc(const nvcc_run *run, gh_words *arguments, gh_text *out_log) {
    gh_words command = {0};
    gh_words_add(&command, run->unit->toolkit->nvcc);
    gh_words_add_all(&command, arguments);
    gh_text log = {0};
    bool succeeded = false;
    gh_status status = gh_process_run(&command, run->scratch, &log, &succeeded);
    if (!status && !succeeded) status = refusal(log.data);
    if (!status && out_log) gh_text_add(out_log, log.data);
    gh_text_free(&log);
    gh_words_free(&command);
    gh_words_free(arguments);
    return status;
}

static gh_status choose_target(nvcc_run *run) {
    gh_words arguments = {0};
    gh_words_add(&arguments, "--list-gpu-arch");
    gh_text list = {0};
    GH_RETURN_IF_FAILED(run_nvcc(run, &arguments, &list));
    GH_VEC(int) known = {0};
    for (char *at = list.data; (at = strstr(at, "compute_"));) {
        GH_PUSH(&known, (int)strtol(at + strlen("compute_"), &at, 10));
    }
    gh_status status = gh_choose_arch_flag(run->unit->settings, "nvcc", known.items, known.count, &run->target);
    GH_VEC_FREE(&known);
    gh_text_free(&list);
    return status;
}

static void add_preprocessor_flags(gh_text *out, const char *flag, const gh_words *values) {
    GH_EACH (value, values) {
        gh_text_add(out, flag);
        gh_add_quoted(out, *value);
        gh_text_add(out, "\n");
    }
}

// nvcc hands its arguments to a shell, so macros and paths go straight to the preprocessor, in a file.
static gh_status write_preprocessor_flags(const nvcc_run *run) {
    gh_text text = {0};
    gh_text_printf(&text, "-MD -MF %s/unit.d -MT unit\n", run->scratch);
    add_preprocessor_flags(&text, "", &run->unit->settings->macros);
    add_preprocessor_flags(&text, "-I ", &run->unit->settings->folders);
    if (!run->unit->has_file) gh_text_add(&text, "-iquote .\n");
    return write_scratch(run, "preprocessor", &text);
}

static gh_status add_include(gh_text *out, const char *path) {
    bool quotable = !strchr(path, '"');
    if (strpbrk(path, "\r\n") || (!quotable && strchr(path, '>'))) {
        return gh_fail(GH_UNSUPPORTED, "nvcc cannot include a file with a path like %s", path);
    }
    gh_text_printf(out, quotable ? "#include \"%s\"\n" : "#include <%s>\n", path);
    return NULL;
}

static gh_status add_source(gh_text *out, const gh_unit *unit) {
    gh_text_add(out, unit->settings->directives.data);
    GH_EACH (name, &unit->settings->preincludes) {
        char *path = gh_file_stamp(*name) ? gh_absolute_path(*name) : gh_copy_string(*name);
        gh_status status = add_include(out, path);
        free(path);
        if (status) return status;
    }
    if (unit->has_file) return add_include(out, unit->path);
    gh_text_add(out, "#line 1 ");
    gh_add_quoted(out, unit->path);
    gh_text_printf(out, "\n%s\n\n", unit->text);
    return NULL;
}

static gh_status write_unit(const nvcc_run *run) {
    gh_text text = {0};
    gh_status status = add_source(&text, run->unit);
    gh_text_add(&text, "#line 1 \"" GH_EXPRESSION_FILE "\"\n");
    for (size_t i = 0; i < run->unit->expressions->count; i++) {
        gh_text_printf(&text, "__device__ const void *" MARKER "%zu = (const void *)(%s);\n", i,
                       run->unit->expressions->items[i]);
    }
    return gh_first_failure(status, write_scratch(run, "unit.cu", &text));
}

static gh_status run_phase(const nvcc_run *run, const char *phase, const char *input, const char *output) {
    const gh_settings *settings = run->unit->settings;
    gh_words arguments = {0};
    gh_words_add(&arguments, phase);
    gh_words_add(&arguments, run->target.flag);
    gh_words_add(&arguments, "--generate-line-info");
    gh_words_add(&arguments, "--disable-warnings");
    gh_words_take(&arguments, gh_format("--compiler-options=@%s/preprocessor", run->scratch));
    gh_words_add_all(&arguments, &settings->common_flags);
    gh_words_add_all(&arguments, &settings->nvcc_flags);
    gh_words_take(&arguments, scratch_path(run, input));
    gh_words_take(&arguments, gh_format("--output-file=%s/%s", run->scratch, output));
    return run_nvcc(run, &arguments, NULL);
}

// Reads the symbol from `.global .u64 MARKERn = symbol;` or `= generic(symbol);`, and blanks the line. The symbol is
// empty if the expression gave something else.
static char *take_marker(char *ptx, size_t number) {
    char *name = gh_format(" " MARKER "%zu", number);
    char *marker = strstr(ptx, name);
    while (marker && gh_is_word_character(marker[strlen(name)])) marker = strstr(marker + 1, name);
    const char *value = marker ? marker + strlen(name) : "";
    free(name);
    value += strspn(value, " =");
    if (gh_starts_with(value, "generic(")) value += strlen("generic(");
    char *symbol = gh_copy_bytes(value, gh_word_length(value));
    while (marker && marker > ptx && marker[-1] != '\n') marker--;
    if (marker) memset(marker, ' ', strcspn(marker, "\n"));
    return symbol;
}

// The next path of a make rule, in which `\ `, `\#` and `$$` stand for their second character.
static char *next_dependency(const char **cursor) {
    const char *at = *cursor;
    while (gh_is_blank(*at) || gh_starts_with(at, "\\\n")) at++;
    gh_text path = {0};
    for (; *at && !gh_is_blank(*at); at++) {
        at += gh_starts_with(at, "\\ ") || gh_starts_with(at, "\\#") || gh_starts_with(at, "$$");
        gh_text_add_bytes(&path, at, 1);
    }
    *cursor = at;
    return path.data;
}

// A new file could shadow this header. nvcc does not say how it was included, so each suffix of its path is listed as
// absent from the user's include folders.
static void watch_for_shadows(gh_inputs *inputs, const gh_words *folders, const char *path) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        GH_EACH (folder, folders) gh_inputs_add_absent(inputs, *folder, slash + 1);
    }
}

static void list_dependencies(const nvcc_run *run, const gh_headers *headers, double started, gh_inputs *inputs) {
    gh_text rule = {0};
    gh_report_free(read_scratch(run, "unit.d", &rule));
    bool is_listed = rule.data && gh_starts_with(rule.data, "unit:");
    const char *cursor = is_listed ? rule.data + strlen("unit:") : "";
    inputs->incomplete |= !is_listed;
    gh_words folders = {0};
    gh_words_add_all(&folders, &run->unit->settings->folders);
    if (headers->has_unfollowed) gh_words_take(&folders, gh_folder_of(run->unit->path));
    for (char *name; (name = next_dependency(&cursor)); free(name)) {
        char *path = gh_absolute_path(name);
        if (!gh_starts_with(name, run->scratch)) {
            if (!gh_lies_below(&run->unit->toolkit->nvcc_headers, path))
                gh_inputs_add_read_since(inputs, path, started);
            watch_for_shadows(inputs, &folders, path);
        }
        free(path);
    }
    GH_EACH (file, &run->unit->settings->option_files) gh_inputs_add_read_since(inputs, *file, started);
    gh_words_free(&folders);
    gh_text_free(&rule);
}

// The cubin is made from the PTX without its markers, since a kernel's address is of no use on a device.
static gh_status assemble(const nvcc_run *run, gh_build *build) {
    gh_text copy = {0};
    gh_text_add(&copy, build->ptx.data);
    GH_RETURN_IF_FAILED(write_scratch(run, "unit.ptx", &copy));
    GH_RETURN_IF_FAILED(run_phase(run, "--cubin", "unit.ptx", "unit.cubin"));
    return read_scratch(run, "unit.cubin", &build->binary);
}

static gh_status compile(nvcc_run *run, const gh_headers *headers, gh_build *out) {
    double started = gh_real_time();
    GH_RETURN_IF_FAILED(choose_target(run));
    GH_RETURN_IF_FAILED(write_preprocessor_flags(run));
    GH_RETURN_IF_FAILED(write_unit(run));
    GH_RETURN_IF_FAILED(run_phase(run, "--ptx", "unit.cu", "unit.ptx"));
    GH_RETURN_IF_FAILED(read_scratch(run, "unit.ptx", &out->ptx));
    list_dependencies(run, headers, started, &out->inputs);
    for (size_t i = 0; i < run->unit->expressions->count; i++) {
        gh_words_take(&out->symbols, take_marker(out->ptx.data, i));
    }
    out->by_nvcc = true;
    return run->target.has_binary ? assemble(run, out) : NULL;
}

gh_status gh_nvcc_compile(const gh_unit *unit, const gh_headers *headers, gh_build *out) {
    nvcc_run run = {.unit = unit};
    GH_RETURN_IF_FAILED(gh_scratch_create(&run.scratch));
    gh_status status = compile(&run, headers, out);
    gh_scratch_remove(run.scratch);
    free(run.scratch);
    return status;
}
