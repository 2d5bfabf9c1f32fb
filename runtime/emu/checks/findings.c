#include "runtime/emu/checks/checks.h"

static bool counts_as_one(const emu_finding *a, const emu_finding *b) {
    return a->kind == b->kind && a->is_doubt == b->is_doubt && a->by.site == b->by.site && a->identity == b->identity;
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

// The one that `finding` counts as, made if need be; NULL if there are too many.
static emu_finding *find(emu_findings *findings, const emu_finding *finding) {
    uintptr_t key[] = {finding->kind, finding->is_doubt, finding->by.site, (uintptr_t)finding->identity};
    emu_finding *kept = gh_map_get(&findings->by_key, key, sizeof key);
    if (kept) return kept;
    if (findings->list.count == EMU_MAX_FINDINGS) {
        findings->overflowed = true;
        return NULL;
    }
    kept = gh_copy_bytes(finding, sizeof *finding);
    kept->count = 0;
    GH_PUSH(&findings->list, kept);
    gh_map_set(&findings->by_key, key, sizeof key, kept);
    return kept;
}

void emu_findings_add(emu_findings *findings, const emu_finding *finding) {
    if (!findings->latest || !counts_as_one(findings->latest, finding)) findings->latest = find(findings, finding);
    emu_finding *kept = findings->latest;
    if (!kept) return;
    uint64_t count = kept->count + finding->count;
    if (compare_instances(finding, kept) < 0) *kept = *finding;
    kept->count = count;
}

static void clear(emu_findings *findings) {
    gh_map_clear(&findings->by_key, free);
    free(findings->list.items);
    *findings = (emu_findings){0};
}

void emu_findings_merge(emu_findings *into, emu_findings *from) {
    GH_EACH (finding, &from->list) emu_findings_add(into, *finding);
    into->overflowed |= from->overflowed;
    clear(from);
}

// Sites are numbered in the order of the code, whatever order the threads ran in.
static int compare_for_report(const void *left, const void *right) {
    const emu_finding *a = *(emu_finding *const *)left, *b = *(emu_finding *const *)right;
    if (a->by.site != b->by.site) return compare_numbers(a->by.site, b->by.site);
    if (a->kind != b->kind) return compare_numbers(a->kind, b->kind);
    int order = strcmp(a->identity ? a->identity->name : "", b->identity ? b->identity->name : "");
    return order ? order : compare_instances(a, b);
}

void emu_findings_report(emu_findings *findings, const emu_launch *launch) {
    const gh_launch_observer *observer = launch->request->observer;
    if (!findings->list.count) return;
    qsort(findings->list.items, findings->list.count, sizeof *findings->list.items, compare_for_report);
    GH_EACH (item, &findings->list) {
        const emu_finding *finding = *item;
        gh_report *report = emu_place_report(launch, finding->by, finding->word(launch, finding));
        report->count = finding->count;
        if (finding->space != PTX_GENERIC) report->space = ptx_space_name(finding->space);
        (finding->is_doubt && observer->doubt ? observer->doubt : observer->finding)(observer->context, report);
    }
    if (findings->overflowed && observer->warning) {
        char *message = gh_format("only %d of this launch's findings were kept", EMU_MAX_FINDINGS);
        observer->warning(observer->context, message);
        free(message);
    }
    clear(findings);
}
