// Rewriting PTX, so that a GPU checks bounds by itself or runs with jitter.
//
// The text is spliced, never printed again: every line keeps its number, and its line information stays as it is.
//
// 1. accesses.c says which memory an instruction touches, and origins.c where each address comes from.
// 2. plan.c holds an access to a variable or a parameter if its address comes from that alone, and else to whatever
//    lies at the address. ranges.c proves some right. The rest are gathered into runs of straight code.
// 3. runs.c puts one quick check before a run, for all its accesses. If that passes, the run is executed untouched.
//    If not, a copy of it is, in which exact.c has each access judged by bounds.ptx, and dropped if it is bad.
// 4. module.c gives each kernel one more parameter (abi.h), and each function the address of its kernel's frame.
//
// PTX does not say which 64-bit parameters are pointers. So a *tie* only lists the words that an address comes from,
// and the host, which has their values, decides at each launch what that holds the access to.
//
// Invariants:
// - A quick check may fail for any reason, but passes only if the exact checks would.
// - Threads that fail a quick check diverge, so a run has no instruction that needs its warp, unless the warp votes.
// - All that a launch needs is in its parameters, so launches of one kernel may overlap.
// - A kernel gains no shared memory.
#pragma once

#include "runtime/ptx/ptx.h"
#include "runtime/rewrite/abi.h"

// A set of what addresses can come from: a function's variables, and 64-bit words of a kernel's parameters.
__extension__ typedef unsigned __int128 gh_roots;

enum { GH_MAX_ROOTS = 128 };

typedef struct gh_origin {
    gh_roots anchors; // on every path the value is one of these plus an offset
    gh_roots sources; // all that it depends on
    gh_roots others;  // those that it depends on in another way, as by a difference or a product
    bool is_opaque;   // it also depends on something that may be an address, and is no root
} gh_origin;

// Accesses to bytes [first, last) from base addresses of one origin.
typedef struct gh_tie {
    gh_origin origin;
    int64_t first, last;
    uint32_t accesses;
} gh_tie;

// A checked operand, by indices into the original module.
typedef struct gh_checked_site {
    uint32_t function, instruction;
    uint32_t is_write;
} gh_checked_site;

#define GH_NO_WORD UINT32_MAX

typedef struct gh_rewritten_kernel {
    uint32_t first_tie, tie_count;
    uint32_t first_root, root_count;
    // Instructions, in it and in what it calls, that are not checked; and those in global memory that have no tie.
    uint32_t unchecked, untied;
    bool has_workspace; // it may use memory that the driver gives a cooperative launch
} gh_rewritten_kernel;

// A root that is a word of a parameter. For a variable, `parameter` is GH_NO_WORD.
typedef struct gh_word {
    uint32_t parameter, offset;
} gh_word;

typedef struct gh_rewritten {
    gh_text text;
    GH_VEC(gh_rewritten_kernel) kernels; // by the index of the function
    GH_VEC(gh_tie) ties;
    GH_VEC(gh_word) roots;
    GH_VEC(gh_checked_site) sites;
} gh_rewritten;

typedef struct gh_rewrite_request {
    const ptx_module *module;
    bool checks_bounds, adds_jitter;
    const uint32_t *max_registers; // by the index of the function, with 0 for no limit; may be NULL
    // ptxas's own convention takes far fewer registers, but shares the 7 predicates out, and may run out of those.
    bool uses_standard_calls;
} gh_rewrite_request;

// Fails with GH_UNSUPPORTED, and the reason, for a module that must stay as it is.
GH_MUST_USE gh_status gh_rewrite(const gh_rewrite_request *request, gh_rewritten *out);
// The same, through the cache on disk.
GH_MUST_USE gh_status gh_rewrite_cached(const gh_rewrite_request *request, gh_rewritten *out);
void gh_rewritten_free(gh_rewritten *rewritten);

// Whether jitter can be added: it needs `nanosleep`.
bool gh_takes_jitter(const ptx_module *module);
// The limit on registers under which a rewritten kernel can be launched wherever the original can, which has
// `registers` and takes blocks of up to `max_threads`. A thrifty limit keeps its occupancy too, or nearly, but may be
// too low for what it calls. Returns 0 for a kernel that must keep its own directives.
uint32_t gh_register_limit(const ptx_module *module, const ptx_function *kernel, uint32_t registers,
                           uint32_t max_threads, bool is_thrifty);
