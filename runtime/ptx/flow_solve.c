// Spreads values through a flow graph until nothing changes.
//
// When both terms of a sum may be addresses, one is really an offset. So the graph is solved up to three times: to find
// such sums, to learn what the rest of the code says of their terms, and with each settled by that.
#include "runtime/base/map.h"
#include "runtime/ptx/flow.h"

// A node that would hold more values lets them escape. More offsets into one frame become an unknown one.
enum { MAX_VALUES = 64, MAX_OFFSETS = 4 };

typedef enum certainty { SURE, IN_DOUBT, PIECE } certainty;

typedef struct value {
    uint32_t object;
    certainty certainty;
    int64_t offset; // into a frame or parameter; otherwise 0
} value;

// What a term does to the values that enter a sum through it.
typedef enum verdict { PASSES, DOUBTS, BLOCKS } verdict;

// FLOW_REJOIN is a load of whole cells, which makes pieces whole again.
enum { FLOW_REJOIN = FLOW_PASS + 1 };

typedef struct edge {
    flow_rule rule;
    verdict verdict;
    uint32_t next; // of the same node; 0 ends the list
} edge;

typedef struct node {
    GH_VEC(value) values;
    uint32_t first_edge;
} node;

typedef struct arrival {
    flow_node node;
    value value;
} arrival;

typedef struct frame {
    flow_node everything; // all that it holds
    flow_node anywhere;   // what was stored at an unknown offset
    bool has_escaped;
} frame;

typedef struct solver {
    flow_graph *graph;
    GH_VEC(node) nodes;
    GH_VEC(edge) edges;
    GH_VEC(arrival) arrivals; // whose edges are yet to be followed
    GH_VEC(flow_rule) new_rules;
    frame *frames; // by object
    gh_map cells;  // by object and cell
} solver;

static flow_object *object_of(const solver *s, value v) { return &s->graph->objects.items[v.object]; }

static bool has_cells(const flow_object *object) {
    return object->kind == FLOW_FRAME || object->kind == FLOW_PARAMETER;
}

static flow_node add_node(solver *s) { return (flow_node)GH_PUSH(&s->nodes, (node){0}); }

static void add_rule(solver *s, unsigned action, flow_node from, flow_node to) {
    GH_PUSH(&s->new_rules, (flow_rule){.action = (uint8_t)action, .from = from, .to = to});
}

static frame *frame_of(solver *s, uint32_t object) {
    frame *f = &s->frames[object];
    if (f->everything) return f;
    f->everything = add_node(s);
    f->anywhere = add_node(s);
    add_rule(s, FLOW_MOVE, f->anywhere, f->everything);
    return f;
}

static flow_node cell_of(solver *s, uint32_t object, uint32_t cell) {
    const uint32_t key[] = {object, cell};
    const flow_node *known = gh_map_get(&s->cells, key, sizeof key);
    if (known) return *known;
    flow_node added = add_node(s);
    gh_map_set(&s->cells, key, sizeof key, gh_copy_bytes(&added, sizeof added));
    add_rule(s, FLOW_MOVE, added, frame_of(s, object)->everything);
    return added;
}

// The target that stands for all cells of a parameter, or for one.
static uint32_t target_of(const flow_object *parameter, uint32_t cell) { return parameter->cells + 2 * cell; }

static void put_unknown(solver *s, flow_node to) {
    GH_PUSH(&s->new_rules, (flow_rule){.action = FLOW_POINT, .from = FLOW_UNKNOWN_OBJECT, .to = to});
}

static void escape(solver *s, value v) {
    flow_object *object = object_of(s, v);
    object->use |= PTX_ESCAPES;
    if (object->kind == FLOW_PARAMETER)
        s->graph->objects.items[target_of(object, flow_cell_count(object->variable))].use |= PTX_ESCAPES;
    if (object->kind != FLOW_FRAME || s->frames[v.object].has_escaped) return;
    frame *f = frame_of(s, v.object);
    f->has_escaped = true;
    add_rule(s, FLOW_ESCAPE, f->everything, 0);
    put_unknown(s, f->anywhere);
}

static void put(solver *s, flow_node to, value v) {
    node *n = &s->nodes.items[to];
    unsigned offsets = 0;
    if (!has_cells(object_of(s, v))) v.offset = 0;
    GH_EACH (held, &n->values) {
        if (held->object != v.object || held->certainty != v.certainty) continue;
        if (held->offset == v.offset || held->offset == FLOW_ANY_OFFSET) return;
        offsets++;
    }
    if (offsets >= MAX_OFFSETS) v.offset = FLOW_ANY_OFFSET;
    if (n->values.count >= MAX_VALUES && v.object != FLOW_UNKNOWN_OBJECT) {
        escape(s, v);
        put_unknown(s, to);
        return;
    }
    GH_PUSH(&n->values, v);
    GH_PUSH(&s->arrivals, (arrival){to, v});
}

static value shifted(value v, int64_t offset) {
    if (v.offset == FLOW_ANY_OFFSET || offset == FLOW_ANY_OFFSET || __builtin_add_overflow(v.offset, offset, &v.offset))
        v.offset = FLOW_ANY_OFFSET;
    return v;
}

static value at_least(value v, certainty least) {
    v.certainty = GH_MAX(v.certainty, least);
    return v.certainty == PIECE ? shifted(v, FLOW_ANY_OFFSET) : v;
}

// The cell that an access lies in, or the count of cells if that is not known.
static uint32_t cell_at(const solver *s, value address, unsigned size) {
    uint32_t count = flow_cell_count(object_of(s, address)->variable);
    uint64_t offset = (uint64_t)address.offset;
    bool is_known = offset / FLOW_CELL_BYTES < count && offset % FLOW_CELL_BYTES + size <= FLOW_CELL_BYTES;
    return is_known ? (uint32_t)(offset / FLOW_CELL_BYTES) : count;
}

// Narrow accesses at unknown offsets are taken for arrays of numbers, except those of single bytes: copying loops.
static bool may_move_pointer(bool is_known, unsigned size) { return is_known || size == 1 || size >= FLOW_CELL_BYTES; }

static void load_from_cells(solver *s, value address, const flow_rule *rule) {
    const flow_object *object = object_of(s, address);
    uint32_t cell = cell_at(s, address, rule->size);
    bool is_known = cell < flow_cell_count(object->variable), is_whole = rule->size >= FLOW_CELL_BYTES;
    bool is_sure = is_known && address.certainty == SURE;
    if (!may_move_pointer(is_known, rule->size)) return;
    if (object->kind == FLOW_PARAMETER) {
        if (object->variable->size >= FLOW_CELL_BYTES)
            put(s, rule->to, (value){target_of(object, cell), !is_whole ? PIECE : is_sure ? SURE : IN_DOUBT, 0});
        return;
    }
    flow_node loaded = add_node(s);
    frame *f = frame_of(s, address.object);
    add_rule(s, FLOW_DOUBT, is_known ? f->anywhere : f->everything, loaded);
    if (is_known) add_rule(s, is_sure ? FLOW_MOVE : FLOW_DOUBT, cell_of(s, address.object, cell), loaded);
    add_rule(s, is_whole ? FLOW_REJOIN : FLOW_CUT, loaded, rule->to);
}

static void load(solver *s, value address, const flow_rule *rule) {
    const flow_object *object = object_of(s, address);
    if (has_cells(object)) {
        load_from_cells(s, address, rule);
    } else if (rule->size >= FLOW_CELL_BYTES) {
        uint32_t beyond = object->kind == FLOW_TARGET   ? address.object + 1
                          : object->kind == FLOW_BEYOND ? address.object
                                                        : FLOW_UNKNOWN_OBJECT;
        put(s, rule->to, (value){beyond, GH_MIN(address.certainty, IN_DOUBT), 0});
    }
}

static void store(solver *s, value address, const flow_rule *rule) {
    const flow_object *object = object_of(s, address);
    if (object->kind != FLOW_FRAME) {
        add_rule(s, FLOW_ESCAPE, rule->to, 0);
        return;
    }
    uint32_t cell = cell_at(s, address, rule->size);
    bool is_known = cell < flow_cell_count(object->variable);
    if (!may_move_pointer(is_known, rule->size)) return;
    flow_action action = rule->size < FLOW_CELL_BYTES ? FLOW_CUT : address.certainty == SURE ? FLOW_MOVE : FLOW_DOUBT;
    add_rule(s, action, rule->to, is_known ? cell_of(s, address.object, cell) : frame_of(s, address.object)->anywhere);
}

static void touch(flow_object *object, certainty how_sure, uint8_t use) {
    object->use |= how_sure == SURE || !use ? use : use | PTX_ESCAPES;
    object->is_address |= how_sure == SURE && object->kind != FLOW_UNKNOWN;
}

static void follow(solver *s, const edge *e, value v) {
    const flow_rule *rule = &e->rule;
    switch (rule->action) {
    case FLOW_MOVE: put(s, rule->to, shifted(v, rule->offset)); break;
    case FLOW_DOUBT: put(s, rule->to, at_least(v, IN_DOUBT)); break;
    case FLOW_CUT: put(s, rule->to, at_least(v, PIECE)); break;
    case FLOW_REJOIN: put(s, rule->to, (value){v.object, GH_MIN(v.certainty, IN_DOUBT), v.offset}); break;
    case FLOW_LOAD: load(s, shifted(v, rule->offset), rule); break;
    case FLOW_STORE: store(s, shifted(v, rule->offset), rule); break;
    case FLOW_TOUCH: touch(object_of(s, v), v.certainty, rule->use); break;
    case FLOW_ESCAPE: escape(s, v); break;
    case FLOW_MULTIPLY: object_of(s, v)->is_number |= v.certainty == SURE; break;
    case FLOW_COMPARE: break;
    default:
        if (e->verdict != BLOCKS)
            put(s, rule->to, at_least(shifted(v, FLOW_ANY_OFFSET), e->verdict == DOUBTS ? IN_DOUBT : SURE));
    }
}

static void pass_frame(solver *s, const flow_rule *rule) {
    const flow_object *objects = s->graph->objects.items;
    uint32_t count = flow_cell_count(objects[rule->from].variable);
    bool fits = count <= flow_cell_count(objects[rule->to].variable) && count <= MAX_VALUES;
    for (uint32_t cell = 0; fits && cell < count; cell++) {
        flow_node from = cell_of(s, rule->from, cell);
        add_rule(s, rule->size ? FLOW_MOVE : FLOW_DOUBT, from, cell_of(s, rule->to, cell));
    }
    const frame *from = frame_of(s, rule->from);
    add_rule(s, FLOW_MOVE, fits ? from->anywhere : from->everything, frame_of(s, rule->to)->anywhere);
}

static void install(solver *s, flow_rule rule, verdict ruling) {
    if (rule.action == FLOW_POINT) {
        put(s, rule.to, (value){rule.from, SURE, rule.offset});
    } else if (rule.action == FLOW_PASS) {
        pass_frame(s, &rule);
    } else {
        edge added = {rule, ruling, s->nodes.items[rule.from].first_edge};
        s->nodes.items[rule.from].first_edge = (uint32_t)GH_PUSH(&s->edges, added);
        for (size_t i = 0; i < s->nodes.items[rule.from].values.count; i++)
            follow(s, &added, s->nodes.items[rule.from].values.items[i]);
    }
}

static void spread(solver *s, const verdict *verdicts) {
    GH_EACH (object, &s->graph->objects) object->use = 0;
    s->frames = gh_alloc(s->graph->objects.count, sizeof *s->frames);
    while (s->nodes.count < s->graph->node_count) add_node(s);
    GH_PUSH(&s->edges, (edge){0});
    for (size_t i = 0; i < s->graph->rules.count; i++) {
        flow_rule rule = s->graph->rules.items[i];
        if (rule.action >= FLOW_POINT)
            GH_PUSH(&s->new_rules, rule);
        else
            install(s, rule, verdicts[i]);
    }
    while (s->new_rules.count || s->arrivals.count) {
        if (!s->arrivals.count) {
            install(s, s->new_rules.items[--s->new_rules.count], PASSES);
            continue;
        }
        arrival next = s->arrivals.items[--s->arrivals.count];
        for (uint32_t e = s->nodes.items[next.node].first_edge; e; e = s->edges.items[e].next)
            follow(s, &s->edges.items[e], next.value);
    }
}

// How good a term's claim is to be the address in a sum.
typedef enum claim { NO_CLAIM, MULTIPLIED, POSSIBLE, LOADED_ADDRESS, ADDRESS } claim;

static claim claim_of(const solver *s, flow_node term) {
    claim best = NO_CLAIM;
    GH_EACH (v, &s->nodes.items[term].values) {
        const flow_object *object = object_of(s, *v);
        bool is_loaded = object->kind == FLOW_BEYOND;
        claim own = object->is_address                ? (is_loaded ? LOADED_ADDRESS : ADDRESS)
                    : object->is_number && !is_loaded ? MULTIPLIED
                                                      : POSSIBLE;
        if (v->certainty != PIECE) best = GH_MAX(best, own);
    }
    return best;
}

static verdict judge(const solver *s, const flow_rule *rule, bool has_evidence) {
    claim own = claim_of(s, rule->from), rival = claim_of(s, rule->rival);
    if (!rival) return PASSES;
    if (!has_evidence) return DOUBTS;
    if (own != rival) return own > rival ? PASSES : BLOCKS;
    if (own == ADDRESS && rule->action == FLOW_MINUS) return BLOCKS;
    return own == LOADED_ADDRESS ? PASSES : DOUBTS;
}

// Returns whether any sum is contested.
static bool judge_sums(const solver *s, verdict *verdicts, bool has_evidence) {
    bool is_contested = false;
    for (size_t i = 0; i < s->graph->rules.count; i++) {
        const flow_rule *rule = &s->graph->rules.items[i];
        if (rule->action == FLOW_ADD || rule->action == FLOW_MINUS) verdicts[i] = judge(s, rule, has_evidence);
        is_contested |= verdicts[i] != PASSES;
    }
    return is_contested;
}

static bool may_be_address(const flow_object *object) { return object->is_address || object->kind != FLOW_TARGET; }

static void mark_compared(const solver *s) {
    GH_EACH (rule, &s->graph->rules) {
        if (rule->action != FLOW_COMPARE && rule->action != FLOW_MINUS) continue;
        GH_EACH (left, &s->nodes.items[rule->from].values) {
            GH_EACH (right, &s->nodes.items[rule->rival].values) {
                flow_object *a = object_of(s, *left), *b = object_of(s, *right);
                if (a != b && may_be_address(a) && may_be_address(b)) a->is_compared = b->is_compared = true;
            }
        }
    }
}

static void release(solver *s) {
    GH_EACH (n, &s->nodes) GH_VEC_FREE(&n->values);
    GH_VEC_FREE(&s->nodes);
    GH_VEC_FREE(&s->edges);
    GH_VEC_FREE(&s->arrivals);
    GH_VEC_FREE(&s->new_rules);
    gh_map_clear(&s->cells, free);
    free(s->frames);
}

void flow_solve(flow_graph *graph) {
    size_t object_bytes = graph->objects.count * sizeof(flow_object);
    flow_object *declared = gh_copy_bytes(graph->objects.items, object_bytes);
    verdict *verdicts = gh_alloc(graph->rules.count, sizeof *verdicts);
    for (int round = 1, goes_on = true; goes_on; round++) {
        // The first round takes every term for an address, so what it learns is void.
        if (round == 2) memcpy(graph->objects.items, declared, object_bytes);
        solver s = {.graph = graph};
        spread(&s, verdicts);
        goes_on = round == 2 || (round == 1 && judge_sums(&s, verdicts, false));
        if (round == 2) judge_sums(&s, verdicts, true);
        if (!goes_on) mark_compared(&s);
        release(&s);
    }
    free(verdicts);
    free(declared);
}
