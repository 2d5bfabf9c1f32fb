// Just enough lexing of HLO and MLIR text to find an attribute or a type.
#pragma once

#include "runtime/base/report.h"

// A word, a string with its quotes, `->`, a newline, or one other character. The text's end gives an empty one.
typedef struct gh_token {
    const char *start;
    size_t length;
} gh_token;

// The token that starts at or after `at`, past spaces and comments. An unclosed string ends with its line.
gh_token gh_token_at(const char *at);

static inline gh_token gh_token_after(gh_token token) { return gh_token_at(token.start + token.length); }

static inline bool gh_token_is(gh_token token, const char *text) {
    return token.length == strlen(text) && memcmp(token.start, text, token.length) == 0;
}

// The token after the first `key =` in [from, end); an empty one if there is none.
gh_token gh_find_attribute(const char *from, const char *end, const char *key);
// Where the brackets that `open` opens have closed, or the end of the text.
const char *gh_end_of_group(gh_token open);

typedef enum gh_escaping { GH_ESCAPED_AS_MLIR, GH_ESCAPED_AS_C } gh_escaping;

// Adds the bytes of a string token. Fails with GH_BAD_FORMAT.
GH_MUST_USE gh_status gh_unescape(gh_token string, gh_escaping escaping, gh_text *out);
