// Running a block: its warps take turns, in an order that the seed decides.
#pragma once

#include "runtime/emu/run/run.h"

emu_block *emu_block_create(emu_worker *worker);
void emu_block_destroy(emu_block *block);
void emu_block_start(emu_block *block, uint64_t position);
// Runs until the block ends, or pauses to let others run.
void emu_block_run(emu_block *block);
// Changes if anything but memory does.
uint64_t emu_block_hash(const emu_block *block);
