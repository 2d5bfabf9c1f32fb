// Adding instructions to the routine that is being decoded, and the registers that stand for parameters.
#pragma once

#include "runtime/emu/decode/decode.h"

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
