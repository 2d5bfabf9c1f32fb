#include "runtime/ptx/lexer.h"

#include <locale.h>

#include "runtime/base/text.h"

static bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

static bool continues_name(char c) { return is_letter(c) || ptx_is_digit(c) || c == '_' || c == '$'; }

static unsigned digit_value(char c) {
    if (ptx_is_digit(c)) return (unsigned)(c - '0');
    return is_letter(c) ? (unsigned)((c | 0x20) - 'a') + 10 : 36;
}

static int broken(ptx_token *token, const char *problem) {
    token->problem = problem;
    return TOKEN_BROKEN;
}

static void skip_line(ptx_lexer *lexer) {
    if (gh_starts_with(lexer->at, "// begin inline asm")) lexer->in_inline_asm = true;
    if (gh_starts_with(lexer->at, "// end inline asm")) lexer->in_inline_asm = false;
    const char *newline = memchr(lexer->at, '\n', (size_t)(lexer->end - lexer->at));
    lexer->at = newline ? newline : lexer->end;
}

// Stays put, and returns false, if the comment has no end.
static bool skip_block_comment(ptx_lexer *lexer) {
    const char *close = memmem(lexer->at + 2, (size_t)(lexer->end - lexer->at - 2), "*/", 2);
    if (!close) return false;
    for (; lexer->at < close + 2; lexer->at++) lexer->line += *lexer->at == '\n';
    return true;
}

// Comments, the preprocessor's line markers, and the old form of debugging data.
static bool starts_ignored_line(const char *at) {
    if (at[0] == '/') return at[1] == '/';
    if (at[0] == '#') return gh_starts_with(at, "#line") || (at[1] == ' ' && ptx_is_digit(at[2]));
    return at[0] == '@' && gh_starts_with(at, "@@DWARF");
}

static void skip_blanks(ptx_lexer *lexer) {
    for (;;) {
        char c = *lexer->at;
        if (c == ' ' || (c >= '\t' && c <= '\r')) {
            lexer->line += c == '\n';
            lexer->at++;
        } else if (starts_ignored_line(lexer->at)) {
            skip_line(lexer);
        } else if (c != '/' || lexer->at[1] != '*' || !skip_block_comment(lexer)) {
            return;
        }
    }
}

static int scan_name(ptx_lexer *lexer) {
    do lexer->at++;
    while (continues_name(*lexer->at));
    return TOKEN_NAME;
}

static int scan_dotted(ptx_lexer *lexer) {
    scan_name(lexer);
    while (lexer->at[0] == ':' && lexer->at[1] == ':' && continues_name(lexer->at[2])) {
        lexer->at++;
        scan_name(lexer);
    }
    return TOKEN_DOTTED;
}

static int scan_integer(ptx_lexer *lexer, ptx_token *token, unsigned base) {
    const char *first = lexer->at;
    for (unsigned digit; (digit = digit_value(*lexer->at)) < base; lexer->at++)
        if (__builtin_mul_overflow(token->bits, base, &token->bits) ||
            __builtin_add_overflow(token->bits, digit, &token->bits))
            return broken(token, "this number does not fit in 64 bits");
    if (lexer->at == first) return broken(token, "malformed number");
    bool marked = *lexer->at == 'U';
    lexer->at += marked;
    return marked || token->bits > INT64_MAX ? TOKEN_UNSIGNED : TOKEN_SIGNED;
}

static int scan_hex_float(ptx_lexer *lexer, ptx_token *token, int digits) {
    for (int i = 0; i < digits; i++, lexer->at++) {
        unsigned digit = digit_value(*lexer->at);
        if (digit >= 16) return broken(token, "0f takes 8 hexadecimal digits, and 0d takes 16");
        token->bits = token->bits << 4 | digit;
    }
    return digits == 8 ? TOKEN_F32 : TOKEN_F64;
}

static int scan_decimal_float(ptx_lexer *lexer, ptx_token *token) {
    char *end;
    double value = strtod_l(lexer->at, &end, gh_c_locale());
    lexer->at = end;
    memcpy(&token->bits, &value, sizeof value);
    return TOKEN_F64;
}

static int scan_digits(ptx_lexer *lexer, ptx_token *token) {
    const char *at = lexer->at;
    int prefix = at[0] == '0' && is_letter(at[1]) ? at[1] | 0x20 : 0;
    if (prefix == 'x' || prefix == 'b' || prefix == 'f' || prefix == 'd') lexer->at += 2;
    if (prefix == 'x' || prefix == 'b') return scan_integer(lexer, token, prefix == 'x' ? 16 : 2);
    if (prefix == 'f' || prefix == 'd') return scan_hex_float(lexer, token, prefix == 'f' ? 8 : 16);
    while (ptx_is_digit(*at)) at++;
    if (*at == '.' || *at == 'e' || *at == 'E') return scan_decimal_float(lexer, token);
    return scan_integer(lexer, token, *lexer->at == '0' ? 8 : 10);
}

static int scan_number(ptx_lexer *lexer, ptx_token *token) {
    int kind = scan_digits(lexer, token);
    return kind != TOKEN_BROKEN && continues_name(*lexer->at) ? broken(token, "malformed number") : kind;
}

static int scan_string(ptx_lexer *lexer, ptx_token *token) {
    for (lexer->at++; *lexer->at != '"'; lexer->at++) {
        if (*lexer->at == '\\') lexer->at++;
        if (!*lexer->at || *lexer->at == '\n') return broken(token, "this string does not end on its line");
    }
    lexer->at++;
    return TOKEN_STRING;
}

static int scan_punctuation(ptx_lexer *lexer, ptx_token *token) {
    static const char pairs[][2] = {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
    char first = *lexer->at++;
    if (first == ',' || first == ';') return first;
    if (first == '/' && *lexer->at == '*') return broken(token, "this comment never ends");
    if (first == '#') return broken(token, "PTX with preprocessor directives must go through cpp first");
    if (!first || !strchr("{}[]()<>=+-*/%&|^~!?:@", first)) return broken(token, "unexpected character");
    for (size_t i = 0; i < GH_COUNT(pairs); i++) {
        if (pairs[i][0] != first || pairs[i][1] != *lexer->at) continue;
        lexer->at++;
        return TOKEN_SHIFT_LEFT + (int)i;
    }
    return first;
}

static int scan(ptx_lexer *lexer, ptx_token *token) {
    const char *at = lexer->at;
    if (at == lexer->end) return TOKEN_END;
    if (ptx_is_digit(*at)) return scan_number(lexer, token);
    if (continues_name(*at) || (*at == '%' && continues_name(at[1]))) return scan_name(lexer);
    if (*at == '.' && continues_name(at[1])) {
        // ".5" is a number, but the end of "tex.2d" is a modifier.
        bool joined = at > lexer->begin && continues_name(at[-1]);
        return ptx_is_digit(at[1]) && !joined ? scan_number(lexer, token) : scan_dotted(lexer);
    }
    return *at == '"' ? scan_string(lexer, token) : scan_punctuation(lexer, token);
}

ptx_token ptx_next_token(ptx_lexer *lexer) {
    skip_blanks(lexer);
    ptx_token token = {.start = lexer->at, .line = lexer->line};
    token.kind = scan(lexer, &token);
    token.length = (uint32_t)(lexer->at - token.start);
    return token;
}

void ptx_skip_to_brace(ptx_lexer *lexer) {
    for (;;) {
        skip_blanks(lexer);
        const char *at = lexer->at;
        if (!*at || *at == '}' || (at[0] == '/' && at[1] == '*')) return;
        if (*at == '"')
            ptx_next_token(lexer);
        else
            lexer->at += 1 + strcspn(at + 1, "}/\"\n");
    }
}
