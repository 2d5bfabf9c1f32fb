// What PTX text defines, found many times faster than by parsing it. Text that is not PTX gives some list or none.
#pragma once

#include "runtime/base/text.h"

typedef enum gh_statement_kind {
    GH_STATEMENT_KERNEL,
    GH_STATEMENT_FUNCTION,
    GH_STATEMENT_VARIABLE,
    GH_STATEMENT_OTHER,
} gh_statement_kind;

// A statement at the top level. Points into the text.
typedef struct gh_statement {
    gh_statement_kind kind;
    const char *begin, *end;
    const char *body; // its opening brace, or NULL
    const char *name; // of what it declares, or NULL
    size_t name_length;
    bool has_linkage, is_definition;
} gh_statement;

// Finds the first statement at or after `*cursor`, and moves that past it. False if there is none.
bool gh_next_statement(const char **cursor, gh_statement *out);
// Moves past one comment, string, word or other character, which must not be the text's end.
const char *gh_next_ptx_token(const char *at);

// Points into the text.
typedef struct gh_definition {
    bool is_kernel; // else a variable in global or constant memory
    const char *name;
    size_t name_length;
    const char *begin, *end; // with its linkage, and its body or semicolon
} gh_definition;

// Finds the first definition at or after `*cursor`, and moves that past it. False if there is none.
bool gh_next_definition(const char **cursor, gh_definition *out);
// A new string: the text without the kernels other than `symbol`.
char *gh_without_other_kernels(const char *ptx, const char *symbol);
