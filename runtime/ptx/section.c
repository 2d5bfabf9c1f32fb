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

static void add_symbol(ptx_section_symbols *symbols, size_t offset, ptx_token name) {
    GH_PUSH(symbols, (ptx_section_symbol){offset, gh_copy_bytes(name.start, name.length)});
}

// value = "-"? term (("+" | "-") term)*, where a term is an integer, a label or a section's name
static bool read_value(scanner *s, ptx_section *section, uint64_t *out) {
    size_t uses = section->uses.count;
    *out = 0;
    do {
        bool subtracts = accept(s, '-');
        ptx_token term = s->token;
        if (accept(s, TOKEN_SIGNED) || accept(s, TOKEN_UNSIGNED))
            *out += subtracts ? 0 - term.bits : term.bits;
        else if (!accept(s, TOKEN_NAME) && !accept(s, TOKEN_DOTTED))
            return false;
        else if (section->uses.count == uses)
            add_symbol(&section->uses, section->bytes.length, term);
    } while (s->token.kind == '-' || accept(s, '+'));
    return true;
}

// line = label ":" | (".b8" | ".b16" | ".b32" | ".b64") value ("," value)*
static bool read_line(scanner *s, ptx_section *out) {
    static const char *const directives[] = {".b8", ".b16", ".b32", ".b64"};
    if (s->token.kind == TOKEN_NAME) add_symbol(&out->labels, out->bytes.length, s->token);
    if (accept(s, TOKEN_NAME)) return accept(s, ':');
    size_t width = 0;
    while (width < GH_COUNT(directives) && !accept_word(s, directives[width])) width++;
    if (width == GH_COUNT(directives)) return false;
    do {
        uint64_t value;
        if (!read_value(s, out, &value)) return false;
        gh_text_add_bytes(&out->bytes, &value, (size_t)1 << width);
    } while (accept(s, ','));
    return true;
}

gh_status ptx_read_section(const char *text, size_t size, const char *name, ptx_section *out) {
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

static void free_symbols(ptx_section_symbols *symbols) {
    GH_EACH (symbol, symbols) free(symbol->name);
    GH_VEC_FREE(symbols);
}

void ptx_section_free(ptx_section *section) {
    gh_text_free(&section->bytes);
    free_symbols(&section->labels);
    free_symbols(&section->uses);
}

static int compare_offset(const void *wanted, const void *symbol) {
    size_t first = *(const size_t *)wanted, second = ((const ptx_section_symbol *)symbol)->offset;
    return (first > second) - (first < second);
}

const char *ptx_section_use_at(const ptx_section *section, size_t offset) {
    if (!section->uses.count) return NULL;
    const ptx_section_symbol *use =
        bsearch(&offset, section->uses.items, section->uses.count, sizeof *use, compare_offset);
    return use ? use->name : NULL;
}
