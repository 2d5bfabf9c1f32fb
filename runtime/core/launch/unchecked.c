#include "runtime/core/launch/unchecked.h"

#include <inttypes.h>

#include "runtime/core/launch/kernel.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/storage/slice.h"

typedef struct gh_unchecked {
    gh_map by_kernel; // the most accesses that one launch has left out, as a uint32_t
    uint64_t whole_kernels, partial_kernels, accesses;
} gh_unchecked;

static void mark_unbounded(const gh_op *op) {
    gh_runtime *runtime = gh_runtime_of(op);
    runtime->latest_unbounded = GH_MAX(runtime->latest_unbounded, op->label.serial);
}

// `accesses` is 0 for a kernel that has no checks at all.
static void count(const gh_op *op, const gh_kernel *kernel, uint32_t accesses) {
    gh_runtime *runtime = gh_runtime_of(op);
    mark_unbounded(op);
    if (!runtime->unchecked) runtime->unchecked = GH_NEW(gh_unchecked);
    gh_unchecked *totals = runtime->unchecked;
    char *key = gh_format("%s %s", kernel->declared->symbol, kernel->module->name);
    uint32_t *most = gh_map_get(&totals->by_kernel, key, strlen(key));
    if (!most) {
        gh_map_set(&totals->by_kernel, key, strlen(key), most = GH_NEW(uint32_t));
        ++*(accesses ? &totals->partial_kernels : &totals->whole_kernels);
    }
    free(key);
    if (accesses <= *most) return;
    totals->accesses += accesses - *most;
    *most = accesses;
}

void gh_say_what_is_unchecked(const gh_op *op, const gh_kernel *kernel) {
    gh_runtime *runtime = gh_runtime_of(op);
    const char *refusal = kernel->rewritten->refusal;
    uint32_t accesses = refusal ? 0 : gh_plan_of(kernel)->unchecked;
    if (refusal)
        gh_warn(runtime, "kernel %s has %s: %s", kernel->name, runtime->regions ? "only redzones" : "no jitter",
                refusal);
    if (accesses)
        gh_warn(runtime, "kernel %s has %u access%s whose bounds a GPU cannot check", kernel->name, accesses,
                accesses == 1 ? "" : "es");
    if (runtime->regions && (refusal || accesses)) count(op, kernel, accesses);
}

// The table has whole allocations, so only a suballocation that is passed as a slice is a bound.
static bool may_leave_suballocation(const gh_op *op, uint32_t looked_up) {
    bool may = looked_up && gh_runtime_of(op)->has_pools;
    GH_EACH (use, &op->uses) may |= use->view.storage->partition && !use->view.slice;
    return may;
}

void gh_say_what_the_table_lacks(const gh_op *op, const gh_kernel *kernel, const gh_bounds_table *table,
                                 uint32_t looked_up) {
    gh_runtime *runtime = gh_runtime_of(op);
    if (looked_up && table->is_open) {
        gh_warn(runtime,
                "kernel %s has %u access%s checked only within redzones: it may use memory that the harness does not "
                "know, such as the device's heap",
                kernel->name, looked_up, looked_up == 1 ? " that is" : "es that are");
        count(op, kernel, gh_plan_of(kernel)->unchecked + looked_up);
    }
    if (!may_leave_suballocation(op, looked_up)) return;
    gh_warn(runtime, "kernel %s is held to whole pools, not to their suballocations", kernel->name);
    mark_unbounded(op);
}

static void add_amount(gh_text *text, uint64_t amount, const char *noun, const char *plural) {
    gh_text_printf(text, "%" PRIu64 " %s%s", amount, noun, amount == 1 ? "" : plural);
}

void gh_sum_up_unchecked(gh_runtime *runtime) {
    gh_unchecked *totals = runtime->unchecked;
    if (!totals) return;
    if (totals->whole_kernels + totals->partial_kernels > 1) {
        gh_text text = {0};
        gh_text_add(&text, "warning: in all, the bounds check left out ");
        if (totals->whole_kernels) add_amount(&text, totals->whole_kernels, "whole kernel", "s");
        if (totals->whole_kernels && totals->partial_kernels) gh_text_add(&text, ", and ");
        if (totals->partial_kernels) {
            add_amount(&text, totals->accesses, "access", "es");
            gh_text_add(&text, " in ");
            add_amount(&text, totals->partial_kernels, "kernel", "s");
        }
        gh_show_message(runtime, text.data);
        gh_text_free(&text);
    }
    gh_map_clear(&totals->by_kernel, free);
    free(totals);
    runtime->unchecked = NULL;
}
