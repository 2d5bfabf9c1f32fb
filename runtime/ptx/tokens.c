// The parser's view of the tokens, and its error messages.
#include "runtime/ptx/parser.h"

// A long line is cut to this many bytes on each side of the place.
enum { QUOTE_REACH = 80 };

static const char *line_start(const ptx_parser *p, const char *place) {
    while (place > p->lexer.begin && place[-1] != '\n') place--;
    return place;
}

static void add_quote(gh_text *out, const char *start, const char *place) {
    start += strspn(start, " \t");
    bool cut = place - start > QUOTE_REACH;
    if (cut || start > place) start = cut ? place - QUOTE_REACH : place;
    size_t margin = out->length + 1;
    gh_text_add(out, cut ? "\n  ..." : "\n  ");
    gh_text_add_printable(out, start, (size_t)(place - start));
    size_t column = 0;
    for (size_t i = margin; i < out->length; i++) column += (out->data[i] & 0xC0) != 0x80;
    size_t rest = strcspn(place, "\r\n");
    gh_text_add_printable(out, place, GH_MIN(rest, (size_t)QUOTE_REACH));
    for (size_t i = margin; i < out->length; i++)
        if (out->data[i] == '\t') out->data[i] = ' ';
    gh_text_printf(out, "%s\n%*s^", rest > QUOTE_REACH ? "..." : "", (int)column, "");
}

void ptx_fail(ptx_parser *p, const ptx_token *place, const char *format, ...) {
    if (p->failure) return;
    gh_text cause = {0}, message = {0};
    va_list arguments;
    va_start(arguments, format);
    gh_text_vprintf(&cause, format, arguments);
    va_end(arguments);

    const char *start = line_start(p, place->start);
    gh_text_printf(&message, "%s:%u:%td: ", p->module->name, place->line, place->start - start + 1);
    gh_text_add_printable(&message, cause.data, cause.length);
    add_quote(&message, start, place->start);
    p->failure = gh_fail(GH_COMPILE_ERROR, "%s", message.data);
    gh_text_free(&cause);
    gh_text_free(&message);

    p->lexer.at = p->lexer.end;
    p->token = ptx_next_token(&p->lexer);
}

void ptx_fail_expecting(ptx_parser *p, const char *what) {
    if (p->token.kind != TOKEN_END) {
        ptx_fail(p, &p->token, "expected %s, found \"%.*s\"", what, PTX_SHOW(p->token));
        return;
    }
    if (p->failure) return;
    ptx_token last = p->token;
    while (last.start > p->lexer.begin && strchr(" \t\r\n", last.start[-1])) last.line -= *--last.start == '\n';
    ptx_fail(p, &last, "expected %s, but the text ends here", what);
}

ptx_token ptx_advance(ptx_parser *p) {
    ptx_token current = p->token;
    p->taken_end = (uint32_t)(p->lexer.at - p->lexer.begin);
    p->token = ptx_next_token(&p->lexer);
    if (p->token.kind == TOKEN_BROKEN) ptx_fail(p, &p->token, "%s", p->token.problem);
    return current;
}

ptx_token ptx_peek(const ptx_parser *p) {
    ptx_lexer ahead = p->lexer;
    return ptx_next_token(&ahead);
}

bool ptx_accept(ptx_parser *p, int kind) {
    if (p->token.kind != kind) return false;
    ptx_advance(p);
    return true;
}

bool ptx_accept_word(ptx_parser *p, const char *word) {
    if (!ptx_token_is(&p->token, word)) return false;
    ptx_advance(p);
    return true;
}

void ptx_expect(ptx_parser *p, char punctuation) {
    if (!ptx_accept(p, punctuation)) ptx_fail_expecting(p, (char[]){'"', punctuation, '"', 0});
}

ptx_token ptx_expect_token(ptx_parser *p, int kind, const char *what) {
    if (p->token.kind != kind) ptx_fail_expecting(p, what);
    return ptx_advance(p);
}

uint32_t ptx_expect_u32(ptx_parser *p, const char *what) {
    bool is_integer = p->token.kind == TOKEN_SIGNED || p->token.kind == TOKEN_UNSIGNED;
    if (!is_integer || p->token.bits > UINT32_MAX) ptx_fail_expecting(p, what);
    return (uint32_t)ptx_advance(p).bits;
}

const char *ptx_dotted_word(ptx_parser *p) {
    if (p->token.kind != TOKEN_DOTTED) return "";
    p->word.length = 0;
    gh_text_add_bytes(&p->word, p->token.start + 1, p->token.length - 1);
    return p->word.data;
}
