// What an address in the host's code stands for. The caller must serialise all calls.
#pragma once

#include "runtime/base/memory.h"

typedef enum gh_host_role {
    GH_HOST_USER,
    GH_HOST_LIBRARY, // the toolkit, the standard library or a test framework
    GH_HOST_STUB,    // nvcc's code that launches one kernel
    GH_HOST_HARNESS,
} gh_host_role;

// One function's share of a frame. Its strings are interned.
typedef struct gh_host_site {
    gh_host_role role;
    const char *function; // mangled or not; "" if unknown
    const char *where;    // only for the user's code
    const char *brief;    // the same without folders
    bool has_line;
} gh_host_site;

// Innermost first: the functions that were inlined at an address, then the one that holds it. Never empty.
typedef GH_VEC(gh_host_site) gh_host_sites;

// The result lasts until gh_host_symbols_forget.
const gh_host_sites *gh_host_sites_at(uintptr_t pc);
void gh_host_symbols_forget(void);
// Whether `function` is the host's side of the kernel that `stub` launches.
bool gh_host_is_kernel_of(const gh_host_site *function, const gh_host_site *stub);
