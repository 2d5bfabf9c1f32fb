// What a tripwire needs of the processor. All of it is safe in a signal handler. On others than x86-64 every access
// counts as a read of one byte and nothing can be stepped, so a page is open from its first harmless access.
#pragma once

#include <ucontext.h>

#include "runtime/core/protection/tripwire.h"

typedef struct gh_faulting_access {
    gh_access access;
    uint32_t size; // at least; 1 for an instruction that is not known
    bool is_atomic;
    uintptr_t pc;
} gh_faulting_access;

// `code` is an x86-64 instruction that accesses memory. Sets `size` and `is_atomic`.
gh_faulting_access gh_decode_access(const uint8_t *code);
gh_faulting_access gh_faulting_access_of(const ucontext_t *context);
// Has the thread trap after its next instruction, if it can.
bool gh_begin_step(ucontext_t *context);
// Returns false for a trap that has another cause.
bool gh_end_step(const siginfo_t *info, ucontext_t *context);
