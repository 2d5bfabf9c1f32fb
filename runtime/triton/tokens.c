#include "runtime/triton/tokens.h"

#include "runtime/compile/lexing.h"

static const char *skip_spaces_and_comments(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r");
        if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
        bool runs_to_newline = at[1] == '/';
        for (at += 2; *at && *at != '\n' && (runs_to_newline || !gh_starts_with(at, "*/"));) at++;
        if (*at == '*') at += 2;
    }
}

static bool continues_word(const char *at) {
    return gh_is_word_character(*at) || *at == '.' || *at == '?' || (*at == '-' && at[1] != '>');
}

gh_token gh_token_at(const char *at) {
    const char *start = skip_spaces_and_comments(at), *end = start;
    if (*start == '"') {
        for (end++; *end && *end != '"' && *end != '\n'; end++) end += *end == '\\' && end[1] && end[1] != '\n';
        end += *end == '"';
    } else if (continues_word(start)) {
        while (continues_word(end)) end++;
    } else if (*start) {
        end += *start == '-' ? 2 : 1;
    }
    return (gh_token){start, (size_t)(end - start)};
}

// 1 for an opening bracket, -1 for a closing one, else 0. Angle brackets do not count.
static int nesting_of(gh_token token) {
    return token.length == 1 ? (strchr("([{", *token.start) != NULL) - (strchr(")]}", *token.start) != NULL) : 0;
}

gh_token gh_find_attribute(const char *from, const char *end, const char *key) {
    for (gh_token token = gh_token_at(from); token.length && token.start < end; token = gh_token_after(token)) {
        if (!gh_token_is(token, key) || !gh_token_is(gh_token_after(token), "=")) continue;
        gh_token value = gh_token_after(gh_token_after(token));
        while (gh_token_is(value, "\n")) value = gh_token_after(value);
        return value;
    }
    return (gh_token){"", 0};
}

const char *gh_end_of_group(gh_token open) {
    for (long depth = 0; open.length && (depth += nesting_of(open)) > 0;) open = gh_token_after(open);
    return open.start + open.length;
}

static int digit_value(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    c |= 'a' - 'A';
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : 16;
}

// Reads `least` to `most` digits; -1 if there are too few.
static int read_digits(const char **cursor, int base, int least, int most) {
    int value = 0, count = 0;
    for (; count < most && digit_value(**cursor) < base; count++) value = value * base + digit_value(*(*cursor)++);
    return count >= least ? value : -1;
}

// `cursor` is past the backslash. Gives a byte, or some other number for a bad escape.
static int read_escape(const char **cursor, gh_escaping escaping) {
    static const char letters[] = "\\\"'nrt", bytes[] = "\\\"'\n\r\t";
    const char *letter = **cursor ? strchr(letters, **cursor) : NULL;
    if (letter) return ++*cursor, bytes[letter - letters];
    if (escaping == GH_ESCAPED_AS_MLIR) return read_digits(cursor, 16, 2, 2);
    if (**cursor != 'x') return read_digits(cursor, 8, 1, 3);
    ++*cursor;
    return read_digits(cursor, 16, 1, 2);
}

gh_status gh_unescape(gh_token string, gh_escaping escaping, gh_text *out) {
    const char *at = string.start + 1, *end = string.start + string.length;
    while (at < end && *at != '"') {
        size_t plain = strcspn(at, "\\\"\n");
        gh_text_add_bytes(out, at, plain);
        at += plain;
        if (*at != '\\') break;
        const char *escape = at++;
        int byte = read_escape(&at, escaping);
        if (byte >= 0 && byte <= UINT8_MAX) {
            gh_text_add_bytes(out, &(uint8_t){(uint8_t)byte}, 1);
        } else if (at < end) {
            return gh_fail(GH_BAD_FORMAT, "the call's string has a bad escape at character %td", escape - string.start);
        }
    }
    return at < end ? NULL : gh_fail(GH_BAD_FORMAT, "the call's string is cut short: it has no closing quote");
}
