// One translation unit of CUDA C++ to PTX and perhaps a cubin, by the cache, NVRTC or nvcc.
#pragma once

#include "runtime/compile/inputs.h"
#include "runtime/compile/settings.h"
#include "runtime/compile/toolkit.h"

typedef struct gh_unit {
    const char *path; // absolute
    bool has_file;    // false for text that `path` only names
    const char *text; // without a byte-order mark
    const gh_settings *settings;
    const gh_toolkit *toolkit;
    const gh_words *expressions; // kernels and variables to instantiate and name
    bool skips_nvrtc;            // it is known to refuse this text
} gh_unit;

// All zeros is empty.
typedef struct gh_build {
    gh_text ptx, binary;
    gh_words symbols; // one for each expression
    gh_inputs inputs; // all but the unit's own text
    bool by_nvcc;
} gh_build;

// If the expressions alone are at fault, the failure is GH_NOT_FOUND, with the compiler's reason as its message.
GH_MUST_USE gh_status gh_build_unit(const gh_unit *unit, gh_compile_hook hook, gh_build *out);
void gh_build_free(gh_build *build);
