// What a row of the instruction table calls to decode one instruction. operation.h declares the part that value
// instructions need; the headers of this folder have the rest.
//
// A row takes the modifiers that it understands, then the operands in order. An operand that needs preparing, such as a
// negated predicate or a special register, makes the decoder emit an instruction ahead of the one in hand.
//
// Invariants:
// - Results are declared before sources.
// - After a refusal every function does nothing and returns a harmless value, so a row need not check for one.
// - A modifier or operand that the row leaves is a refusal: nothing is ignored in silence.
#pragma once

#include "runtime/emu/decode/shared_layout.h"
#include "runtime/emu/memory/image.h"
#include "runtime/emu/program.h"

// What the decoding of a program's routines has in common.
typedef struct emu_builder {
    emu_program *program;

    gh_map constant_offsets, site_numbers, shared_numbers, rows;
    emu_shared_layout shared_layout;
    const ptx_location *last_location;
    uint64_t shared_bytes;   // as a GPU would pack them
    unsigned reductions;     // a bit for each kind of atomic operation on global memory
    bool has_indirect_calls; // every function whose address is taken is then among the routines
} emu_builder;

typedef struct emu_register_facts {
    uint32_t mentions;
    bool is_compared; // it reaches the expected value of an atom.cas
} emu_register_facts;

// A result that is narrower than its register.
typedef struct emu_widening {
    emu_operand from, to;
    bool is_signed;
} emu_widening;

struct emu_decoder {
    emu_builder *builder;
    emu_routine *routine;
    const ptx_function *function;
    emu_register_facts *facts; // by the function's register
    uint32_t register_count;   // the function's, then the carry flag, then those made up here
    gh_map word_registers, high_halves, local_numbers;
    emu_operand stack_pointer; // no bits unless the function has alloca or its like
    uint32_t stack_variable;   // the local one that it points into
    bool hides_swap;           // in a debug build, it calls atomicCAS or its like
    uint32_t site;

    // The instruction in hand.
    const ptx_instruction *text;
    uint32_t taken_modifiers, next_operand;
    emu_instruction instruction;
    emu_operands operands;
    GH_VEC(emu_widening) widenings;
    bool is_expanded; // the row has emitted all that is needed
};

static inline bool emu_refused(const emu_decoder *decoder) { return decoder->routine->refusal; }

static inline void emu_acts(emu_decoder *decoder, emu_action *action) { decoder->instruction.act = action; }
