// Turning operands as they are written into registers and constants.
#pragma once

#include "runtime/emu/decode/decode.h"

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
// A .b128 register is kept as two of 64 bits; half 0 is the low one.
emu_operand emu_half_of(emu_decoder *decoder, const ptx_operand *text, unsigned half);
// The base of an address in `space`; the rest is added to `displacement`.
emu_operand emu_read_address(emu_decoder *decoder, const ptx_operand *text, ptx_space space, int64_t *displacement);
// These add an operand to the instruction in hand.
void emu_add_result(emu_decoder *decoder, emu_operand operand);
void emu_add_source(emu_decoder *decoder, emu_operand operand);
// Declares the next operand, an address, as a source, and sets the instruction's `displacement`.
void emu_address(emu_decoder *decoder, ptx_space space);
