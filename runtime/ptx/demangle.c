#include "runtime/ptx/demangle.h"

#include <ctype.h>

#include "runtime/base/text.h"

// The C++ ABI's demangler, from the compiler's support library.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

static void erase(char *from, const char *to) { memmove(from, to, strlen(to) + 1); }

static void erase_scopes(char *text, const char *prefix) {
    for (char *scope = text; (scope = strstr(scope, prefix));) {
        char *end = scope + strlen(prefix);
        end += strcspn(end, ":<>(), ");
        if (gh_starts_with(end, "::"))
            erase(scope, end + 2);
        else
            scope = end;
    }
}

// Whether the keyword `operator` is at `at`.
static bool is_operator(const char *text, const char *at) {
    return gh_starts_with(at, "operator") && (at == text || at[-1] == ' ' || at[-1] == ':') &&
           at[strlen("operator")] != '_' && !isalnum((unsigned char)at[strlen("operator")]);
}

// A template's name comes after its result.
static void erase_result(char *text) {
    const char *name = text;
    int depth = 0;
    for (const char *at = text; *at && !is_operator(text, at); at++) {
        depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
        if (*at == ' ' && depth == 0) name = at + 1;
    }
    erase(text, name);
}

// Drops each parameter list that is outside all brackets, with its qualifiers.
static void erase_parameters(char *text) {
    int angles = 0, parentheses = 0;
    char *list = NULL;
    for (char *at = text; *at; at++) {
        if (is_operator(text, at) && gh_starts_with(at, "operator()")) {
            at += strlen("operator()") - 1;
            continue;
        }
        if (*at == '(' && parentheses++ == 0) list = at;
        if (parentheses == 0) angles += (*at == '<') - (*at == '>' && angles > 0);
        if (*at == ')' && parentheses > 0 && --parentheses == 0 && angles == 0 && list != text) {
            const char *end = at + 1;
            if (gh_starts_with(end, " const")) end += strlen(" const");
            if (gh_starts_with(end, " volatile")) end += strlen(" volatile");
            if (gh_starts_with(end, " &")) end += 1 + strspn(end + 1, "&");
            erase(list, end);
            at = list - 1;
        }
    }
}

// Static kernels in relocatable code are `__nv_static_N_`, then N characters that name the file, then the symbol.
static const char *without_static_prefix(const char *symbol) {
    const char *mangled = gh_starts_with(symbol, "__nv_static_") ? strstr(symbol, "__Z") : NULL;
    return mangled ? mangled + 1 : symbol;
}

// NULL if `symbol` is not a mangled name.
static char *demangle(const char *symbol) {
    symbol = without_static_prefix(symbol);
    int status = 0;
    char *text = gh_starts_with(symbol, "_Z") ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
    if (status == -1) gh_out_of_host_memory();
    if (!text) return NULL;
    erase_scopes(text, "(anonymous namespace)");
    erase_scopes(text, "_INTERNAL_");
    if (gh_starts_with(text, "void ")) erase(text, text + strlen("void "));
    return text;
}

static void erase_abi_tags(char *text) {
    for (char *end; (text = strstr(text, "[abi:")) && (end = strchr(text, ']'));) erase(text, end + 1);
}

char *gh_demangle_tagged(const char *symbol) {
    char *text = demangle(symbol);
    return text ? text : gh_copy_string(symbol);
}

char *gh_demangle(const char *symbol) {
    char *text = gh_demangle_tagged(symbol);
    erase_abi_tags(text);
    return text;
}

char *gh_demangle_name(const char *symbol) {
    char *text = demangle(symbol);
    if (!text) return gh_copy_string(symbol);
    erase_parameters(text);
    erase_result(text);
    erase_abi_tags(text);
    return text;
}
