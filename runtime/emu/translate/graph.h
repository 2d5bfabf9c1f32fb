// A routine's basic blocks. Block 0 is the entry, and nothing branches to it.
#pragma once

#include "runtime/emu/program.h"

typedef struct emu_basic_block {
    uint32_t first, last;                    // instructions
    uint32_t successors[2], successor_count; // of a conditional branch, `taken` and then `next`
    GH_VEC(uint32_t) predecessors;
} emu_basic_block;

typedef GH_VEC(emu_basic_block) emu_graph;

emu_graph emu_graph_of(const emu_code *code);
void emu_graph_free(emu_graph *graph);

static inline bool emu_ends_block(const emu_instruction *instruction) {
    return instruction->kind == EMU_BRANCH || (instruction->is_final && !instruction->guarded);
}
