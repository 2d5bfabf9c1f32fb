// A tie holds its accesses to one buffer only if nothing else could be meant: a false alarm would also drop a store.
// Where that is in doubt it still gets a window, which is then only a short cut for looking the address up.
#include "runtime/core/launch/ties.h"

#include "runtime/core/launch/kernel.h"
#include "runtime/core/storage/slice.h"

// What a word of the arguments is.
typedef struct word {
    gh_bound bound; // what it points into, if that has an identity
    // The caller named the buffer, or gave its start. A pointer with an offset may have left its own buffer for
    // another.
    bool is_certain;
    bool may_be_pointer;
    const gh_passed_view *passed;
} word;

static const gh_word *roots_of(const gh_tying *tying) {
    return tying->kernel->rewritten->plan.roots.items + tying->plan->first_root;
}

static uint32_t offset_of(const gh_tying *tying, gh_word root) {
    return tying->kernel->info.parameters[root.parameter].offset + root.offset;
}

static uint64_t value_of(const gh_tying *tying, gh_word root) {
    uint64_t value;
    memcpy(&value, tying->arguments + offset_of(tying, root), sizeof value);
    return value;
}

static word read_word(const gh_tying *tying, gh_word root) {
    uint64_t value = value_of(tying, root);
    word result = {.may_be_pointer = (int64_t)value > UINT32_MAX};
    GH_EACH (passed, &tying->checked->views)
        if (passed->offset == offset_of(tying, root)) result.passed = passed;
    const gh_view *view = result.passed ? &result.passed->view : NULL;
    const gh_bound *region = gh_region_at(gh_runtime_of(tying->op), view ? view->storage->memory.address : value);
    if (!region || region->is_freed) return result;
    result.bound = *region;
    result.may_be_pointer = true;
    // An access beside a guard page is meant to fault. Without zones, one region's start may be another's end.
    const gh_bound *before = view ? NULL : gh_region_at(gh_runtime_of(tying->op), value - 1);
    result.is_certain = !region->paging && (view || (value == region->begin && (!before || before == region)));
    if (!view || !view->slice) return result;
    result.bound = (gh_bound){view->slice->identity, view->slice->address, .bytes = view->slice->identity->bytes};
    result.is_certain = true;
    return result;
}

bool gh_is_given_unknown_memory(const gh_tying *tying) {
    for (uint32_t i = 0; i < tying->plan->root_count; i++) {
        gh_word root = roots_of(tying)[i];
        if (root.parameter == GH_NO_WORD ||
            !gh_kernel_pointer_use(tying->kernel, root.parameter, root.offset).is_address)
            continue;
        uint64_t value = value_of(tying, root);
        if (value && !gh_region_at(gh_runtime_of(tying->op), value)) return true;
    }
    return false;
}

static bool has_root(gh_roots roots, uint32_t index) { return roots >> index & 1; }

static const word *anchor_of(const word *words, uint32_t count, gh_origin origin) {
    for (uint32_t i = 0; i < count; i++)
        if (has_root(origin.anchors, i) && words[i].bound.identity) return &words[i];
    return NULL;
}

// With a difference of pointers, as in `a + (b - a)`, an address may belong to anything else that it depends on.
static bool is_held_to(const word *anchor, const word *words, uint32_t count, gh_origin origin) {
    bool has_difference = false, has_stranger = origin.is_opaque;
    for (uint32_t i = 0; i < count; i++) {
        if (!has_root(origin.sources, i)) continue;
        if (words[i].bound.identity && words[i].bound.identity != anchor->bound.identity) return false;
        has_difference |= words[i].bound.identity && has_root(origin.others, i);
        has_stranger |= !words[i].bound.identity && words[i].may_be_pointer;
    }
    return anchor->is_certain && !(has_difference && has_stranger);
}

static gh_window window_for(const gh_tie *tie, gh_bound bound) {
    uint64_t span = (uint64_t)(tie->last - tie->first);
    return (gh_window){bound.begin - (uint64_t)tie->first, bound.bytes >= span ? bound.bytes - span + 1 : 0};
}

// `loose` has the words that some access depends on without being held to them.
static void note_loose_slices(const gh_tying *tying, const word *words, gh_roots loose) {
    GH_EACH (passed, &tying->checked->views) {
        bool is_held = !passed->escapes && !tying->plan->untied && !tying->plan->unchecked;
        for (uint32_t i = 0; i < tying->plan->root_count; i++)
            is_held &= words[i].passed != passed || !has_root(loose, i);
        if (!is_held) gh_note_slice_use(passed->view, &tying->op->label);
    }
}

uint32_t gh_resolve_ties(const gh_tying *tying, uint8_t *out) {
    const gh_rewritten_kernel *plan = tying->plan;
    word words[GH_MAX_ROOTS];
    for (uint32_t i = 0; i < plan->root_count; i++)
        words[i] = roots_of(tying)[i].parameter == GH_NO_WORD ? (word){0} : read_word(tying, roots_of(tying)[i]);
    gh_roots loose = 0;
    uint32_t looked_up = 0;
    for (uint32_t i = 0; i < plan->tie_count; i++) {
        const gh_tie *tie = &tying->kernel->rewritten->plan.ties.items[plan->first_tie + i];
        const word *anchor = anchor_of(words, plan->root_count, tie->origin);
        gh_window window = anchor ? window_for(tie, anchor->bound) : (gh_window){0};
        uint32_t target = GH_TARGET_BY_ADDRESS;
        if (anchor && is_held_to(anchor, words, plan->root_count, tie->origin))
            target = gh_bounds_table_target(tying->checked->table, anchor->bound.begin, anchor->bound.identity);
        // With no anchor the address may be any pointer that the kernel has stored and loaded again.
        if (target == GH_TARGET_BY_ADDRESS) {
            loose |= tie->origin.is_opaque && !anchor ? ~(gh_roots)0 : tie->origin.sources;
            looked_up += tie->accesses;
        }
        memcpy(out + i * sizeof window, &window, sizeof window);
        memcpy(out + plan->tie_count * sizeof window + i * sizeof target, &target, sizeof target);
    }
    note_loose_slices(tying, words, loose);
    return looked_up;
}
