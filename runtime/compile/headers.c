#include "runtime/compile/headers.h"

#include "runtime/base/encoding.h"
#include "runtime/base/paths.h"
#include "runtime/compile/dialect.h"
#include "runtime/compile/lexing.h"

typedef struct source_file {
    char *path;
    char *alias; // NULL for one of the toolkit's
    gh_text text;
} source_file;

typedef struct header_scan {
    const gh_unit *unit;
    const gh_words *toolkit_folders;
    gh_inputs *inputs;
    gh_headers *out;
    GH_VEC(source_file *) files; // a work list: scanning one adds those that it includes
    gh_map by_path;
    gh_status failure;
} header_scan;

static source_file *add_file(header_scan *scan, const char *path, bool is_users) {
    source_file *file = GH_NEW(source_file);
    file->path = gh_copy_string(path);
    file->alias = is_users ? gh_format("gpuharness-header-%zu", scan->files.count) : NULL;
    GH_PUSH(&scan->files, file);
    gh_map_set(&scan->by_path, path, strlen(path), file);
    return file;
}

static void free_file(void *value) {
    source_file *file = value;
    free(file->path);
    free(file->alias);
    gh_text_free(&file->text);
    free(file);
}

// NVRTC would stop reading at a NUL, and compile what came before it.
static void decode(header_scan *scan, source_file *file) {
    const char *name = gh_path_for_display(file->path);
    gh_status status = gh_text_decode(name, &file->text);
    if (!status && strlen(file->text.data) < file->text.length) status = gh_fail(GH_BAD_FORMAT, "%s has a NUL", name);
    if (!status) return;
    scan->out->unreadable = gh_first_failure(scan->out->unreadable, status);
    gh_text_free(&file->text);
    gh_text_add(&file->text, "#error this header is not plain text\n");
}

// An upgrade replaces all of the toolkit's headers, so it is enough to watch those that the user names.
static const source_file *open_header(header_scan *scan, const source_file *includer, const char *found) {
    char *path = gh_absolute_path(found);
    source_file *file = gh_map_get(&scan->by_path, path, strlen(path));
    if (!file) file = add_file(scan, path, !gh_lies_below(scan->toolkit_folders, path));
    free(path);
    gh_text text = {0};
    gh_status status = NULL;
    if (file->alias || includer->alias)
        status = gh_inputs_read(scan->inputs, found, &text);
    else if (!file->text.data)
        status = gh_file_read(found, SIZE_MAX, &text);
    scan->failure = gh_first_failure(scan->failure, status);
    if (file->text.data || !text.data) {
        gh_text_free(&text);
    } else {
        file->text = text;
        decode(scan, file);
    }
    return file;
}

static const source_file *look_in(header_scan *scan, const source_file *includer, const char *folder,
                                  const char *name) {
    char *path = gh_format("%s/%s", folder, name);
    const source_file *file = gh_file_stamp(path) ? open_header(scan, includer, path) : NULL;
    if (!file && !gh_lies_below(scan->toolkit_folders, path)) gh_inputs_add_absent(scan->inputs, folder, name);
    free(path);
    return file;
}

// `beside` is the folder to try first, or NULL for <name>.
static const source_file *resolve(header_scan *scan, const source_file *includer, const char *beside,
                                  const char *name) {
    if (name[0] == '/') return look_in(scan, includer, "", name + 1);
    const source_file *file = beside ? look_in(scan, includer, beside, name) : NULL;
    GH_EACH (folder, &scan->unit->settings->folders) {
        if (!file) file = look_in(scan, includer, *folder, name);
    }
    GH_EACH (folder, scan->toolkit_folders) {
        if (!file) file = look_in(scan, includer, *folder, name);
    }
    return file;
}

// The end of the "name" or <name> at `at`; NULL if there is none.
static const char *end_of_header_name(const char *at) {
    if (*at != '"' && *at != '<') return NULL;
    const char *close = at + 1 + strcspn(at + 1, *at == '"' ? "\"\n" : ">\n");
    return *close && *close != '\n' && close > at + 1 ? close + 1 : NULL;
}

// Where the name of a header belongs, if `word` is a directive or operator that takes one; else NULL.
static const char *operand_of(const char *text, const char *word) {
    size_t length = gh_word_length(word);
    const char *next = word + length + strspn(word + length, " \t");
    if (gh_starts_with(word, "__has_include")) return *next == '(' ? gh_skip_blanks(next + 1) : NULL;
    if (!gh_is_word(word, "include") && !gh_is_word(word, "include_next")) return NULL;
    while (word > text && (word[-1] == ' ' || word[-1] == '\t')) word--;
    return word > text && word[-1] == '#' ? next : NULL;
}

// Follows each header that `file` names, and adds its text to `out` with the user's headers under their aliases.
static void scan_text(header_scan *scan, const source_file *file, const char *text, gh_text *out) {
    char *code = gh_blank_comments(text), *folder = gh_folder_of(file->path);
    if (file->alias) scan->out->depends_on_compiler |= gh_depends_on_compiler(code);
    size_t copied = 0;
    for (const char *at = code; *at; at += GH_MAX(gh_word_length(at), 1)) {
        const char *operand = operand_of(code, at);
        if (!operand) continue;
        const char *end = end_of_header_name(operand);
        if (!end || gh_starts_with(at, "include_next") || gh_starts_with(at, "__has_include_next")) {
            scan->out->has_unfollowed |= file->alias != NULL;
            continue;
        }
        const char *spelling = text + (operand - code);
        char *name = gh_copy_bytes(spelling + 1, (size_t)(end - operand) - 2);
        const source_file *header = resolve(scan, file, *operand == '"' ? folder : NULL, name);
        free(name);
        if (header && header->alias) {
            gh_text_add_bytes(out, text + copied, (size_t)(operand - code) - copied);
            gh_text_printf(out, "<%s>", header->alias);
            copied = (size_t)(end - code);
        }
        at = end - 1;
    }
    gh_text_add(out, text + copied);
    free(folder);
    free(code);
}

static void scan_file(header_scan *scan, const source_file *file) {
    // Without folders of the user's, nothing that the toolkit includes can be theirs.
    if (!file->text.data || (!file->alias && !scan->unit->settings->folders.count)) return;
    gh_text text = {0};
    gh_text_add(&text, "#line 1 ");
    gh_add_quoted(&text, file->path);
    gh_text_add(&text, "\n");
    scan_text(scan, file, file->text.data, &text);
    if (file->alias) {
        gh_words_add(&scan->out->names, file->alias);
        gh_words_take(&scan->out->texts, gh_text_take(&text));
    }
    gh_text_free(&text);
}

gh_status gh_headers_find(const gh_unit *unit, gh_inputs *inputs, gh_headers *out) {
    *out = (gh_headers){0};
    out->depends_on_compiler = gh_depends_on_compiler(unit->settings->directives.data);
    const gh_toolkit *toolkit = unit->toolkit;
    header_scan scan = {unit, toolkit->nvrtc ? &toolkit->nvrtc_headers : &toolkit->nvcc_headers, inputs, out, {0}, {0},
                        NULL};
    source_file *main_file = add_file(&scan, unit->path, true);
    gh_text_add(&main_file->text, unit->text);
    char *working_folder = gh_absolute_path(".");
    GH_EACH (name, &unit->settings->preincludes) {
        const source_file *header = resolve(&scan, main_file, working_folder, *name);
        gh_words_add(&out->preincludes, header && header->alias ? header->alias : *name);
    }
    free(working_folder);
    for (size_t i = 0; i < scan.files.count; i++) scan_file(&scan, scan.files.items[i]);
    GH_VEC_FREE(&scan.files);
    gh_map_clear(&scan.by_path, free_file);
    return scan.failure;
}

void gh_headers_free(gh_headers *headers) {
    gh_words_free(&headers->names);
    gh_words_free(&headers->texts);
    gh_words_free(&headers->preincludes);
    gh_report_free(headers->unreadable);
}
