#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/machine/stop.h"

enum { MAX_PENDING_WORDS = 1 << 16 };

static bool counts_as_one(const emu_finding *a, const emu_finding *b) {
    return a->kind == b->kind && a->is_doubt == b->is_doubt && a->by.site == b->by.site && a->identity == b->identity &&
           a->pending_word == b->pending_word;
}

static int compare_numbers(int64_t a, int64_t b) { return (a > b) - (a < b); }

static int compare_witnesses(emu_witness a, emu_witness b) {
    if (a.block != b.block) return a.block < b.block ? -1 : 1;
    return a.thread != b.thread ? compare_numbers(a.thread, b.thread) : compare_numbers(a.site, b.site);
}

static int compare_instances(const emu_finding *a, const emu_finding *b) {
    if (a->offset != b->offset) return compare_numbers(a->offset, b->offset);
    int order = compare_witnesses(a->by, b->by);
    return order ? order : compare_witnesses(a->other, b->other);
}

// The one that `finding` counts as, made if need be.
static emu_finding *find(emu_findings *findings, const emu_finding *finding) {
    uintptr_t key[] = {finding->kind, finding->is_doubt, finding->by.site, (uintptr_t)finding->identity,
                       (uintptr_t)finding->pending_word};
    emu_finding *kept = gh_map_get(&findings->by_key, key, sizeof key);
    if (kept) return kept;
    kept = gh_copy_bytes(finding, sizeof *finding);
    kept->count = 0;
    GH_PUSH(&findings->list, kept);
    gh_map_set(&findings->by_key, key, sizeof key, kept);
    return kept;
}

static unsigned differences(const emu_finding *a, const emu_finding *b) {
    return (a->offset != b->offset ? GH_VARIES_OFFSET : 0) | (a->by.block != b->by.block ? GH_VARIES_BLOCK : 0) |
           (a->by.thread != b->by.thread ? GH_VARIES_THREAD : 0) |
           (a->other.site != b->other.site || a->origin.mark != b->origin.mark ? GH_VARIES_OTHER : 0);
}

static void add(emu_findings *findings, const emu_finding *finding, uint64_t position) {
    if (!findings->latest || !counts_as_one(findings->latest, finding)) findings->latest = find(findings, finding);
    emu_finding *kept = findings->latest;
    uint64_t count = kept->count + finding->count;
    unsigned varies = kept->varies | finding->varies | differences(kept, finding);
    if (kept->count) position = GH_MIN(position, kept->first_position);
    if (compare_instances(finding, kept) < 0) *kept = *finding;
    kept->count = count;
    kept->varies = varies;
    kept->first_position = position;
}

// A doubt about volatile data is void if its word is polled later. So each word's is kept apart until the launch ends.
void emu_findings_add(emu_findings *findings, const emu_finding *finding) {
    emu_finding added = *finding;
    bool may_be_flag = added.kind == GH_DATA_RACE && added.is_doubt && findings->list.count < MAX_PENDING_WORDS;
    if (may_be_flag) added.pending_word = added.offset / (int64_t)sizeof(uint32_t) + 1;
    add(findings, &added, findings->position);
}

static void clear(emu_findings *findings) {
    gh_map_clear(&findings->by_key, free);
    free(findings->list.items);
    *findings = (emu_findings){0};
}

void emu_findings_merge(emu_findings *into, emu_findings *from) {
    GH_EACH (finding, &from->list) add(into, *finding, (*finding)->first_position);
    clear(from);
}

// Sites are numbered in the order of the code, whatever order the threads ran in.
static int compare_for_report(const void *left, const void *right) {
    const emu_finding *a = *(emu_finding *const *)left, *b = *(emu_finding *const *)right;
    if (a->by.site != b->by.site) return compare_numbers(a->by.site, b->by.site);
    if (a->kind != b->kind) return compare_numbers(a->kind, b->kind);
    if (a->is_doubt != b->is_doubt) return compare_numbers(a->is_doubt, b->is_doubt);
    int order = strcmp(a->identity ? a->identity->name : "", b->identity ? b->identity->name : "");
    return order ? order : compare_instances(a, b);
}

// As when warps part at a barrier, and later the lanes of one do.
static bool is_repeated_by_ending(const emu_launch *launch, const emu_finding *finding) {
    const gh_report *ending = launch->ending;
    const ptx_site *site = &launch->program->sites.items[finding->by.site];
    return ending && ending->kind == finding->kind && ending->kind == GH_BARRIER_DIVERGENCE && !finding->is_doubt &&
           ending->line == site->line && !strcmp(ending->file, site->file);
}

static bool stands(emu_launch *launch, const emu_finding *finding) {
    // Other host threads may have run blocks beyond the one that ended the launch; a single thread would not have.
    if (launch->is_parallel && finding->first_position > launch->stop_position) return false;
    return !finding->pending_word || !emu_is_flag(launch, finding->identity, finding->offset);
}

// Drops the findings that do not stand and an ending that repeats one that does, and merges those that were kept apart.
static void settle(emu_findings *findings, emu_launch *launch) {
    emu_findings settled = {0};
    GH_EACH (item, &findings->list) {
        if (!stands(launch, *item)) continue;
        if (is_repeated_by_ending(launch, *item)) {
            gh_report_free(launch->ending);
            launch->ending = NULL;
        }
        (*item)->pending_word = 0;
        add(&settled, *item, (*item)->first_position);
    }
    clear(findings);
    *findings = settled;
}

static void report_one(const emu_launch *launch, const emu_finding *finding) {
    const gh_launch_observer *observer = launch->request->observer;
    if (finding->is_doubt && !observer->doubt) return;
    gh_report *report = emu_place_report(launch, finding->by, finding->word(launch, finding));
    report->count = finding->count;
    report->varies = finding->varies;
    if (finding->space != PTX_GENERIC) report->space = ptx_space_name(finding->space);
    (finding->is_doubt ? observer->doubt : observer->finding)(observer->context, report);
}

void emu_findings_report(emu_findings *findings, emu_launch *launch) {
    const gh_launch_observer *observer = launch->request->observer;
    settle(findings, launch);
    if (!findings->list.count) return;
    qsort(findings->list.items, findings->list.count, sizeof *findings->list.items, compare_for_report);
    size_t count = 0;
    GH_EACH (item, &findings->list) {
        bool is_warning = (*item)->is_doubt && !launch->request->is_strict;
        if (is_warning || ++count <= EMU_MAX_FINDINGS) report_one(launch, *item);
    }
    if (count > EMU_MAX_FINDINGS) {
        observer->finding(observer->context,
                          gh_fail(GH_UNSUPPORTED, "more than %d findings in one launch; another %zu were not kept",
                                  EMU_MAX_FINDINGS, count - EMU_MAX_FINDINGS));
    }
    clear(findings);
}
