#include "runtime/compile/outline.h"

#include "runtime/compile/lexing.h"

static const char *past(const char *from, const char *closing) {
    const char *found = strstr(from, closing);
    return found ? found + strlen(closing) : from + strlen(from);
}

// Moves past one comment, string, word or other character.
static const char *next_token(const char *at) {
    if (at[0] == '/' && at[1] == '/') return at + strcspn(at, "\n");
    if (at[0] == '/' && at[1] == '*') return past(at + 2, "*/");
    if (*at != '"') return at + 1 + (*at == '.' || gh_is_word_character(*at) ? gh_word_length(at + 1) : 0);
    for (at++; *at && *at != '"'; at++) at += *at == '\\' && at[1];
    return at + (*at == '"');
}

static const char *past_braces(const char *at) {
    for (size_t depth = 0; *(at += strcspn(at, "{}/\"")); at = next_token(at)) {
        depth += *at == '{';
        if (*at == '}' && --depth == 0) return at + 1;
    }
    return at;
}

static bool is_linkage(const char *at) {
    return gh_is_word(at, ".visible") || gh_is_word(at, ".weak") || gh_is_word(at, ".common") ||
           gh_is_word(at, ".extern");
}

// Reads from the directive that says what is declared. True if the statement also defines it.
static bool read_statement(const char *at, gh_definition *out) {
    bool is_function = gh_is_word(at, ".func");
    out->is_kernel = gh_is_word(at, ".entry");
    for (; *at && *at != ';' && *at != '{'; at = next_token(at)) {
        if (gh_is_word(at, ".pragma")) at += strcspn(at, ";"); // its semicolon does not end a kernel
        if (!*at) break;
        if (out->name || !gh_is_word_character(*at) || (*at >= '0' && *at <= '9')) continue;
        out->name = at;
        out->name_length = gh_word_length(at);
    }
    out->end = *at == '{' ? past_braces(at) : at + (*at == ';');
    return out->name && !is_function && (out->is_kernel ? *at == '{' : !gh_is_word(out->begin, ".extern"));
}

bool gh_next_definition(const char **cursor, gh_definition *out) {
    const char *at = *cursor, *linkage = NULL;
    while (*at) {
        if (gh_is_word(at, ".entry") || gh_is_word(at, ".func") || gh_is_word(at, ".global") ||
            gh_is_word(at, ".const")) {
            *out = (gh_definition){.begin = linkage ? linkage : at};
            bool defines = read_statement(at, out);
            *cursor = at = out->end;
            if (defines) return true;
            linkage = NULL;
            continue;
        }
        if (*at == '.') linkage = is_linkage(at) ? at : NULL;
        at = *at == '{' ? past_braces(at) : next_token(at);
    }
    *cursor = at;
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
