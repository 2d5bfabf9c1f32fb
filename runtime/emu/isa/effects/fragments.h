// Factors and sums in a warp's registers, for products of 16 rows. Lane 4g + t holds the lines g and g + 8.
#pragma once

#include "runtime/emu/isa/values/factor.h"
#include "runtime/emu/machine/machine.h"

// Fills in a factor that has been begun.
void emu_read_fragment(const emu_frame *frame, const emu_operand *registers, emu_factor *factor);
// Makes A sparse, and reports metadata that is not valid.
void emu_read_metadata(emu_warp *warp, const emu_instruction *instruction, emu_operand metadata, unsigned selector,
                       bool is_ordered, emu_factor *a);
// Multiplies the decoded factors of the worker's workspace into the instruction's results. It sets the rows of `sums`.
void emu_multiply_into_fragment(emu_warp *warp, const emu_instruction *instruction, const emu_operand *old,
                                emu_sums *sums);
