// What the parts of the rewriter share. All names that it adds start with `__gh_`, after any `%` or `$`.
#pragma once

#include "runtime/compile/resources.h"
#include "runtime/ptx/lines.h"
#include "runtime/rewrite/ranges.h"
#include "runtime/rewrite/splice.h"

enum { RW_MAX_CANDIDATES = 3, RW_CACHES = 3, RW_MAX_RUN_OPERANDS = 32 };

// What a kernel adds to its own, for each function that it calls.
typedef struct rw_summary {
    uint32_t unchecked, untied;
    uint32_t maybe_shared; // instructions that are unchecked too, if the kernel cannot list its shared variables
} rw_summary;

typedef struct rw_module {
    const gh_rewrite_request *request;
    const ptx_module *module;
    gh_rewritten *out;
    rw_splicer splicer;
    rw_summary *summaries; // by function
    uint32_t labels;       // made so far
    bool calls_indirectly, moves_rows;
} rw_module;

// How one operand is checked.
typedef struct rw_check {
    enum {
        RW_NOT_NEEDED,
        RW_NOT_POSSIBLE,
        RW_IN_VARIABLE, // held to `variables[0]`
        RW_IN_ANY_OF,   // looked up, unless it is in one of `variables`
        RW_TIED,        // the host decides by `origin`
        RW_CACHED,      // looked up, unless it is in the buffer that was last found for `cache`
        RW_BY_ADDRESS,  // looked up each time
    } kind;
    const ptx_variable *variables[RW_MAX_CANDIDATES];
    uint32_t cache;
    gh_origin origin;
    bool is_global;         // its address certainly is
    struct rw_group *group; // NULL without a quick check
    int64_t offset;         // from the group's base
} rw_check;

// Operands of one basic block at constant offsets from one value of a register, which share a quick check.
typedef struct rw_group {
    rw_check check;
    const rw_reference *reference; // the first
    uint32_t base;                 // a register
    uint32_t available_from;       // the first instruction before which it has that value
    int64_t first, last;
    bool is_in_loop;
    uint32_t operands;
    uint32_t tie;          // counted from the kernel's first; UINT32_MAX if it has no room for more
    uint32_t verdict;      // the number of a predicate that implies that the check has passed; 0 until there is one
    struct rw_group *next; // with the same base
} rw_group;

typedef struct rw_step {
    uint32_t instruction;
    rw_access access;
    rw_check checks[2];
} rw_step;

// Steps [begin, end) with the instructions between them. One step that has no quick check is a run too.
typedef struct rw_run {
    size_t begin, end;
    uint32_t operands;
    bool is_quick, is_collective;
    bool keeps_carry; // the carry flag is in use at its start, and a call need not preserve that
} rw_run;

// The limits of a group's base in registers: %__gh_lowestN, and %__gh_roomN unless `room` is a constant.
typedef struct rw_window {
    const ptx_variable *variable; // NULL for a tie
    uint32_t tie;                 // counted from the kernel's first
    ptx_space space;              // of the accesses
    int64_t first, last;
    bool is_hoisted;
} rw_window;

typedef struct rw_function {
    rw_module *parent;
    const ptx_function *function;
    rw_splicer *splicer;
    rw_origins origins;
    ptx_site *sites; // by instruction
    // For a kernel: the shared variables that it can reach, if they are all known and it can name them.
    GH_VEC(const ptx_variable *) shared;
    uint32_t tie_limit;
    GH_VEC(rw_step) steps;
    GH_VEC(rw_group *) groups;
    GH_VEC(rw_run) runs;
    GH_VEC(rw_window) windows;
    uint32_t verdicts, cache_count;
    bool needs_frame;
} rw_function;

static inline gh_rewritten_kernel *rw_kernel_of(const rw_function *f) {
    return &f->parent->out->kernels.items[f->function->index];
}

// Whether the start of the function, and so all of it, can name a variable.
static inline bool rw_can_name(const ptx_function *function, const ptx_variable *variable) {
    return (!variable->owner || variable->owner == function) && variable->declared_at <= function->code_begin;
}

static inline bool rw_is_collective(rw_form form) { return form == RW_MATRIX || form == RW_FRAGMENT; }

// plan.c: fills in the steps, groups and runs.
void rw_plan(rw_function *f);
// The number of the kernel's tie for a group, which is made if need be.
uint32_t rw_tie_of(rw_function *f, const rw_group *group);

// runs.c
void rw_write_runs(rw_function *f);
// Writes what the checks need at the start of the function.
void rw_write_check_setup(rw_function *f);

// A report prefers the user's line that called a library's function. So a call passes its own pair of sites, for reads
// and for writes, or else hands on the %__gh_caller that it got; that is negative if there is no such line.
static inline bool rw_defers_to_caller(const rw_function *f, uint32_t instruction) {
    return f->sites[instruction].is_library && !f->function->is_kernel;
}

// exact.c: writes a copy of a run in which each operand is judged. A carry that it keeps must be in %__gh_carry.
void rw_write_exactly(rw_function *f, const rw_run *run);

// operands.c

// A register's name or an integer. It lasts until four more have been asked for.
const char *rw_name(const rw_function *f, const ptx_operand *operand);
const char *rw_register_name(const rw_function *f, uint32_t reg);
unsigned rw_register_bits(const rw_function *f, uint32_t reg);
// The width in which addresses of a space are compared.
static inline unsigned rw_width_of(ptx_space space) { return space == PTX_SHARED ? 32 : 64; }
// Sets register `to` to a variable's address, as an access in `space` has it.
void rw_write_variable_address(rw_function *f, const char *to, const ptx_variable *variable, ptx_space space);
// Sets %__gh_size to the bytes that a reference touches. It may change %__gh_c64.
void rw_write_size(rw_function *f, const rw_reference *reference);

// registers.c
// Whether a kernel reads the workspace that the driver gives a cooperative launch in %envreg.
bool rw_may_sync_grid(const gh_needs *needs);
void rw_write_register_limit(rw_module *m, const ptx_signature *signature);
// Removes `setmaxnreg`, except from a kernel that gets no limit.
void rw_drop_register_trades(rw_module *m, const ptx_function *function);

// jitter.c
void rw_write_jitter(rw_function *f);
// Starts the thread's sequence from the seed in %__gh_size.
void rw_write_jitter_setup(rw_function *f);
