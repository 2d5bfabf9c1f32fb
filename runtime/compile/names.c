#include "runtime/compile/names.h"

#include "runtime/compile/lexing.h"
#include "runtime/ptx/demangle.h"

char *gh_comparable_name(const char *name) {
    gh_text text = {0};
    name = gh_skip_blanks(name);
    name += strspn(name, "&: ");
    for (size_t length; *name; name += length) {
        length = GH_MAX(gh_word_length(name), 1);
        size_t digits = strspn(name, "0123456789");
        bool is_literal = digits && digits + strspn(name + digits, "uUlL") == length;
        if (!gh_is_blank(*name)) gh_text_add_bytes(&text, name, is_literal ? digits : length);
    }
    return gh_text_take(&text);
}

bool gh_same_name(const char *wanted, const char *name) {
    char *text = gh_comparable_name(name);
    bool same = strcmp(wanted, text) == 0;
    free(text);
    return same;
}

bool gh_answers_to(const char *symbol, const char *name, const char *wanted) {
    if (gh_same_name(wanted, name)) return true;
    if (!strpbrk(wanted, "([")) return false;
    char *signature = strstr(wanted, "[abi:") ? gh_demangle_tagged(symbol) : gh_demangle(symbol);
    bool same = gh_same_name(wanted, signature);
    signature[gh_find_outside_brackets(signature, "(") - signature] = '\0';
    same = same || gh_same_name(wanted, signature);
    free(signature);
    return same;
}
