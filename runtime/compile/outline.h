// What PTX text defines, found many times faster than by parsing it. Text that is not PTX gives some list or none.
#pragma once

#include "runtime/base/text.h"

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
