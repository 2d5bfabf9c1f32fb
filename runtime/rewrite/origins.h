// Where the values in one function's registers come from. The order of instructions is ignored, so a register has the
// origins of all that is ever written to it.
#pragma once

#include "runtime/rewrite/rewrite.h"

typedef struct rw_root {
    const ptx_variable *variable; // a variable, or the kernel's parameter that holds the word
    uint32_t offset;
    bool is_word;
} rw_root;

typedef struct rw_value {
    gh_origin origin;
    uint32_t loaded_at; // an instruction that loads the pointer which it is likely to be based on, counted from 1
    bool is_set;
    bool may_be_foreign; // it may be an address that comes from no root
    bool is_rebased;     // such an address has been subtracted, as in `out + (pointer - base)`
    bool is_remote;      // it may be an address in another block's shared memory
    bool is_workspace;   // it depends on %envreg, where the driver puts the address of a grid's barrier
} rw_value;

typedef struct rw_origins {
    const ptx_module *module;
    const ptx_function *function;
    rw_root roots[GH_MAX_ROOTS];
    uint32_t root_count;
    gh_roots words, shared; // the roots that are words, and those that are shared variables
    rw_value *values;       // by register
    // By register: the one instruction that writes it, if that has no guard.
    const ptx_instruction **definitions;
} rw_origins;

void rw_origins_find(const ptx_module *module, const ptx_function *function, rw_origins *out);
void rw_origins_free(rw_origins *origins);
rw_value rw_value_of(rw_origins *origins, const ptx_operand *operand);
// The variable that a value is an address in or near, whatever the launch; NULL if it may be in something else.
const ptx_variable *rw_variable_of(const rw_origins *origins, gh_origin origin);

static inline gh_roots rw_root_bit(uint32_t index) { return (gh_roots)1 << index; }

static inline bool rw_is_dynamic(const ptx_variable *variable) {
    return variable->space == PTX_SHARED && (variable->linkage == PTX_EXTERN || !variable->size);
}

// Whether two variables are names of dynamic shared memory that certainly have one address.
bool rw_are_aliases(const ptx_module *module, const ptx_variable *a, const ptx_variable *b);
