#include "runtime/emu/translate/graph.h"
#include "runtime/emu/translate/translate.h"

// The number of the block that each instruction lies in.
static uint32_t *number_blocks(const emu_code *code) {
    uint32_t *block_of = gh_alloc(code->count + 1, sizeof *block_of);
    for (size_t i = 0; i < code->count; i++) {
        const emu_instruction *instruction = &code->items[i];
        if (emu_ends_block(instruction)) block_of[i + 1] = 1;
        if (instruction->kind == EMU_BRANCH) block_of[(int64_t)i + instruction->taken] = 1;
    }
    for (size_t i = 1; i < code->count; i++) block_of[i] += block_of[i - 1];
    return block_of;
}

static void link_blocks(emu_graph *graph, uint32_t from, uint32_t to) {
    emu_basic_block *block = &graph->items[from];
    block->successors[block->successor_count++] = to;
    GH_PUSH(&graph->items[to].predecessors, from);
}

emu_graph emu_graph_of(const emu_code *code) {
    emu_graph graph = {0};
    uint32_t *block_of = number_blocks(code);
    for (uint32_t i = 0; i < code->count; i++) {
        if (block_of[i] == graph.count) GH_PUSH(&graph, (emu_basic_block){.first = i});
        graph.items[graph.count - 1].last = i;
    }
    for (uint32_t from = 0; from < graph.count; from++) {
        int64_t last = graph.items[from].last;
        const emu_instruction *instruction = &code->items[last];
        if (instruction->kind == EMU_BRANCH) {
            link_blocks(&graph, from, block_of[last + instruction->taken]);
            if (instruction->guarded) link_blocks(&graph, from, block_of[last + instruction->next]);
        } else if (!emu_ends_block(instruction)) {
            link_blocks(&graph, from, from + 1);
        }
    }
    free(block_of);
    return graph;
}

void emu_graph_free(emu_graph *graph) {
    GH_EACH (block, graph) GH_VEC_FREE(&block->predecessors);
    GH_VEC_FREE(graph);
}
