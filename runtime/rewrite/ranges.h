// Proving that an access stays in its variable, from masks, shifts and the limits on a block's size.
#pragma once

#include "runtime/rewrite/accesses.h"
#include "runtime/rewrite/origins.h"

// The variable's address, or 0 without one, plus a number from `least` to `most`.
typedef struct rw_range {
    const ptx_variable *variable;
    int64_t least, most;
    bool is_known, is_visited;
} rw_range;

// `known` has room for each register, and starts as zeros.
rw_range rw_range_of(const rw_origins *origins, rw_range *known, const ptx_operand *operand);
bool rw_is_proven(const rw_origins *origins, rw_range *known, const rw_reference *reference);
