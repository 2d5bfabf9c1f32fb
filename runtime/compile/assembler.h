// NVIDIA's assembler as a judge of PTX. Its machine code is thrown away; its verdict is cached.
#pragma once

#include "runtime/compile/program.h"
#include "runtime/compile/record.h"
#include "runtime/compile/toolkit.h"
#include "runtime/ptx/ptx.h"

typedef enum gh_extent {
    GH_CHECK_ONLY, // every instruction is checked, but no kernel's resources are worked out
    GH_ONE_KERNEL,
    GH_EVERY_KERNEL,
} gh_extent;

typedef struct gh_assembly_request {
    const ptx_module *tree;
    gh_digest digest; // of its text
    gh_extent extent;
    const char *symbol; // for GH_ONE_KERNEL
    int device_arch;
    const gh_words *flags; // for ptxas
    const gh_toolkit *toolkit;
} gh_assembly_request;

typedef enum gh_outcome { GH_ACCEPTED, GH_REFUSED, GH_NOT_JUDGED } gh_outcome;

typedef struct gh_verdict {
    gh_outcome outcome;
    char *text; // the assembler's log, with the line numbers of the whole PTX; or why it did not judge
} gh_verdict;

// Fails only with GH_INTERRUPTED. The caller frees `out->text`.
GH_MUST_USE gh_status gh_assemble(const gh_assembly_request *request, gh_compile_hook hook, gh_verdict *out);
// The registers of each thread of a kernel; 0 if the verdict does not say.
uint32_t gh_registers_of(const gh_verdict *verdict, const char *symbol);
