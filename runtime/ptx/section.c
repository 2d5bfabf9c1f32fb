#include "runtime/ptx/section.h"

#include "runtime/ptx/lexer.h"

typedef struct scanner {
    ptx_lexer lexer;
    ptx_token token;
} scanner;

static void advance(scanner *s) { s->token = ptx_next_token(&s->lexer); }

static bool accept(scanner *s, int kind) {
    if (s->token.kind != kind) return false;
    advance(s);
    return true;
}

static bool accept_word(scanner *s, const char *word) {
    return s->token.length == strlen(word) && gh_starts_with(s->token.start, word) && accept(s, s->token.kind);
}

// value = "-"? term (("+" | "-") term)*, where a term is an integer, a label or a section's name
static bool read_value(scanner *s, uint64_t *out) {
    *out = 0;
    do {
        bool subtracts = accept(s, '-');
        uint64_t bits = s->token.bits;
        if (accept(s, TOKEN_SIGNED) || accept(s, TOKEN_UNSIGNED))
            *out += subtracts ? 0 - bits : bits;
        else if (!accept(s, TOKEN_NAME) && !accept(s, TOKEN_DOTTED))
            return false;
    } while (s->token.kind == '-' || accept(s, '+'));
    return true;
}

// line = label ":" | (".b8" | ".b16" | ".b32" | ".b64") value ("," value)*
static bool read_line(scanner *s, gh_text *out) {
    static const char *const directives[] = {".b8", ".b16", ".b32", ".b64"};
    if (accept(s, TOKEN_NAME)) return accept(s, ':');
    size_t width = 0;
    while (width < GH_COUNT(directives) && !accept_word(s, directives[width])) width++;
    if (width == GH_COUNT(directives)) return false;
    do {
        uint64_t value;
        if (!read_value(s, &value)) return false;
        gh_text_add_bytes(out, &value, (size_t)1 << width);
    } while (accept(s, ','));
    return true;
}

gh_status ptx_read_section(const char *text, size_t size, const char *name, gh_text *out) {
    scanner s = {.lexer = {.begin = text, .at = text, .end = text + size, .line = 1}};
    for (advance(&s); s.token.kind != TOKEN_END;) {
        bool is_sound = s.token.kind != TOKEN_BROKEN;
        if (!accept_word(&s, ".section")) {
            if (is_sound) advance(&s);
        } else if (accept_word(&s, name)) {
            is_sound = accept(&s, '{');
            while (is_sound && !accept(&s, '}')) is_sound = read_line(&s, out);
        }
        if (!is_sound) return gh_fail(GH_BAD_FORMAT, "cannot read %s at line %u of the PTX", name, s.token.line);
    }
    return NULL;
}
