// The types that HLO, StableHLO and Triton's IR write beside a call or a kernel.
#pragma once

#include "runtime/triton/call.h"

// Sets `call->buffers` from the text of its instruction, if that accounts for every array parameter.
void gh_triton_read_buffers(const char *instruction, bool is_mlir, gh_triton_call *call);

// A kernel's parameter as its Triton IR declares it.
typedef struct gh_triton_declaration {
    char name[64];
    bool is_pointer;
    gh_triton_buffer element; // only its type; that of a scalar too
    uint32_t multiple_of;     // what the compiler was promised, or 0
} gh_triton_declaration;

typedef GH_VEC(gh_triton_declaration) gh_triton_declarations;

// Empty unless the kernel has its IR, and that declares `count` parameters.
gh_triton_declarations gh_triton_read_declarations(const gh_triton_kernel *kernel, size_t count);
