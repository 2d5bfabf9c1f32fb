// A kernel's parameters, from the C++ that declares them.
#pragma once

#include "runtime/compile/program.h"

// Owns its strings. `is_known` is false if there was nothing to go by.
typedef struct gh_signature {
    GH_VEC(gh_declared_parameter) parameters;
    bool is_known;
} gh_signature;

gh_signature gh_signature_of_symbol(const char *symbol);
// Reads the last declaration of `name` that starts on or before `line` of `code`, which has no comments.
gh_signature gh_signature_in_source(const char *code, const char *name, size_t line);
// Takes both. Types come from the mangled symbol, which is exact, and names from the source.
gh_signature gh_signature_merge(gh_signature of_symbol, gh_signature in_source);
// Forgets a signature that the PTX contradicts, as when a macro has redefined a type.
void gh_signature_check(gh_signature *signature, const struct ptx_function *function);
void gh_signature_free(gh_signature *signature);
