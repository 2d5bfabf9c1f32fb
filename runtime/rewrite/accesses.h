// What an instruction does to global and shared memory, and to registers.
#pragma once

#include "runtime/ptx/ptx.h"

typedef enum rw_form {
    RW_NO_ACCESS,
    RW_UNCHECKED,
    RW_MBARRIER,  // dropping it would leave threads waiting, so it is checked only by proof
    RW_PLAIN,     // a load, store or atomic operation
    RW_COPY,      // cp.async
    RW_BULK_COPY, // without a tensor map
    RW_MATRIX,    // ldmatrix or stmatrix: a row for each lane
    RW_FRAGMENT,  // wmma: one tile for the warp
} rw_form;

typedef enum rw_sizing {
    RW_FIXED,
    RW_AT_MOST,   // `amount` bytes, up to `size`
    RW_IGNORABLE, // none if the predicate `amount` holds
    RW_COUNTED,   // `amount` bytes
    RW_STRIDED,   // `size` bytes, after `steps` strides of `amount` elements
} rw_sizing;

typedef struct rw_reference {
    const ptx_operand *base; // a register, variable or integer
    int64_t offset;
    ptx_space space; // generic, global or shared
    bool is_write;
    bool may_be_remote; // in another block of the cluster
    rw_sizing sizing;
    uint32_t size, steps, element_bits;
    const ptx_operand *amount;
} rw_reference;

typedef struct rw_access {
    rw_form form;
    uint32_t count;
    rw_reference references[2]; // a copy's destination comes first
} rw_access;

rw_access rw_access_of(const ptx_instruction *instruction);

static inline bool rw_is(const ptx_instruction *instruction, const char *opcode) {
    return strcmp(instruction->spelling->opcode, opcode) == 0;
}

// `words` has a space before and after each.
bool rw_is_among(const char *word, const char *words);
// The last type among its modifiers, if any.
ptx_type rw_type_of(const ptx_instruction *instruction);
// The first space among them.
ptx_space rw_space_of(const ptx_instruction *instruction);
// The operands that it may write, of which those that are registers count.
const ptx_operand *rw_results_of(const ptx_instruction *instruction, uint32_t *out_count);
// Whether threads of one warp may execute different copies of it.
bool rw_may_be_copied(const ptx_instruction *instruction);
