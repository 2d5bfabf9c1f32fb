// Decoding, as the engine's own rows see it. They have more to work with than runtime/emu/operation.h offers.
#pragma once

#include "runtime/emu/program.h"

// What the decoding of a program's routines has in common.
typedef struct emu_builder {
    emu_program *program;

    gh_map constant_offsets, site_numbers, shared_numbers, shared_layout, rows;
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
    gh_map word_registers, local_numbers;
    bool hides_swap; // in a debug build, it calls atomicCAS or its like
    uint32_t site;

    // The instruction in hand.
    const ptx_instruction *text;
    uint32_t taken_modifiers, next_operand;
    emu_instruction instruction;
    emu_operands operands;
    GH_VEC(emu_widening) widenings;
    bool is_expanded; // the row has emitted all that is needed
};

// Fills in the routine, or its `refusal`. The routines that it calls are added to the program.
void emu_decode_routine(emu_builder *builder, emu_routine *routine);
void emu_fold_invariants(emu_routine *routine, uint32_t register_count);
// Puts the blocks in the order in which divergent lanes should take them, and ends each with a branch or an exit.
void emu_lay_out(emu_routine *routine);
void emu_find_idioms(emu_decoder *decoder);
void emu_find_offsets(emu_routine *routine, uint32_t register_count);
void emu_find_unsigned_arguments(emu_program *program, const ptx_function *kernel);
void emu_find_private_stores(emu_routine *routine, uint32_t register_count);
void emu_allocate_registers(emu_routine *routine, uint32_t register_count);

// The row for a spelling, or NULL, and how many modifiers its name includes.
const emu_opcode *emu_find_opcode(const ptx_spelling *spelling, unsigned *out_modifiers);
// Adds the instruction table as Markdown.
void emu_describe_opcodes(gh_text *out);

// The program's parts, each added when it is first asked for.
emu_routine *emu_need_routine(emu_builder *builder, const ptx_function *function);
void emu_need_indirect_targets(emu_builder *builder);
// `variable` is NULL for the memory that the toolkit reserves for itself.
uint64_t emu_shared_address(emu_decoder *decoder, const ptx_variable *variable);
// `previous` is the site of the instruction before, if there is one.
uint32_t emu_site_of(emu_builder *builder, const ptx_location *location, uint32_t ptx_line, const uint32_t *previous);

static inline bool emu_refused(const emu_decoder *decoder) { return decoder->routine->refusal; }

// Makes way for a refusal, once the instruction turns out to have a form that its row does not know.
void emu_withdraw_rejection(emu_decoder *decoder);

static inline void emu_acts(emu_decoder *decoder, emu_action *action) { decoder->instruction.act = action; }

// Takes a state space; PTX_GENERIC if there is none.
ptx_space emu_take_space(emu_decoder *decoder);
// Takes .v2, .v4 or .v8; 1 if there is none.
unsigned emu_take_vector(emu_decoder *decoder);
// Takes the modifiers that only advise caches. Returns whether one of them calls for a last operand.
bool emu_take_cache_hints(emu_decoder *decoder);
// Takes the next operand as it is written; after a refusal, a sink.
const ptx_operand *emu_take_operand(emu_decoder *decoder);
// Element `index` of an operand that must have `count`; a lone operand counts as one.
const ptx_operand *emu_element(emu_decoder *decoder, const ptx_operand *text, unsigned index, unsigned count);

emu_operand emu_constant(emu_decoder *decoder, uint64_t value, unsigned bits);
emu_operand emu_launch_constant(emu_decoder *decoder, emu_launch_value value);
emu_operand emu_temporary(emu_decoder *decoder, unsigned bits);
// These give the operand that stands for some text, and emit whatever must prepare it.
emu_operand emu_read(emu_decoder *decoder, const ptx_operand *text, ptx_type type);
emu_operand emu_write(emu_decoder *decoder, const ptx_operand *text, ptx_type type);
// The base of an address in `space`; the rest is added to `displacement`.
emu_operand emu_read_address(emu_decoder *decoder, const ptx_operand *text, ptx_space space, int64_t *displacement);
// These add an operand to the instruction in hand.
void emu_add_result(emu_decoder *decoder, emu_operand operand);
void emu_add_source(emu_decoder *decoder, emu_operand operand);
// Declares the next operand, an address, as a source, and sets the instruction's `displacement`.
void emu_address(emu_decoder *decoder, ptx_space space);

// Adds an instruction ahead of the one in hand. `result_count` and `operand_count` say how many operands it has.
void emu_emit(emu_decoder *decoder, emu_instruction instruction, const emu_operand *operands);
// The same, under the guard of the instruction in hand.
void emu_emit_guarded(emu_decoder *decoder, emu_instruction instruction, const emu_operand *operands);

// A call's parameters and results live in registers, one for each 4 bytes. Returns the one that holds byte `offset`.
emu_operand emu_parameter_word(emu_decoder *decoder, const ptx_variable *variable, uint64_t offset);
// Adds the registers that hold a parameter or result of either space.
void emu_list_parameter(emu_decoder *decoder, const ptx_variable *variable, emu_operands *out);
// Gives the variable a place in the routine's frame, if it has none.
void emu_add_local(emu_decoder *decoder, const ptx_variable *variable);
// The number of a variable in the routine's frame, or NULL if it is not there.
const uint32_t *emu_local_number(const emu_decoder *decoder, const ptx_variable *variable);
