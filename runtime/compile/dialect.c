#include "runtime/compile/dialect.h"

#include "runtime/compile/lexing.h"

// What a file does with the name of a function.
typedef struct name_uses {
    bool is_called;
    bool is_mentioned; // without a call, as in `APPLY(pow)`
    bool is_declared;  // as a variable, parameter or member, which explains the mentions
} name_uses;

static const char *next_token(const char *at) {
    if (*at != '"' && *at != '\'') return at + GH_MAX(gh_word_length(at), 1);
    const char *end = at + 1;
    for (; *end && *end != *at && *end != '\n'; end++) end += *end == '\\' && end[1];
    return end + (*end == *at);
}

// `previous` is the token before the name.
static void note_use(name_uses *uses, const char *previous, const char *name, bool is_in_directive) {
    const char *after = name + gh_word_length(name), *next = gh_skip_blanks(after);
    if (*previous == '.' || gh_starts_with(previous, "->")) return;
    bool is_alias = is_in_directive && memchr(after, '\n', (size_t)(next - after)); // #define POWER pow
    bool follows_type = gh_word_length(previous) || *previous == '*' || *previous == '&';
    uses->is_called |= *next == '(' || is_alias;
    uses->is_declared |= (follows_type && *next && strchr(";,)[{:", *next)) || (*next == '=' && next[1] != '=');
    uses->is_mentioned = true;
}

static bool uses_function(const char *code, const char *name) {
    if (!gh_find_word(code, code, name)) return false;
    name_uses uses = {0};
    bool is_in_directive = false;
    for (const char *at = code, *previous = ""; *at; at = next_token(at)) {
        if (*at == '#') is_in_directive = true;
        if (*at == '\n' && *previous != '\\') is_in_directive = false;
        if (gh_is_word(at, name)) note_use(&uses, previous, at, is_in_directive);
        bool ends_arrow = *at == '>' && *previous == '-';
        if (!gh_is_blank(*at) && !ends_arrow) previous = at;
    }
    return uses.is_called || (uses.is_mentioned && !uses.is_declared);
}

// NVRTC lacks these macros, and computes these functions in float where C++ makes (float, int) a double.
bool gh_depends_on_compiler(const char *code) {
    return gh_find_word(code, code, "__NVCC__") || gh_find_word(code, code, "__GNUC__") || uses_function(code, "pow") ||
           uses_function(code, "fmod") || uses_function(code, "atan2") || uses_function(code, "hypot");
}
