#include "runtime/emu/checks/race.h"
#include "runtime/emu/checks/async_global.h"
#include "runtime/emu/checks/async_watch.h"
#include "runtime/emu/checks/copy_sources.h"
#include "runtime/emu/checks/dependency.h"
#include "runtime/emu/checks/exemptions.h"
#include "runtime/emu/checks/findings.h"
#include "runtime/emu/checks/locks.h"
#include "runtime/emu/checks/shared_watch.h"
#include "runtime/emu/checks/tensor_maps.h"
#include "runtime/emu/machine/stop.h"

static const char *const action_names[EMU_ACCESS_KINDS] = {[EMU_READ] = "read",
                                                           [EMU_WRITE] = "write",
                                                           [EMU_STRONG_READ] = "volatile or atomic read",
                                                           [EMU_STRONG_WRITE] = "volatile or atomic write",
                                                           [EMU_UPDATE] = "atomic update",
                                                           [EMU_VOLATILE_READ] = "volatile or atomic read",
                                                           [EMU_VOLATILE_WRITE] = "volatile or atomic write",
                                                           [EMU_BLOCK_READ] = "block-scoped atomic read",
                                                           [EMU_BLOCK_WRITE] = "block-scoped atomic write",
                                                           [EMU_BLOCK_UPDATE] = "block-scoped atomic update"};
static const char in_flight[] = "cp.async that has not been waited for";

static const char *relation_of(emu_witness a, emu_witness b) {
    if (a.block != b.block) return "in another block";
    if (a.thread / EMU_LANES != b.thread / EMU_LANES) return "in another warp";
    return a.thread == b.thread ? "by the same thread" : "by another lane of the warp";
}

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = gh_report_access(GH_DATA_RACE, finding->identity, finding->offset, finding->size);
    gh_report_prefix(report, "%s %s of ", *finding->action == 'a' ? "an" : "a", finding->action);
    if (finding->space != PTX_GLOBAL) gh_report_append(report, " in %s memory", ptx_space_name(finding->space));
    if (finding->is_doubt) gh_report_append(report, "; volatile orders nothing, so it needs a barrier or a fence");
    report->other = gh_fail(GH_DATA_RACE, "races with this %s, %s", finding->other_action,
                            relation_of(finding->by, finding->other));
    emu_place_report(launch, finding->other, report->other);
    return report;
}

const char *emu_action_name(emu_access_kind kind) { return action_names[kind]; }

static bool is_read(emu_access_kind kind) { return emu_is_among(kind, EMU_LOAD_KINDS); }

// Whether the earlier access, and not the one in hand, gives the finding its line. The seed decides which ran first, so
// that must not matter: a write leads a read, and otherwise the later line does.
static bool other_leads(const emu_finding *finding, emu_access_kind kind, emu_access_kind other_kind) {
    if (is_read(kind) != is_read(other_kind)) return is_read(kind);
    if (finding->by.site != finding->other.site) return finding->other.site > finding->by.site;
    if (finding->by.block != finding->other.block) return finding->other.block < finding->by.block;
    return finding->other.thread < finding->by.thread;
}

static uint32_t start_of(const emu_clash *clash) { return clash->at - clash->at % clash->size; }

static emu_finding finding_for(const emu_conflict *conflict) {
    const emu_span *span = conflict->span;
    const emu_clash *clash = conflict->clash;
    return (emu_finding){.kind = GH_DATA_RACE,
                         .by = emu_access_witness(conflict->access, clash->lane),
                         .identity = span->identity,
                         .space = span->space,
                         .offset = span->offset + start_of(clash) - span->at % EMU_PAGE_BYTES,
                         .size = clash->size,
                         .count = 1,
                         .word = word,
                         .other = clash->by,
                         .action = action_names[conflict->visit->kind],
                         .other_action = action_names[clash->kind]};
}

// `context` is a conflict that lacks only its clash.
static void on_clash(void *context, const emu_visit *visit, const emu_clash *clash) {
    emu_conflict *conflict = context;
    conflict->clash = clash;
    emu_ruling ruling = emu_rule_on(conflict);
    if (ruling == EMU_EXEMPT) return;
    emu_finding finding = finding_for(conflict);
    finding.is_doubt = ruling == EMU_DOUBTFUL;
    if (other_leads(&finding, visit->kind, clash->kind)) {
        finding.other = finding.by;
        finding.other_action = finding.action;
        finding.by = clash->by;
        finding.action = action_names[clash->kind];
    }
    emu_findings_add(&visit->warp->worker->findings, &finding);
}

static void check_copies_in_flight(emu_conflict conflict) {
    const emu_access *access = conflict.access;
    const emu_span *span = conflict.span;
    uint32_t step = GH_MIN(access->size, sizeof(uint32_t));
    for (uint32_t start = 0; start < span->length; start += step) {
        emu_clash clash = {.kind = EMU_WRITE,
                           .lane = span->lane + start / access->size,
                           .at = (span->at + start) % EMU_PAGE_BYTES,
                           .length = GH_MIN(step, span->length - start),
                           .size = step};
        conflict.clash = &clash;
        if (!emu_watch_copy_at(span->owner, span->at + start, &clash.by)) continue;
        if (emu_is_exempt_from_copy(&conflict)) continue;
        emu_finding finding = finding_for(&conflict);
        finding.other_action = in_flight;
        emu_findings_add(&access->warp->worker->findings, &finding);
    }
}

emu_shadow *emu_global_shadow(emu_worker *worker, const emu_span *span) {
    if (!span->page->shadow) {
        span->page->shadow = emu_shadow_create(worker->arena);
        GH_PUSH(&worker->touched, (emu_touched_page){span->allocation, span->page, span->offset - span->at});
    }
    return span->page->shadow;
}

static emu_access_kind access_of(const emu_access *access, const emu_span *span) {
    if (!span->page) return emu_watch_kind_of(access);
    return access->ordering & EMU_BLOCK_ONLY ? emu_block_kind_of(access) : access->kind;
}

// Whether to keep more than two readers of global memory. With releases, a writer can be ordered after readers A and B
// but not after C. Without them, whatever is ordered after the two most distant readers is ordered after all.
emu_extras *emu_global_extras(emu_worker *worker) {
    const emu_program *program = worker->launch->program;
    return program->order_matters && program->traits & EMU_HAS_RELEASES ? &worker->extras : NULL;
}

static inline emu_visit visit_for(const emu_access *access, const emu_span *span) {
    emu_warp *warp = access->warp;
    return (emu_visit){.warp = warp,
                       .arena = span->page ? warp->worker->arena : &span->owner->watch.arena,
                       .shadow = span->page ? emu_global_shadow(warp->worker, span) : emu_watch_admit(access, span),
                       .extras = span->page ? emu_global_extras(warp->worker) : &span->owner->watch.extras,
                       .kind = access_of(access, span),
                       .site = emu_user_site(warp, warp->frame, access->instruction),
                       .lane = span->lane,
                       .size = access->size,
                       .begin = span->at % EMU_PAGE_BYTES,
                       .end = span->at % EMU_PAGE_BYTES + span->length};
}

__attribute__((noinline)) static void check_beyond_shadow(const emu_access *access, const emu_span *span,
                                                          unsigned rivals) {
    const emu_warp *warp = access->warp;
    if (!span->page) {
        if (span->owner->async) emu_async_observe_span(access, span);
        return;
    }
    if (warp->worker->launch->predecessor) emu_dependency_observe(access, span);
    if (rivals & 1U << EMU_READ && warp->block->copying_warps) emu_sources_check(access, span);
    if (rivals & 1U << EMU_READ && warp->block->async)
        emu_maps_check_write(access->warp, access->instruction, span, access->size);
    if (span->page->shadow->flights) emu_async_observe_global(access, span);
}

void emu_race_observe(const emu_access *access, const emu_span *span) {
    emu_warp *warp = access->warp;
    emu_visit visit = visit_for(access, span);
    emu_conflict conflict = {access, span, &visit, NULL};
    GH_ASSERT(visit.end <= EMU_PAGE_BYTES && (span->page || !span->owner->watch.deferred.count));
    GH_ASSERT(!span->page || !warp->worker->launch->is_parallel || span->page->locked);
    if (span->page && visit.kind != EMU_UPDATE) {
        atomic_store_explicit(&span->page->has_cached_sums, false, memory_order_relaxed);
    }
    if (emu_locks_watch(access)) emu_locks_note_store(access, span);
    unsigned rivals = visit.shadow->kinds & emu_rivals_of(visit.kind);
    if (access->ordering & EMU_READS_FLAG) {
        emu_note_flags(warp->worker, span);
        // On a flag, two strong accesses are never a doubt.
        if (warp->takes_shortcuts && !emu_is_among(visit.kind, EMU_BLOCK_KINDS) && !access->update)
            rivals &= EMU_WEAK_KINDS | EMU_BLOCK_KINDS;
    }
    if (rivals && !atomic_load_explicit(&warp->worker->launch->clock_overflowed, memory_order_relaxed)) {
        emu_shadow_find_clashes(&visit, rivals, on_clash, &conflict);
    }
    if (warp->block->has_async_checks) check_beyond_shadow(access, span, rivals);
    if (!span->page && span->owner->watch.in_flight_count) check_copies_in_flight(conflict);
    if (access->is_async) {
        emu_watch_start_copy(access, span);
    } else {
        emu_shadow_record(&visit, access->update && access->ordering & EMU_OBSERVES);
    }
}

void emu_race_record(const emu_access *access, const emu_span *span) {
    emu_visit visit = visit_for(access, span);
    emu_shadow_record(&visit, false);
}

static gh_report *word_stale_read(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = gh_report_access(GH_INVALID_OPERATION, finding->identity, finding->offset, finding->size);
    gh_report_prefix(report, "a read through the read-only cache (__ldg, or a const __restrict__ pointer) of ");
    report->other = gh_fail(GH_INVALID_OPERATION, "may miss this %s of the same launch, whatever orders the two",
                            finding->other_action);
    emu_place_report(launch, finding->other, report->other);
    return report;
}

static void on_stale_read(void *context, const emu_visit *visit, const emu_clash *clash) {
    emu_conflict *conflict = context;
    conflict->clash = clash;
    emu_finding finding = finding_for(conflict);
    finding.kind = GH_INVALID_OPERATION;
    finding.word = word_stale_read;
    emu_findings_add(&visit->warp->worker->findings, &finding);
}

// A write that is not ordered before the read is a race, and is reported as that.
void emu_race_check_read_only(const emu_access *access, const emu_span *span) {
    const emu_shadow *shadow = span->page->shadow;
    unsigned writes = shadow ? shadow->kinds & EMU_WRITE_KINDS : 0;
    if (!writes) return;
    emu_visit visit = visit_for(access, span);
    emu_shadow_find_ordered(&visit, writes, on_stale_read, &(emu_conflict){access, span, &visit, NULL});
}

typedef struct freeing {
    emu_witness by;
    emu_span span;
} freeing;

static void on_early_free(void *context, const emu_visit *visit, const emu_clash *clash) {
    const freeing *self = context;
    if (emu_is_exempt_from_free(&(emu_conflict){NULL, &self->span, visit, clash})) return;
    emu_findings_add(&visit->warp->worker->findings, &(emu_finding){.kind = GH_DATA_RACE,
                                                                    .by = self->by,
                                                                    .identity = self->span.identity,
                                                                    .space = PTX_GLOBAL,
                                                                    .offset = self->span.offset + start_of(clash),
                                                                    .size = clash->size,
                                                                    .count = 1,
                                                                    .word = word,
                                                                    .action = "free",
                                                                    .other = clash->by,
                                                                    .other_action = action_names[clash->kind]});
}

// It is judged as a write of each sector.
void emu_race_check_free(emu_warp *warp, const emu_instruction *call, unsigned lane, const emu_allocation *block) {
    freeing self = {emu_witness_in(warp, warp->frame, call, lane), {.identity = block->identity}};
    if (warp->worker->launch->clock_overflowed) return;
    for (; (uint64_t)self.span.offset < block->bytes; self.span.offset += EMU_PAGE_BYTES) {
        emu_page *page = self.span.page = emu_existing_page(block, self.span.offset);
        if (!page || !page->shadow) continue;
        emu_visit visit = {.warp = warp,
                           .arena = warp->worker->arena,
                           .extras = emu_global_extras(warp->worker),
                           .shadow = page->shadow,
                           .kind = EMU_WRITE,
                           .site = self.by.site,
                           .lane = lane,
                           .size = EMU_SECTOR_BYTES};
        unsigned rivals = page->shadow->kinds & emu_rivals_of(EMU_WRITE);
        for (; visit.begin < emu_page_length(block, self.span.offset); visit.begin = visit.end) {
            visit.end = visit.begin + EMU_SECTOR_BYTES;
            emu_shadow_find_clashes(&visit, rivals, on_early_free, &self);
        }
    }
}
