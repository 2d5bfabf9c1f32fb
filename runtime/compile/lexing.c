#include "runtime/compile/lexing.h"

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
