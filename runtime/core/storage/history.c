// There is one interval set for each slot of the vector clock and kind of access. It is a treap whose nodes know the
// furthest end and the latest tick below them, so a search sees only accesses that overlap and are unordered.
#include "runtime/core/storage/history.h"

#include "runtime/base/rng.h"

// Launches that split a buffer between them all seem to overlap. A search looks at this many uncertain conflicts for a
// certain one, and then settles for a warning.
enum { MAX_UNCERTAIN_CONFLICTS = 256 };

// So few sets are quick to search, and keeping them lets a report name the first access that is raced with.
enum { FEW_SETS = 16 };

typedef struct node {
    gh_access_record record;
    uint64_t fingerprint; // with the same range and fingerprint, a later access replaces an earlier one
    uint64_t tick, priority;
    uint64_t furthest_end, latest_tick;
    struct node *child[2];
} node;

typedef struct gh_interval_set {
    uint32_t slot;
    gh_access access;
    bool concerns_host; // a program's own accesses are compared with these
    node *root;
    node *newest; // NULL once anything has been dropped
    size_t count, count_after_pruning;
} gh_interval_set;

static size_t bits_size(const gh_access_record *record) { return (record->end - record->begin + 7) / 8; }

static node *summarise(node *tree) {
    tree->furthest_end = tree->record.end;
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
    free((void *)entry->record.bits);
    free(entry);
}

static void free_tree(node *tree) {
    if (!tree) return;
    free_tree(tree->child[0]);
    free_tree(tree->child[1]);
    free_node(tree);
}

static int compare(const node *a, const node *b) {
    if (a->record.begin != b->record.begin) return a->record.begin < b->record.begin ? -1 : 1;
    if (a->fingerprint != b->fingerprint) return a->fingerprint < b->fingerprint ? -1 : 1;
    return (a->record.end > b->record.end) - (a->record.end < b->record.end);
}

static node *insert(gh_interval_set *set, node *tree, node *entry) {
    if (!tree) {
        set->count++;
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
    node *child = tree->child[side] = insert(set, tree->child[side], entry);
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

static node *prune(gh_interval_set *set, node *tree, uint64_t tick) {
    if (!tree) return NULL;
    for (int side = 0; side < 2; side++) tree->child[side] = prune(set, tree->child[side], tick);
    if (tree->tick > tick) return summarise(tree);
    node *rest = merge(tree->child[0], tree->child[1]);
    free_node(tree);
    set->count--;
    return rest;
}

static uint64_t fingerprint_of(const gh_access_record *record) {
    uint64_t hash = record->precision == GH_EXACT ? 0 : gh_scramble(record->scalars + record->precision);
    if (record->precision != GH_EXACT) hash ^= (uintptr_t)record->label.kernel;
    for (size_t at = 0, size = record->bits ? bits_size(record) : 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, record->bits + at, GH_MIN(sizeof word, size - at));
        hash = gh_scramble(hash + GH_RNG_STEP) ^ word;
    }
    return hash;
}

static gh_interval_set *set_for(gh_history *history, uint32_t slot, const gh_access_record *record) {
    bool concerns_host = record->precision == GH_EXACT && !record->may_signal_host;
    GH_EACH (set, &history->sets) {
        if (set->slot == slot && set->access == record->access && set->concerns_host == concerns_host) return set;
    }
    GH_PUSH(&history->sets, (gh_interval_set){.slot = slot, .access = record->access, .concerns_host = concerns_host});
    return &history->sets.items[history->sets.count - 1];
}

// A script's loop over an array makes one record, not one for each element.
static bool extend_newest(gh_interval_set *set, const gh_access_record *record, uint64_t tick) {
    node *newest = set->newest;
    if (!newest || newest->tick != tick || newest->record.end != record->begin) return false;
    if (newest->fingerprint || record->bits || record->precision != GH_EXACT) return false;
    if (newest->record.label.where != record->label.where) return false;
    node *tree = set->root;
    while (tree && tree != newest) {
        tree->furthest_end = GH_MAX(tree->furthest_end, record->end);
        tree = tree->child[compare(newest, tree) > 0];
    }
    if (!tree) return false;
    newest->record.end = record->end;
    summarise(newest);
    return true;
}

static bool is_covered(const node *tree, const gh_access_record *record) {
    if (tree->furthest_end > record->end) return false;
    while (tree->child[0]) tree = tree->child[0];
    return tree->record.begin >= record->begin;
}

// Whatever races with an access that an exact write follows and covers, races with that write too. So a buffer that is
// handed from stream to stream need not keep a set for each.
static void drop_overwritten(gh_history *history, const gh_access_record *write, const gh_moment *moment) {
    if (write->access != GH_WRITE || write->precision != GH_EXACT || write->bits || write->may_signal_host) return;
    size_t kept = 0;
    GH_EACH (set, &history->sets) {
        if (set->concerns_host && is_covered(set->root, write) &&
            set->root->latest_tick <= gh_moment_tick_of(moment, set->slot)) {
            free_tree(set->root);
        } else {
            history->sets.items[kept++] = *set;
        }
    }
    history->sets.count = kept;
}

void gh_history_add(gh_history *history, const gh_access_record *record, const gh_moment *moment) {
    GH_ASSERT(record->begin < record->end && moment->slot != GH_NO_SLOT);
    if (history->sets.count > FEW_SETS) drop_overwritten(history, record, moment);
    gh_interval_set *set = set_for(history, moment->slot, record);
    if (extend_newest(set, record, moment->tick)) return;
    node *entry = GH_NEW(node);
    *entry = (node){.record = *record, .fingerprint = fingerprint_of(record), .tick = moment->tick};
    entry->priority = gh_scramble(gh_scramble(record->begin + GH_RNG_STEP) ^ entry->fingerprint ^ record->end);
    if (record->bits) entry->record.bits = gh_copy_bytes(record->bits, bits_size(record));
    set->root = insert(set, set->root, entry);
    set->newest = entry;
}

typedef struct search {
    const gh_access_record *record;
    uint64_t ordered_tick; // of the set being searched
    int uncertain;
    gh_conflict found;
} search;

static bool touches(const gh_access_record *record, uint64_t byte) {
    uint64_t bit = byte - record->begin;
    return !record->bits || (record->bits[bit / 8] >> bit % 8 & 1);
}

// The first run of bytes that both touch; empty if there is none.
static gh_conflict overlap(const gh_access_record *earlier, const gh_access_record *later) {
    uint64_t begin = GH_MAX(earlier->begin, later->begin), limit = GH_MIN(earlier->end, later->end), end = limit;
    if (earlier->bits || later->bits) {
        while (begin < limit && !(touches(earlier, begin) && touches(later, begin))) begin++;
        end = begin;
        while (end < limit && touches(earlier, end) && touches(later, end)) end++;
    }
    return (gh_conflict){.earlier = earlier, .begin = begin, .end = end};
}

static bool covers(const gh_access_record *outer, const gh_access_record *inner) {
    return outer->begin <= inner->begin && outer->end >= inner->end;
}

static bool is_certain(const gh_access_record *a, const gh_access_record *b) {
    if (a->precision == GH_GUESS || b->precision == GH_GUESS) return false;
    if (a->precision == GH_EXACT) return b->precision == GH_EXACT || covers(a, b);
    if (b->precision == GH_EXACT) return covers(b, a);
    if (a->label.kernel == b->label.kernel) return a->scalars == b->scalars && a->begin == b->begin;
    return a->precision == GH_EXTENT && b->precision == GH_EXTENT;
}

static bool is_over(const search *state) {
    return state->found.is_certain || state->uncertain >= MAX_UNCERTAIN_CONFLICTS;
}

static void consider(search *state, const node *entry) {
    gh_conflict conflict = overlap(&entry->record, state->record);
    if (entry->tick <= state->ordered_tick || conflict.begin >= conflict.end) return;
    conflict.is_certain = is_certain(&entry->record, state->record);
    if (conflict.is_certain || !state->found.earlier) state->found = conflict;
    state->uncertain += !conflict.is_certain;
}

static void search_tree(search *state, const node *tree) {
    if (!tree || tree->latest_tick <= state->ordered_tick || tree->furthest_end <= state->record->begin) return;
    search_tree(state, tree->child[0]);
    if (is_over(state) || tree->record.begin >= state->record->end) return;
    consider(state, tree);
    if (!is_over(state)) search_tree(state, tree->child[1]);
}

gh_conflict gh_history_search(const gh_history *history, const gh_access_record *record, const gh_moment *moment) {
    gh_conflict best = {0};
    GH_EACH (set, &history->sets) {
        if (set->access == record->access && record->access != GH_WRITE) continue;
        if (record->is_programs && !set->concerns_host) continue;
        search state = {.record = record, .ordered_tick = gh_moment_tick_of(moment, set->slot)};
        search_tree(&state, set->root);
        bool is_lower = state.found.is_certain && (!best.is_certain || state.found.begin < best.begin);
        if (is_lower || !best.earlier) best = state.found;
    }
    return best;
}

static uint64_t lowest_begin(const node *tree, uint64_t ordered_tick) {
    for (;;) {
        bool has_earlier = tree->child[0] && tree->child[0]->latest_tick > ordered_tick;
        if (!has_earlier && tree->tick > ordered_tick) return tree->record.begin;
        tree = tree->child[!has_earlier];
    }
}

static uint64_t highest_end(const node *tree, uint64_t ordered_tick, uint64_t known) {
    if (!tree || tree->latest_tick <= ordered_tick || tree->furthest_end <= known) return known;
    if (tree->tick > ordered_tick) known = GH_MAX(known, tree->record.end);
    return highest_end(tree->child[0], ordered_tick, highest_end(tree->child[1], ordered_tick, known));
}

gh_access_record gh_history_unordered_extent(const gh_history *history, gh_access access, const gh_moment *moment) {
    uint64_t begin = UINT64_MAX, end = 0;
    GH_EACH (set, &history->sets) {
        uint64_t tick = gh_moment_tick_of(moment, set->slot);
        if (set->access != access || !set->concerns_host || set->root->latest_tick <= tick) continue;
        uint64_t lowest = lowest_begin(set->root, tick);
        begin = GH_MIN(begin, lowest);
        end = highest_end(set->root, tick, end);
    }
    return (gh_access_record){.begin = GH_MIN(begin, end), .end = end, .access = access};
}

void gh_history_forget(gh_history *history, const gh_moment *settled) {
    size_t kept = 0;
    GH_EACH (set, &history->sets) {
        uint64_t tick = gh_moment_tick_of(settled, set->slot);
        // Pruning walks the whole set, so it waits until that is sure to pay or the set has doubled.
        if (set->root->latest_tick <= tick || set->count > 2 * set->count_after_pruning + 16) {
            set->root = prune(set, set->root, tick);
            set->newest = NULL;
            set->count_after_pruning = set->count;
        }
        if (set->root) history->sets.items[kept++] = *set;
    }
    history->sets.count = kept;
}

void gh_history_free(gh_history *history) {
    GH_EACH (set, &history->sets) free_tree(set->root);
    GH_VEC_FREE(&history->sets);
}
