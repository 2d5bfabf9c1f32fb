// What the files of tcgen05 share. An address in tensor memory has its lane in the upper half, and its column below.
#pragma once

#include "runtime/emu/checks/tensor_memory.h"
#include "runtime/emu/isa/effects/completion.h"
#include "runtime/emu/isa/effects/products.h"

static inline uint32_t emu_tensor_lane(uint32_t address) { return address >> 16; }

static inline uint32_t emu_tensor_column(uint32_t address) { return address & 0xFFFF; }

// Checks the target, and names the action.
void emu_begin_tcgen05(emu_decoder *decoder, emu_action *action);
// Takes .cta_group, and returns whether it is for a pair of blocks.
bool emu_take_block_group(emu_decoder *decoder);
// Declares the next operand, an address in tensor memory, as two sources: its base and its offset.
void emu_tensor_address(emu_decoder *decoder);
// The address that two such operands give one lane. It reports an undefined one.
uint32_t emu_tensor_address_of(emu_warp *warp, const emu_instruction *instruction, const emu_operand *operands,
                               unsigned lane);
// The blocks that an instruction works on: its own, or its pair, the even one first. Returns how many, or 0 if it ended
// the launch.
unsigned emu_blocks_in_group(emu_warp *warp, const emu_instruction *instruction, unsigned lane, bool is_pair,
                             emu_block *out[2]);
