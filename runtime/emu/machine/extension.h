// State that a family of instructions keeps in a block. What is for one warp goes in an array within it.
#pragma once

#include "runtime/emu/machine/machine.h"

// A family's description, which is static. Any function may be NULL.
typedef struct emu_extension {
    size_t size;
    // Lanes are about to exit.
    void (*end_threads)(void *state, emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
    // The block's last thread has exited. It is not called if the launch was ended first.
    void (*end_block)(void *state, emu_block *block);
    // Frees what the state owns, once the whole cluster is done.
    void (*release)(void *state);
} emu_extension;

// Made when first asked for: zeros, aligned for lane arrays.
void *emu_state_of(emu_block *block, const emu_extension *extension);

void emu_extensions_end_threads(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes);
void emu_extensions_end_block(emu_block *block);
void emu_extensions_release(emu_block *block);
