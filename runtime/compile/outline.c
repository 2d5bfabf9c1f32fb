#include "runtime/compile/outline.h"

#include "runtime/compile/lexing.h"

static const char *past(const char *from, const char *closing) {
    const char *found = strstr(from, closing);
    return found ? found + strlen(closing) : from + strlen(from);
}

const char *gh_next_ptx_token(const char *at) {
    if (at[0] == '/' && at[1] == '/') return at + strcspn(at, "\n");
    if (at[0] == '/' && at[1] == '*') return past(at + 2, "*/");
    if (*at != '"') return at + 1 + (*at == '.' || gh_is_word_character(*at) ? gh_word_length(at + 1) : 0);
    for (at++; *at && *at != '"'; at++) at += *at == '\\' && at[1];
    return at + (*at == '"');
}

static const char *past_braces(const char *at) {
    for (size_t depth = 0; *(at += strcspn(at, "{}/\"")); at = gh_next_ptx_token(at)) {
        depth += *at == '{';
        if (*at == '}' && --depth == 0) return at + 1;
    }
    return at;
}

static bool is_linkage(const char *at) {
    return gh_is_word(at, ".visible") || gh_is_word(at, ".weak") || gh_is_word(at, ".common") ||
           gh_is_word(at, ".extern");
}

static gh_statement_kind kind_of(const char *directive) {
    if (gh_is_word(directive, ".entry")) return GH_STATEMENT_KERNEL;
    if (gh_is_word(directive, ".func")) return GH_STATEMENT_FUNCTION;
    bool is_variable = gh_is_word(directive, ".global") || gh_is_word(directive, ".const") ||
                       gh_is_word(directive, ".shared") || gh_is_word(directive, ".local");
    return is_variable ? GH_STATEMENT_VARIABLE : GH_STATEMENT_OTHER;
}

static const char *past_blanks(const char *at) {
    while (gh_is_blank(*at) || (at[0] == '/' && (at[1] == '/' || at[1] == '*'))) at = gh_next_ptx_token(at);
    return at;
}

// These have no semicolon, and end where the next directive starts.
static bool is_unterminated(const char *directive) {
    return gh_is_word(directive, ".version") || gh_is_word(directive, ".target") ||
           gh_is_word(directive, ".address_size") || gh_is_word(directive, ".file");
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static const char *past_unterminated(const char *at) {
    const char *end = gh_next_ptx_token(at);
    while (*(at = past_blanks(end)) && (*at != '.' || is_digit(at[1]))) end = gh_next_ptx_token(at);
    return end;
}

// A name is the first identifier outside parentheses, which may hold a function's results or an attribute.
static const char *past_terminated(const char *at, gh_statement *out) {
    for (int depth = 0; *at && *at != ';' && *at != '{'; at = gh_next_ptx_token(at)) {
        // Its semicolon does not end a kernel.
        if (out->kind != GH_STATEMENT_OTHER && gh_is_word(at, ".pragma")) at += strcspn(at, ";");
        if (!*at) break;
        depth += (*at == '(') - (*at == ')');
        if (out->name || depth || !gh_is_word_character(*at) || is_digit(*at)) continue;
        out->name = at;
        out->name_length = gh_word_length(at);
    }
    if (*at == '{') {
        out->body = at;
        at = past_braces(at);
        if (out->kind != GH_STATEMENT_VARIABLE || *past_blanks(at) != ';') return at;
        at = past_blanks(at);
    }
    return at + (*at == ';');
}

bool gh_next_statement(const char **cursor, gh_statement *out) {
    const char *at = past_blanks(*cursor);
    while (*at && *at != '.') at = past_blanks(*at == '{' ? past_braces(at) : gh_next_ptx_token(at));
    *cursor = at;
    if (!*at) return false;
    *out = (gh_statement){.begin = at, .has_linkage = is_linkage(at)};
    if (out->has_linkage) at = past_blanks(gh_next_ptx_token(at));
    out->kind = kind_of(at);
    *cursor = out->end = is_unterminated(at) ? past_unterminated(at) : past_terminated(at, out);
    out->is_definition = out->kind == GH_STATEMENT_VARIABLE ? !gh_is_word(out->begin, ".extern") : out->body != NULL;
    return true;
}

static bool is_in_memory(const gh_statement *variable) {
    const char *space = variable->has_linkage ? past_blanks(gh_next_ptx_token(variable->begin)) : variable->begin;
    return variable->kind == GH_STATEMENT_VARIABLE && (gh_is_word(space, ".global") || gh_is_word(space, ".const"));
}

bool gh_next_definition(const char **cursor, gh_definition *out) {
    for (gh_statement each; gh_next_statement(cursor, &each);) {
        bool is_kernel = each.kind == GH_STATEMENT_KERNEL;
        if (!each.name || !each.is_definition || !(is_kernel || is_in_memory(&each))) continue;
        *out = (gh_definition){is_kernel, each.name, each.name_length, each.begin, each.end};
        return true;
    }
    return false;
}

char *gh_without_other_kernels(const char *ptx, const char *symbol) {
    gh_text text = {0};
    gh_definition found;
    for (const char *cursor = ptx; gh_next_definition(&cursor, &found);) {
        if (!found.is_kernel || gh_is_word(found.name, symbol)) continue;
        gh_text_add_bytes(&text, ptx, (size_t)(found.begin - ptx));
        ptx = found.end;
    }
    gh_text_add(&text, ptx);
    return gh_text_take(&text);
}
