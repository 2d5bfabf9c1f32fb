// What a kernel needs, as far as its PTX shows without an assembler.
#pragma once

#include "runtime/ptx/ptx.h"

typedef struct gh_needs {
    GH_VEC(const ptx_function *) functions; // the kernel, and those that it calls or takes the address of
    GH_VEC(const ptx_variable *) variables; // those that they declare or name
} gh_needs;

gh_needs gh_needs_of(const ptx_module *tree, const ptx_function *kernel);
void gh_needs_free(gh_needs *needs);

// Fails with GH_COMPILE_ERROR if constant memory, or a kernel's parameters or static shared memory, is over the limit.
// Padding is not counted, so only the assembler finds what is over by a few bytes.
GH_MUST_USE gh_status gh_check_size_limits(const ptx_module *tree);
