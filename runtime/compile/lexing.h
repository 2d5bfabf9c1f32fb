// Small pieces of lexing, for C++ and what looks like it.
#pragma once

#include "runtime/base/text.h"

static inline bool gh_is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Whether `c` can be part of an identifier, in any locale.
static inline bool gh_is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
           (unsigned char)c >= 0x80;
}

const char *gh_skip_blanks(const char *text);
size_t gh_word_length(const char *text);
// Whether the identifier that starts at `text` is `word`.
bool gh_is_word(const char *text, const char *word);
// The first place at or after `from` where `word` is a whole identifier of `text`; NULL if there is none.
const char *gh_find_word(const char *text, const char *from, const char *word);
// Where `scale` starts in `ns::scale<float>`.
const char *gh_unqualified_name(const char *name);
// The first of `stops` outside all brackets, or the end of the text.
const char *gh_find_outside_brackets(const char *at, const char *stops);
// A copy of [begin, end) without the blanks at either side.
char *gh_copy_trimmed(const char *begin, const char *end);
// The start of line `line`, counted from 1; NULL if the text is shorter.
const char *gh_find_line(const char *text, size_t line);
// A copy of C++ or PTX with spaces for its comments and raw strings. Offsets and line numbers stay as they are.
char *gh_blank_comments(const char *text);
// Adds `text` in double quotes, with a backslash before each quote and backslash.
void gh_add_quoted(gh_text *out, const char *text);
