// The source text behind a program.
#include "runtime/base/encoding.h"
#include "runtime/base/paths.h"
#include "runtime/compile/internal.h"
#include "runtime/compile/lexing.h"

enum { MAX_SOURCE_BYTES = 1 << 26 };

// A path from a PTX file may name anything, and reading a pipe would hang.
static char *read_source(const char *path) {
    gh_text file = {0};
    if (gh_file_stamp(path)) gh_report_free(gh_file_read(path, MAX_SOURCE_BYTES, &file));
    gh_status refusal = gh_text_decode(path, &file);
    if (refusal) gh_text_free(&file);
    gh_report_free(refusal);
    return file.data;
}

// PTX is often compiled elsewhere, and kept beside its source.
static char *read_beside(const gh_program *program, const char *file, const char *ending) {
    if (program->kind == GH_CODE_CUDA || !program->has_file) return NULL;
    const char *slash = strrchr(file, '/');
    char *folder = gh_folder_of(program->path), *path = gh_format("%s/%s%s", folder, slash ? slash + 1 : file, ending);
    char *text = read_source(path);
    free(path);
    free(folder);
    return text;
}

// The text of a file that the PTX names; empty if it cannot be read.
static const char *source_text(gh_program *program, const char *file) {
    bool is_main = strcmp(file, program->path) == 0 || strcmp(file, program->name) == 0;
    if (is_main && program->kind == GH_CODE_CUDA) return program->text;
    if (is_main && program->kind == GH_CODE_PTX && program->images.count) return program->images.items[0]->code.ptx;
    GH_EACH (image, &program->images) {
        const ptx_module *tree = program->kind == GH_CODE_BUILD ? (*image)->tree : NULL;
        if (tree && strcmp(file, tree->name) == 0) return tree->text;
    }
    char *text = gh_map_get(&program->sources, file, strlen(file));
    if (text) return text;
    text = read_beside(program, file, GH_SAVED_SOURCE_ENDING);
    if (!text) text = read_source(file);
    if (!text) text = read_beside(program, file, "");
    if (!text) text = gh_copy_string("");
    gh_map_set(&program->sources, file, strlen(file), text);
    program->weight += strlen(text);
    return text;
}

const char *gh_program_bare_source(gh_program *program, const char *file) {
    char *code = gh_map_get(&program->bare_sources, file, strlen(file));
    if (code) return code;
    code = gh_blank_comments(source_text(program, file));
    gh_map_set(&program->bare_sources, file, strlen(file), code);
    program->weight += strlen(code);
    return code;
}

char *gh_program_source_line(gh_program *program, const char *file, int line) {
    const char *start = file && line >= 1 ? gh_find_line(source_text(program, file), (size_t)line) : NULL;
    return start ? gh_copy_trimmed(start, start + strcspn(start, "\n")) : NULL;
}

char *gh_program_quote(gh_program *program, const char *file, int line) {
    pthread_mutex_lock(&program->lock);
    char *quote = gh_program_source_line(program, file, line);
    pthread_mutex_unlock(&program->lock);
    return quote;
}

bool gh_program_mentions(const gh_program *program, const char *word) {
    bool found = gh_find_word(program->text, program->text, word) || strstr(program->settings.directives.data, word);
    GH_EACH (macro, &program->settings.macros) found |= strstr(*macro, word) != NULL;
    GH_EACH (input, &program->inputs.files) {
        char *text = input->exists && !found ? read_source(input->path) : NULL;
        found |= text && gh_find_word(text, text, word);
        free(text);
    }
    return found;
}

// The first identifier that is called, past attributes such as __launch_bounds__(256).
static const char *declared_name(const char *at) {
    for (int depth = 0; *at && *at != ';' && *at != '{'; at += GH_MAX(gh_word_length(at), 1)) {
        depth += (*at == '(') - (*at == ')');
        size_t length = gh_word_length(at);
        if (length && !depth && !gh_starts_with(at, "__") && *gh_skip_blanks(at + length) == '(') return at;
    }
    return NULL;
}

void gh_program_list_templates(gh_program *program) {
    const char *code = gh_program_bare_source(program, program->path);
    for (const char *at = code; (at = gh_find_word(code, at, "template")); at++) {
        const char *name = declared_name(at);
        if (!name || !memmem(at, (size_t)(name - at), "__global__", strlen("__global__"))) continue;
        char *shown = gh_format("%.*s<...>", (int)gh_word_length(name), name);
        if (!gh_words_contain(&program->templates, shown)) gh_words_add(&program->templates, shown);
        free(shown);
    }
}
