// Each slot and kind of access has a lane. A lane is a treap of intervals that knows the furthest end and the latest
// tick below each node, so a search visits only what overlaps and is unordered.
#include "runtime/core/storage/history.h"
#include "runtime/base/rng.h"

// Chunked work can overlap in any number of ways; a search looks at this many before it settles for a warning.
enum { MAX_UNCERTAIN_CONFLICTS = 256 };

typedef struct node {
    gh_visit visit;
    uint64_t fingerprint; // equal for visits of which the later stands for both
    uint64_t tick, priority;
    uint64_t furthest_end, latest_tick;
    struct node *child[2];
} node;

typedef struct gh_lane {
    uint32_t slot;
    gh_access access;
    node *root;
    node *newest; // NULL once anything has been dropped
    size_t count, count_after_pruning;
} gh_lane;

static size_t bits_size(const gh_visit *visit) { return (visit->end - visit->begin + 7) / 8; }

static node *summarise(node *tree) {
    tree->furthest_end = tree->visit.end;
    tree->latest_tick = tree->tick;
    for (int side = 0; side < 2; side++) {
        const node *child = tree->child[side];
        if (!child) continue;
        tree->furthest_end = GH_MAX(tree->furthest_end, child->furthest_end);
        tree->latest_tick = GH_MAX(tree->latest_tick, child->latest_tick);
    }
    return tree;
}

static void free_node(node *entry) {
    free((void *)entry->visit.bits);
    free(entry);
}

static void free_tree(node *tree) {
    if (!tree) return;
    free_tree(tree->child[0]);
    free_tree(tree->child[1]);
    free_node(tree);
}

static int compare(const node *a, const node *b) {
    if (a->visit.begin != b->visit.begin) return a->visit.begin < b->visit.begin ? -1 : 1;
    if (a->fingerprint != b->fingerprint) return a->fingerprint < b->fingerprint ? -1 : 1;
    return (a->visit.end > b->visit.end) - (a->visit.end < b->visit.end);
}

static node *insert(gh_lane *lane, node *tree, node *entry) {
    if (!tree) {
        lane->count++;
        return summarise(entry);
    }
    int order = compare(entry, tree);
    if (order == 0) {
        memcpy(entry->child, tree->child, sizeof entry->child);
        entry->priority = tree->priority;
        free_node(tree);
        return summarise(entry);
    }
    int side = order > 0;
    node *child = tree->child[side] = insert(lane, tree->child[side], entry);
    if (child->priority <= tree->priority) return summarise(tree);
    tree->child[side] = child->child[!side];
    child->child[!side] = summarise(tree);
    return summarise(child);
}

static node *merge(node *left, node *right) {
    if (!left || !right) return left ? left : right;
    if (left->priority > right->priority) {
        left->child[1] = merge(left->child[1], right);
        return summarise(left);
    }
    right->child[0] = merge(left, right->child[0]);
    return summarise(right);
}

static node *prune(gh_lane *lane, node *tree, uint64_t tick) {
    if (!tree) return NULL;
    for (int side = 0; side < 2; side++) tree->child[side] = prune(lane, tree->child[side], tick);
    if (tree->tick > tick) return summarise(tree);
    node *rest = merge(tree->child[0], tree->child[1]);
    free_node(tree);
    lane->count--;
    return rest;
}

static uint64_t fingerprint_of(const gh_visit *visit) {
    uint64_t hash = visit->precision == GH_EXACT ? 0 : gh_scramble(visit->scalars + visit->precision);
    if (visit->precision != GH_EXACT) hash ^= (uintptr_t)visit->origin.kernel;
    for (size_t at = 0, size = visit->bits ? bits_size(visit) : 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, visit->bits + at, GH_MIN(sizeof word, size - at));
        hash = gh_scramble(hash + GH_RNG_STEP) ^ word;
    }
    return hash;
}

static gh_lane *lane_for(gh_history *history, uint32_t slot, gh_access access) {
    GH_EACH (lane, &history->lanes) {
        if (lane->slot == slot && lane->access == access) return lane;
    }
    GH_PUSH(&history->lanes, (gh_lane){.slot = slot, .access = access});
    return &history->lanes.items[history->lanes.count - 1];
}

// A script's loop over an array is one visit, not one for each element.
static bool extend_newest(gh_lane *lane, const gh_visit *visit, uint64_t tick) {
    node *newest = lane->newest;
    if (!newest || newest->tick != tick || newest->visit.end != visit->begin) return false;
    if (newest->fingerprint || visit->bits || visit->precision != GH_EXACT) return false;
    if (newest->visit.origin.where != visit->origin.where) return false;
    node *tree = lane->root;
    while (tree && tree != newest) {
        tree->furthest_end = GH_MAX(tree->furthest_end, visit->end);
        tree = tree->child[compare(newest, tree) > 0];
    }
    if (!tree) return false;
    newest->visit.end = visit->end;
    summarise(newest);
    return true;
}

void gh_history_add(gh_history *history, const gh_visit *visit, const gh_moment *moment) {
    gh_lane *lane = lane_for(history, moment->slot, visit->access);
    if (extend_newest(lane, visit, moment->tick)) return;
    node *entry = GH_NEW(node);
    *entry = (node){.visit = *visit, .fingerprint = fingerprint_of(visit), .tick = moment->tick};
    entry->priority = gh_scramble(gh_scramble(visit->begin + GH_RNG_STEP) ^ entry->fingerprint ^ visit->end);
    if (visit->bits) entry->visit.bits = gh_copy_bytes(visit->bits, bits_size(visit));
    lane->root = insert(lane, lane->root, entry);
    lane->newest = entry;
}

typedef struct search {
    const gh_visit *visit;
    uint64_t ordered_tick; // of the lane being searched
    int uncertain;
    gh_conflict found;
} search;

static bool touches(const gh_visit *visit, uint64_t byte) {
    uint64_t bit = byte - visit->begin;
    return !visit->bits || (visit->bits[bit / 8] >> bit % 8 & 1);
}

// The first run of bytes that both touch; empty if there is none.
static gh_conflict overlap(const gh_visit *earlier, const gh_visit *later) {
    uint64_t begin = GH_MAX(earlier->begin, later->begin), limit = GH_MIN(earlier->end, later->end), end = limit;
    if (earlier->bits || later->bits) {
        while (begin < limit && !(touches(earlier, begin) && touches(later, begin))) begin++;
        end = begin;
        while (end < limit && touches(earlier, end) && touches(later, end)) end++;
    }
    return (gh_conflict){.earlier = earlier, .begin = begin, .end = end};
}

static bool covers(const gh_visit *outer, const gh_visit *inner) {
    return outer->begin <= inner->begin && outer->end >= inner->end;
}

static bool is_certain(const gh_visit *a, const gh_visit *b) {
    if (a->precision == GH_GUESS || b->precision == GH_GUESS) return false;
    if (a->precision == GH_EXACT) return b->precision == GH_EXACT || covers(a, b);
    if (b->precision == GH_EXACT) return covers(b, a);
    return a->origin.kernel != b->origin.kernel || (a->scalars == b->scalars && a->begin == b->begin);
}

static bool is_over(const search *state) {
    return state->found.is_certain || state->uncertain >= MAX_UNCERTAIN_CONFLICTS;
}

static void consider(search *state, const node *entry) {
    gh_conflict conflict = overlap(&entry->visit, state->visit);
    if (entry->tick <= state->ordered_tick || conflict.begin >= conflict.end) return;
    conflict.is_certain = is_certain(&entry->visit, state->visit);
    if (conflict.is_certain || !state->found.earlier) state->found = conflict;
    state->uncertain += !conflict.is_certain;
}

static void search_tree(search *state, const node *tree) {
    if (!tree || tree->latest_tick <= state->ordered_tick || tree->furthest_end <= state->visit->begin) return;
    search_tree(state, tree->child[0]);
    if (is_over(state) || tree->visit.begin >= state->visit->end) return;
    consider(state, tree);
    if (!is_over(state)) search_tree(state, tree->child[1]);
}

gh_conflict gh_history_search(const gh_history *history, const gh_visit *visit, const gh_moment *moment) {
    gh_conflict best = {0};
    GH_EACH (lane, &history->lanes) {
        if (lane->access == visit->access && visit->access != GH_WRITE) continue;
        search state = {.visit = visit, .ordered_tick = gh_moment_tick_of(moment, lane->slot)};
        search_tree(&state, lane->root);
        bool is_lower = state.found.is_certain && (!best.is_certain || state.found.begin < best.begin);
        if (is_lower || !best.earlier) best = state.found;
    }
    return best;
}

void gh_history_forget(gh_history *history, const gh_moment *settled) {
    size_t kept = 0;
    GH_EACH (lane, &history->lanes) {
        uint64_t tick = gh_moment_tick_of(settled, lane->slot);
        // Pruning walks the whole lane, so it waits until that is sure to pay or the lane has doubled.
        if (lane->root->latest_tick <= tick || lane->count > 2 * lane->count_after_pruning + 16) {
            lane->root = prune(lane, lane->root, tick);
            lane->newest = NULL;
            lane->count_after_pruning = lane->count;
        }
        if (lane->root) history->lanes.items[kept++] = *lane;
    }
    history->lanes.count = kept;
}

void gh_history_free(gh_history *history) {
    GH_EACH (lane, &history->lanes) free_tree(lane->root);
    GH_VEC_FREE(&history->lanes);
}
