#include "runtime/core/launch/tallies.h"

#include <inttypes.h>

#include "runtime/core/state/findings.h"
#include "runtime/ptx/identity.h"
#include "runtime/ptx/lines.h"

// The accesses that one report stands for, and the one that it shows: the lowest offset, block and thread.
typedef struct finding {
    gh_kind kind;
    gh_identity *identity;
    bool is_shared;
    ptx_site site;
    int64_t offset;
    uint64_t block;
    uint32_t thread, size;
    uint64_t count;
    unsigned varies;
} finding;

typedef struct reader {
    const gh_bounds_table *table;
    const gh_rewritten_image *image;
    const gh_launch *launch;
    ptx_site **sites; // by function, once they are needed
    gh_map merged;
    GH_VEC(finding *) findings;
} reader;

static int64_t least_signed(uint64_t kept) { return (int64_t)(kept ^ INT64_MAX); }

static void read_witness(const gh_tally *tally, const gh_launch *launch, finding *out) {
    uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    uint64_t witness = (uint64_t)least_signed(tally->least_witness);
    out->offset = least_signed(tally->least_offset);
    out->thread = (uint32_t)(witness % (1U << GH_THREAD_BITS));
    out->block = witness >> GH_THREAD_BITS & UINT64_MAX >> __builtin_clzll(blocks);
    out->size = tally->greatest_size;
    out->count = tally->count;
    out->varies = (tally->least_offset != ~tally->greatest_offset ? GH_VARIES_OFFSET : 0) |
                  (tally->least_block != ~tally->greatest_block ? GH_VARIES_BLOCK : 0) |
                  (tally->least_thread != ~tally->greatest_thread ? GH_VARIES_THREAD : 0);
}

// Sets a new reference to the identity, unless the target means nothing.
static void read_target(const reader *r, uint32_t target, finding *out) {
    const ptx_module *tree = r->image->original;
    if (target < r->table->bounds.count) {
        out->identity = gh_identity_retain(r->table->bounds.items[target].identity);
        if (r->table->bounds.items[target].is_freed) out->kind = GH_USE_AFTER_FREE;
    }
    if (target < GH_TARGET_VARIABLE || target - GH_TARGET_VARIABLE >= tree->variable_count) return;
    const ptx_variable *variable = tree->variables[target - GH_TARGET_VARIABLE];
    gh_identity *known = r->image->variables.items[variable->index].identity;
    out->identity = known ? gh_identity_retain(known) : ptx_variable_identity(variable);
    out->is_shared = variable->space == PTX_SHARED;
    if (out->is_shared && (variable->linkage == PTX_EXTERN || !variable->size))
        out->identity->bytes = r->launch->shared_bytes;
}

static void merge(finding *kept, finding added) {
    unsigned varies = kept->varies | added.varies | (kept->offset != added.offset ? GH_VARIES_OFFSET : 0) |
                      (kept->block != added.block ? GH_VARIES_BLOCK : 0) |
                      (kept->thread != added.thread ? GH_VARIES_THREAD : 0);
    uint64_t count = kept->count + added.count;
    bool is_first = added.offset != kept->offset ? added.offset < kept->offset
                    : added.block != kept->block ? added.block < kept->block
                                                 : added.thread < kept->thread;
    gh_identity_release(is_first ? kept->identity : added.identity);
    if (is_first) *kept = added;
    kept->count = count;
    kept->varies = varies;
}

// Returns false if the tally is not one that a check could have left.
static bool read_tally(reader *r, const gh_tally *tally) {
    uint64_t number = (tally->key >> 32) - 1;
    uint32_t target = (uint32_t)tally->key;
    if (number >= r->image->plan.sites.count) return false;
    gh_checked_site site = r->image->plan.sites.items[number];
    finding found = {.kind = site.is_write ? GH_OOB_WRITE : GH_OOB_READ};
    read_target(r, target, &found);
    if (!found.identity) return false;
    read_witness(tally, r->launch, &found);
    const ptx_module *tree = r->image->original;
    if (!r->sites[site.function]) r->sites[site.function] = ptx_sites_of(tree, tree->functions[site.function]);
    found.site = r->sites[site.function][site.instruction];

    gh_text key = {0};
    gh_text_add_bytes(&key, (uintptr_t[]){found.kind, found.is_shared ? target : (uintptr_t)found.identity},
                      2 * sizeof(uintptr_t));
    ptx_site_key(found.site, &key);
    finding *kept = gh_map_get(&r->merged, key.data, key.length);
    if (kept) {
        merge(kept, found);
    } else {
        kept = gh_copy_bytes(&found, sizeof found);
        gh_map_set(&r->merged, key.data, key.length, kept);
        GH_PUSH(&r->findings, kept);
    }
    gh_text_free(&key);
    return true;
}

static void split_index(uint64_t index, const uint32_t sizes[3], uint32_t out[3]) {
    for (int axis = 0; axis < 3; index /= sizes[axis++]) out[axis] = (uint32_t)(index % sizes[axis]);
}

static gh_report *report_for(const reader *r, const finding *found) {
    const gh_identity *identity = found->identity;
    gh_report *report = gh_report_access(found->kind, identity, found->offset, found->size);
    if (found->is_shared) gh_report_append(report, " in shared memory");
    // An access that runs over the end is shown from the first element outside.
    if (found->kind != GH_USE_AFTER_FREE && found->offset >= 0 && (uint64_t)found->offset < identity->bytes) {
        report->element = (int64_t)(identity->bytes / gh_type_size(identity->type));
        report->byte_offset = report->element * (int64_t)gh_type_size(identity->type);
    }
    report->space = found->is_shared ? "shared" : "global";
    report->count = found->count;
    report->varies = found->varies;
    report->has_thread = true;
    split_index(found->block, r->launch->grid, report->block);
    split_index(found->thread, r->launch->block, report->thread);
    ptx_place_report(r->image->original, found->site, report);
    return report;
}

void gh_report_tallies(const gh_tallies *tallies, const gh_bounds_table *table, gh_op *op, const gh_kernel *kernel,
                       const gh_launch *launch) {
    gh_runtime *runtime = gh_runtime_of(op);
    gh_observed_launch observed = {.op = op, .program = kernel->module->program};
    size_t function_count = kernel->rewritten->original->function_count;
    reader r = {table, kernel->rewritten, launch, .sites = gh_alloc(function_count, sizeof(ptx_site *))};
    bool is_intact = true;
    for (size_t i = 0; i < GH_MAX_TALLIES; i++)
        if (tallies->items[i].key) is_intact &= read_tally(&r, &tallies->items[i]);
    GH_EACH (found, &r.findings) {
        gh_record_finding(runtime, gh_annotate(&observed, report_for(&r, *found)));
        gh_identity_release((*found)->identity);
    }
    if (!is_intact || !r.findings.count) {
        gh_record_finding(
            runtime,
            gh_annotate(&observed, gh_fail(GH_OOB_WRITE, "an unchecked write has hit the harness's own memory")));
    } else if (tallies->lost) {
        gh_report *report =
            gh_fail(GH_UNSUPPORTED, "too many findings in one launch; another %" PRIu64 " bad accesses were not kept",
                    tallies->lost);
        gh_record_finding(runtime, gh_annotate(&observed, report));
    }
    for (size_t i = 0; i < function_count; i++) free(r.sites[i]);
    free((void *)r.sites);
    gh_map_clear(&r.merged, free);
    GH_VEC_FREE(&r.findings);
}
