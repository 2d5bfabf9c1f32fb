#include "runtime/base/paths.h"
#include "runtime/compile/compilers.h"
#include "runtime/compile/lexing.h"

enum { MAX_ERRORS = 10, MAX_LINES = 80, MAX_LINE_BYTES = 400 };

static bool is_error(const char *line) { return !gh_is_blank(line[0]) && strstr(line, "error"); }

static bool is_summary(const char *line) {
    return strstr(line, " detected in the compilation of ") || gh_starts_with(line, "Compilation terminated") ||
           gh_starts_with(line, "compilation terminated") || gh_starts_with(line, "In file included from ") ||
           gh_starts_with(line, "Error limit reached") || gh_starts_with(line, "                 from ");
}

// Turns `/src/a.cu(3): error` into `a.cu:3: error`, which editors and terminals can follow.
static void add_line(gh_text *out, char *line) {
    char *close = gh_is_blank(line[0]) ? NULL : strstr(line, "): "), *open = close;
    while (open && open > line && open[-1] >= '0' && open[-1] <= '9') open--;
    if (open && open < close && open > line && open[-1] == '(') {
        open[-1] = ':';
        memmove(close, close + 1, strlen(close));
    }
    const char *shown = gh_path_for_display(line);
    size_t length = strlen(shown);
    if (out->length) gh_text_add(out, "\n");
    gh_text_add_printable(out, shown, GH_MIN(length, (size_t)MAX_LINE_BYTES));
    if (length > MAX_LINE_BYTES) gh_text_add(out, "...");
}

static gh_words lines_of(const char *log) {
    gh_words lines = {0};
    for (const char *at = log; *at; at += strspn(at, "\r\n")) {
        char *line = gh_copy_bytes(at, strcspn(at, "\r\n"));
        at += strlen(line);
        if (*gh_skip_blanks(line) && !is_summary(line)) gh_words_add(&lines, line);
        free(line);
    }
    return lines;
}

// The cause in the first error, if every error lies in an expression; else NULL.
static const char *fault_of_expressions(const gh_words *lines) {
    const char *cause = NULL;
    GH_EACH (line, lines) {
        if (!is_error(*line)) continue;
        const char *text = strstr(*line, "error: ");
        if (!text || !gh_starts_with(*line, GH_EXPRESSION_FILE)) return NULL;
        if (!cause) cause = text + strlen("error: ");
    }
    return cause;
}

static gh_status list_errors(gh_words *lines) {
    gh_text text = {0};
    size_t errors = 0, left_out = 0;
    for (size_t i = 0; i < lines->count; i++) {
        errors += is_error(lines->items[i]);
        if (errors <= MAX_ERRORS && i < MAX_LINES)
            add_line(&text, lines->items[i]);
        else
            left_out += is_error(lines->items[i]);
    }
    if (left_out) gh_text_printf(&text, "\n... and %zu more", left_out);
    gh_status failure = gh_fail(GH_COMPILE_ERROR, "%s", text.length ? text.data : "the compiler failed in silence");
    gh_text_free(&text);
    return failure;
}

gh_status gh_diagnose(const char *log) {
    gh_words lines = lines_of(log);
    const char *cause = fault_of_expressions(&lines);
    gh_status failure = cause ? gh_fail(GH_NOT_FOUND, "%s", cause) : list_errors(&lines);
    gh_words_free(&lines);
    return failure;
}
