// Data races: two accesses to the same bytes, one a write and one not strong, with no order between them.
#include "runtime/emu/checks/shadow.h"

static const char *const action_names[EMU_ACCESS_KINDS] = {[EMU_READ] = "read",
                                                           [EMU_WRITE] = "write",
                                                           [EMU_STRONG_READ] = "volatile or atomic read",
                                                           [EMU_STRONG_WRITE] = "volatile or atomic write",
                                                           [EMU_UPDATE] = "atomic update",
                                                           [EMU_BLOCK_UPDATE] = "block-scoped atomic update"};
static const char in_flight[] = "cp.async that has not been waited for";

typedef struct occasion {
    const emu_transfer *transfer;
    const emu_span *span;
    emu_access access;
} occasion;

static const char *kinship(emu_witness a, emu_witness b) {
    if (a.block != b.block) return "in another block";
    if (a.thread / EMU_LANES != b.thread / EMU_LANES) return "in another warp";
    return a.thread == b.thread ? "by the same thread" : "by another lane of the warp";
}

static gh_report *word(const emu_launch *launch, const emu_finding *finding) {
    gh_report *report = gh_report_access(GH_DATA_RACE, finding->identity, finding->offset, finding->size);
    gh_report_prefix(report, "%s %s of ", *finding->action == 'a' ? "an" : "a", finding->action);
    if (finding->space != PTX_GLOBAL) gh_report_append(report, " in %s memory", ptx_space_name(finding->space));
    report->other =
        gh_fail(GH_DATA_RACE, "races with this %s, %s", finding->other_action, kinship(finding->by, finding->other));
    emu_place_report(launch, finding->other, report->other);
    return report;
}

static bool is_read(emu_access access) { return access == EMU_READ || access == EMU_STRONG_READ; }

static bool is_store(emu_access access) { return access == EMU_WRITE || access == EMU_STRONG_WRITE; }

// Which of the two ran first depends on the seed, so that must not decide which one the finding is about.
static bool other_leads(const emu_finding *finding, emu_access access, emu_access other_access) {
    if (is_read(access) != is_read(other_access)) return is_read(access);
    if (finding->by.site != finding->other.site) return finding->other.site > finding->by.site;
    if (finding->by.block != finding->other.block) return finding->other.block < finding->by.block;
    return finding->other.thread < finding->by.thread;
}

static uint32_t start_of(const emu_clash *clash) { return clash->at - clash->at % clash->size; }

static void add_finding(const occasion *now, const emu_clash *clash, const char *other_action) {
    const emu_transfer *transfer = now->transfer;
    emu_finding finding = {.kind = GH_DATA_RACE,
                           .by = emu_transfer_witness(transfer, clash->lane),
                           .identity = now->span->identity,
                           .space = now->span->space,
                           .offset = now->span->offset + start_of(clash) - now->span->at % EMU_PAGE_BYTES,
                           .size = clash->size,
                           .count = 1,
                           .word = word,
                           .other = clash->by,
                           .action = action_names[now->access],
                           .other_action = other_action};
    if (other_action != in_flight && other_leads(&finding, transfer->access, clash->access)) {
        finding.other = finding.by;
        finding.other_action = finding.action;
        finding.by = clash->by;
        finding.action = other_action;
    }
    emu_findings_add(&transfer->warp->worker->findings, &finding);
}

static bool stores_same_value(const occasion *now, const emu_clash *clash) {
    const emu_transfer *transfer = now->transfer;
    if (!is_store(transfer->access) || !is_store(clash->access)) return false;
    uint32_t start = clash->at - now->span->at % EMU_PAGE_BYTES;
    return !memcmp(now->span->bytes + start, transfer->stored->bytes + now->span->lane * transfer->size + start,
                   clash->length);
}

// Cooperative groups order their use of it by means that only the hardware promises.
static bool is_reserved(const occasion *now) {
    const emu_program *program = now->transfer->warp->worker->launch->program;
    return program->reserved_shared && now->span->identity == program->shared.items[program->reserved_shared].identity;
}

static void on_clash(void *context, const emu_visit *visit, const emu_clash *clash) {
    if (stores_same_value(context, clash) || is_reserved(context)) return;
    bool is_same_block = clash->by.block == visit->warp->block->index;
    if (is_same_block && emu_is_strong(visit->access) && emu_is_strong(clash->access)) return;
    // A strong write is ordered before whatever follows a strong read that saw it.
    bool is_strong_write = clash->access == EMU_STRONG_WRITE || clash->access == EMU_UPDATE ||
                           (clash->access == EMU_BLOCK_UPDATE && is_same_block);
    if (is_strong_write && emu_shadow_follows(visit, EMU_STRONG_READ, clash->at, clash->lane)) return;
    add_finding(context, clash, action_names[clash->access]);
}

static void check_copies_in_flight(const occasion *now) {
    const emu_span *span = now->span;
    uint32_t step = GH_MIN(now->transfer->size, sizeof(uint32_t));
    for (uint32_t start = 0; start < span->length; start += step) {
        emu_clash clash = {.access = EMU_WRITE,
                           .at = (span->at + start) % EMU_PAGE_BYTES,
                           .length = GH_MIN(step, span->length - start),
                           .size = step};
        if (!emu_watch_copy_at(now->transfer->warp->block, span->at + start, &clash.by)) continue;
        clash.lane = span->lane + start / now->transfer->size;
        if (!stores_same_value(now, &clash)) add_finding(now, &clash, in_flight);
    }
}

static emu_shadow *global_shadow(emu_worker *worker, const emu_span *span) {
    if (!span->page->shadow) {
        span->page->shadow = emu_shadow_create(worker->arena);
        GH_PUSH(&worker->touched, (emu_touched_page){span->allocation, span->page, span->offset - span->at});
    }
    return span->page->shadow;
}

static emu_access access_of(const emu_transfer *transfer, const emu_span *span) {
    bool is_narrow = transfer->ordering & EMU_BLOCK_ONLY && transfer->access == EMU_UPDATE && span->page;
    return is_narrow ? EMU_BLOCK_UPDATE : transfer->access;
}

void emu_race_observe(const emu_transfer *transfer, const emu_span *span) {
    emu_warp *warp = transfer->warp;
    emu_visit visit = {.warp = warp,
                       .arena = span->page ? warp->worker->arena : &warp->block->watch.arena,
                       .shadow = span->page ? global_shadow(warp->worker, span) : emu_watch_admit(transfer, span),
                       .extras = span->page ? NULL : &warp->block->watch.extras,
                       .access = access_of(transfer, span),
                       .site = emu_user_site(warp, warp->frame, transfer->instruction),
                       .lane = span->lane,
                       .size = transfer->size,
                       .begin = span->at % EMU_PAGE_BYTES,
                       .end = span->at % EMU_PAGE_BYTES + span->length};
    occasion now = {transfer, span, visit.access};
    if (span->page && visit.access != EMU_UPDATE) {
        atomic_store_explicit(&span->page->is_tallied, false, memory_order_relaxed);
    }
    unsigned rivals = visit.shadow->accesses & emu_rivals_of(visit.access);
    if (rivals && !atomic_load_explicit(&warp->worker->launch->clock_overflowed, memory_order_relaxed)) {
        emu_shadow_find_clashes(&visit, rivals, on_clash, &now);
    }
    if (!span->page && warp->block->watch.in_flight_count) check_copies_in_flight(&now);
    if (transfer->is_async) {
        emu_watch_start_copy(transfer, span);
    } else if (transfer->access == EMU_UPDATE && transfer->ordering & EMU_OBSERVES) {
        emu_shadow_supersede(&visit);
    } else {
        emu_shadow_record(&visit);
    }
}
