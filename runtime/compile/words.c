#include "runtime/compile/words.h"

#include <limits.h>
#include <unistd.h>

void gh_words_take(gh_words *words, char *word) { GH_PUSH(words, word); }

void gh_words_add(gh_words *words, const char *word) { gh_words_take(words, gh_copy_string(word)); }

void gh_words_add_all(gh_words *words, const gh_words *more) {
    GH_EACH (word, more) gh_words_add(words, *word);
}

bool gh_words_contain(const gh_words *words, const char *word) {
    GH_EACH (other, words) {
        if (strcmp(*other, word) == 0) return true;
    }
    return false;
}

void gh_words_free(gh_words *words) {
    GH_EACH (word, words) free(*word);
    GH_VEC_FREE(words);
}

const char *gh_skip_blanks(const char *text) {
    while (gh_is_blank(*text)) text++;
    return text;
}

size_t gh_word_length(const char *text) {
    size_t length = 0;
    while (gh_is_word_character(text[length])) length++;
    return length;
}

bool gh_is_word(const char *text, const char *word) {
    return gh_starts_with(text, word) && !gh_is_word_character(text[strlen(word)]);
}

const char *gh_find_word(const char *text, const char *from, const char *word) {
    size_t length = strlen(word);
    for (const char *at = from; length && (at = strstr(at, word)); at += length) {
        if ((at == text || !gh_is_word_character(at[-1])) && !gh_is_word_character(at[length])) return at;
    }
    return NULL;
}

const char *gh_unqualified_name(const char *name) {
    const char *start = name + strcspn(name, "<(");
    while (start > name && gh_is_blank(start[-1])) start--;
    while (start > name && gh_is_word_character(start[-1])) start--;
    return start;
}

const char *gh_find_outside_brackets(const char *at, const char *stops) {
    for (int depth = 0; *at && (depth || !strchr(stops, *at)); at++) {
        depth += (strchr("(<[{", *at) != NULL) - (depth && strchr(")>]}", *at) != NULL);
    }
    return at;
}

char *gh_copy_trimmed(const char *begin, const char *end) {
    while (begin < end && gh_is_blank(*begin)) begin++;
    while (begin < end && gh_is_blank(end[-1])) end--;
    return gh_copy_bytes(begin, (size_t)(end - begin));
}

const char *gh_find_line(const char *text, size_t line) {
    for (; line > 1; line--, text++) {
        text = strchr(text, '\n');
        if (!text) return NULL;
    }
    return line == 1 && *text ? text : NULL;
}

// An unclosed literal ends with its line, which also takes care of 1'000 and of apostrophes in #error.
static char *end_of_literal(char *open) {
    char *at = open + 1;
    for (; *at && *at != *open && *at != '\n'; at++) at += *at == '\\' && at[1];
    return at + (*at == *open);
}

static char *past(char *from, const char *closing) {
    char *found = strstr(from, closing);
    return found ? found + strlen(closing) : from + strlen(from);
}

// The end of the comment or raw string that starts at `at`; NULL if none does.
static char *end_of_comment(char *at) {
    enum { MAX_DELIMITER = 16 };
    if (at[0] == '/' && at[1] == '/') return at + strcspn(at, "\n");
    if (at[0] == '/' && at[1] == '*') return past(at + 2, "*/");
    if (at[0] != 'R' || at[1] != '"') return NULL;
    size_t length = strcspn(at + 2, "()\\\" \n");
    if (length > MAX_DELIMITER || at[2 + length] != '(') return NULL;
    char *closing = gh_format(")%.*s\"", (int)length, at + 2);
    char *end = past(at + 2, closing);
    free(closing);
    return end;
}

char *gh_blank_comments(const char *text) {
    char *copy = gh_copy_string(text);
    for (char *at = copy; *at;) {
        char *end = end_of_comment(at);
        if (end) {
            for (; at < end; at++) *at = *at == '\n' ? '\n' : ' ';
        } else if (gh_is_word_character(*at)) {
            at += gh_word_length(at);
        } else {
            at = *at == '"' || *at == '\'' ? end_of_literal(at) : at + 1;
        }
    }
    return copy;
}

void gh_add_quoted(gh_text *out, const char *text) {
    gh_text_add(out, "\"");
    for (; *text; text++) {
        if (*text == '"' || *text == '\\') gh_text_add(out, "\\");
        gh_text_add_bytes(out, text, 1);
    }
    gh_text_add(out, "\"");
}

char *gh_folder_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? gh_copy_bytes(path, GH_MAX((size_t)(slash - path), 1)) : gh_copy_string(".");
}

char *gh_absolute_path(const char *path) {
    char resolved[PATH_MAX];
    char *folder = gh_folder_of(path);
    bool exists = realpath(folder, resolved);
    free(folder);
    const char *slash = strrchr(path, '/');
    if (exists) return gh_format("%s/%s", resolved[1] ? resolved : "", slash ? slash + 1 : path);
    return path[0] != '/' && getcwd(resolved, sizeof resolved) ? gh_format("%s/%s", resolved, path)
                                                               : gh_copy_string(path);
}

bool gh_lies_below(const gh_words *folders, const char *path) {
    GH_EACH (folder, folders) {
        if (gh_starts_with(path, *folder) && path[strlen(*folder)] == '/') return true;
    }
    return false;
}

bool gh_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    if (!dot || strlen(++dot) != strlen(extension)) return false;
    // strcasecmp would follow the locale, and in Turkish the capital of i is not I.
    for (; *dot; dot++, extension++) {
        if (*dot != *extension && *dot != *extension - 'a' + 'A') return false;
    }
    return true;
}
