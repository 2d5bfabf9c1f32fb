// A warp always runs the lanes that are furthest behind. They meet the others again as early as possible if every block
// comes after all that lead to it, and a loop's blocks come before its exits. Compilers promise neither.
#include "runtime/emu/translate/layout.h"
#include "runtime/emu/translate/graph.h"

typedef struct node {
    uint32_t entered, left; // times in a depth-first walk; 0 for a block that cannot be reached
    uint32_t successors_seen;
    uint32_t depth, latest_loop; // how many loops hold it, not counting one that it heads
    uint32_t waiting;            // predecessors that must be placed first
    uint32_t position;           // of its first instruction, once placed
} node;

typedef GH_VEC(uint32_t) block_list;

static void walk(const emu_graph *graph, node *nodes) {
    block_list path = {0};
    uint32_t time = 0;
    nodes[0].entered = ++time;
    GH_PUSH(&path, 0);
    while (path.count) {
        uint32_t at = path.items[path.count - 1];
        if (nodes[at].successors_seen == graph->items[at].successor_count) {
            nodes[at].left = ++time;
            path.count--;
            continue;
        }
        uint32_t next = graph->items[at].successors[nodes[at].successors_seen++];
        if (nodes[next].entered) continue;
        nodes[next].entered = ++time;
        GH_PUSH(&path, next);
    }
    GH_VEC_FREE(&path);
}

// An edge to a block from one that the walk reached through it closes a loop.
static bool leads_to(const node *ancestor, const node *descendant) {
    return ancestor->entered <= descendant->entered && descendant->left <= ancestor->left;
}

static void mark_loop(const emu_graph *graph, node *nodes, uint32_t header, block_list *work) {
    GH_PUSH(work, header);
    while (work->count) {
        uint32_t at = work->items[--work->count];
        GH_EACH (from, &graph->items[at].predecessors) {
            node *member = &nodes[*from];
            if (*from == header || member->latest_loop == header || !leads_to(&nodes[header], member)) continue;
            member->latest_loop = header;
            member->depth++;
            GH_PUSH(work, *from);
        }
    }
}

static void analyse(const emu_graph *graph, node *nodes) {
    block_list work = {0};
    walk(graph, nodes);
    for (uint32_t at = 1; at < graph->count; at++) {
        if (!nodes[at].entered) continue;
        mark_loop(graph, nodes, at, &work);
        GH_EACH (from, &graph->items[at].predecessors) {
            nodes[at].waiting += nodes[*from].entered && !leads_to(&nodes[at], &nodes[*from]);
        }
    }
    GH_VEC_FREE(&work);
}

// Keeps the list sorted by depth, so that the block to place next is at its end.
static void make_ready(block_list *ready, const node *nodes, uint32_t block) {
    size_t place = GH_PUSH(ready, block);
    for (; place && nodes[ready->items[place - 1]].depth > nodes[block].depth; place--) {
        ready->items[place] = ready->items[place - 1];
    }
    ready->items[place] = block;
}

static block_list choose_order(const emu_graph *graph, node *nodes) {
    block_list order = {0}, ready = {0};
    GH_PUSH(&ready, 0);
    while (ready.count) {
        uint32_t at = ready.items[--ready.count];
        GH_PUSH(&order, at);
        for (uint32_t i = 0; i < graph->items[at].successor_count; i++) {
            uint32_t next = graph->items[at].successors[i];
            if (!leads_to(&nodes[next], &nodes[at]) && --nodes[next].waiting == 0) make_ready(&ready, nodes, next);
        }
    }
    GH_VEC_FREE(&ready);
    return order;
}

// Lanes can only meet at a branch, so a block that falls into the next one gets a branch of its own.
static void copy_block(const emu_code *from, const emu_basic_block *block, emu_code *to) {
    for (uint32_t i = block->first; i <= block->last; i++) {
        if (from->items[i].kind != EMU_FOLDED) GH_PUSH(to, from->items[i]);
    }
    const emu_instruction *last = &from->items[block->last];
    if (!emu_ends_block(last)) GH_PUSH(to, (emu_instruction){.kind = EMU_BRANCH, .site = last->site});
}

static void aim_branch(emu_code *code, size_t at, const emu_basic_block *block, const node *nodes) {
    if (!block->successor_count) return;
    code->items[at].taken = (int32_t)(nodes[block->successors[0]].position - at);
    code->items[at].next = (int32_t)(nodes[block->successors[block->successor_count - 1]].position - at);
}

void emu_lay_out(emu_routine *routine) {
    emu_graph graph = emu_graph_of(&routine->code);
    node *nodes = gh_alloc(graph.count, sizeof *nodes);
    analyse(&graph, nodes);
    block_list order = choose_order(&graph, nodes);

    emu_code code = {0};
    GH_EACH (block, &order) {
        nodes[*block].position = (uint32_t)code.count;
        copy_block(&routine->code, &graph.items[*block], &code);
    }
    for (size_t i = 0; i < order.count; i++) {
        size_t end = i + 1 < order.count ? nodes[order.items[i + 1]].position : code.count;
        aim_branch(&code, end - 1, &graph.items[order.items[i]], nodes);
    }
    GH_VEC_FREE(&routine->code);
    routine->code = code;
    GH_VEC_FREE(&order);
    free(nodes);
    emu_graph_free(&graph);
}
