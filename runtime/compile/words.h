// Lists of strings, and the small pieces of lexing and path handling that this layer shares.
#pragma once

#include "runtime/base/text.h"

// Owns its strings.
typedef GH_VEC(char *) gh_words;

// Takes `word`.
void gh_words_take(gh_words *words, char *word);
void gh_words_add(gh_words *words, const char *word);
void gh_words_add_all(gh_words *words, const gh_words *more);
bool gh_words_contain(const gh_words *words, const char *word);
void gh_words_free(gh_words *words);

static inline bool gh_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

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

// These return new strings. An absolute path has its folder resolved but not its last part, because a compiler looks
// for headers beside a symbolic link and not beside its target.
char *gh_absolute_path(const char *path);
char *gh_folder_of(const char *path);

bool gh_lies_below(const gh_words *folders, const char *path);
// In either case of letters; `extension` is small letters, without the dot.
bool gh_has_extension(const char *path, const char *extension);
