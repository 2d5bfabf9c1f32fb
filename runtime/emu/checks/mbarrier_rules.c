// The PTX manual's rules for using an mbarrier. Hardware goes on after a broken one, and hangs later in another thread;
// here the launch ends at the thread that broke it.
//
// The block keeps a record of each mbarrier that has been initialised, by its address.
#include <inttypes.h>

#include "runtime/emu/checks/hazard.h"
#include "runtime/emu/checks/mbarrier_rules.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/machine/stop.h"

enum { MAX_COUNT = (1 << 20) - 1 };

// The bytes of one phase.
typedef struct account {
    int64_t expected, delivered;
    bool has_expecter, has_arriver;
    emu_witness expecter, deliverer, arriver; // the latest of each, if there is one
} account;

typedef struct emu_mbarrier_record {
    struct emu_mbarrier_record *next; // in its block's list
    bool is_valid;
    bool has_unseen_phase; // a phase has completed, and no wait has returned true since
    bool has_all_arrivals;
    emu_witness cause; // the thread that invalidated it, or completed that phase
    emu_witness creator;
    uint64_t created; // on the clock of its block
    account current, previous;
} record;

static record *record_of(const emu_access *access, unsigned lane) {
    uint32_t address = (uint32_t)access->address[lane];
    const emu_block *owner = emu_owner_of(access->warp->block, address);
    return owner ? gh_map_get(&owner->mbarriers, &address, sizeof address) : NULL;
}

// Blames the expect_tx, if there was one.
static gh_report *word_account(const emu_launch *launch, gh_kind kind, const account *bytes) {
    gh_report *report = gh_fail(kind, "an mbarrier's phase expects %" PRId64 " bytes, but ", bytes->expected);
    gh_report_append(report, "%s%" PRId64 " come: its expect_tx count is too %s",
                     bytes->delivered < bytes->expected ? "only " : "", bytes->delivered,
                     bytes->delivered < bytes->expected ? "large" : "small");
    report->space = "shared";
    if (bytes->has_expecter && bytes->delivered) {
        report->other = emu_place_report(launch, bytes->deliverer, gh_fail(kind, "the last of them came from here"));
    } else if (!bytes->has_expecter && bytes->has_arriver) {
        report->other = emu_place_report(launch, bytes->arriver, gh_fail(kind, "this arrival has no expect_tx"));
    }
    return emu_place_report(launch, bytes->has_expecter ? bytes->expecter : bytes->deliverer, report);
}

// Bytes that no phase expects are the excess of the previous one, if that had any.
static gh_report *word_excess(const emu_launch *launch, const record *known) {
    account all = known->current;
    if (!all.has_expecter && !known->has_all_arrivals && known->previous.has_arriver) {
        all = known->previous;
        all.deliverer = known->current.deliverer;
        all.delivered += known->current.delivered;
    }
    return word_account(launch, GH_INVALID_OPERATION, &all);
}

static bool has_excess(const record *known) {
    return known->is_valid && known->current.delivered > known->current.expected;
}

static bool lacks_only_bytes(const record *known) {
    return known->is_valid && known->has_all_arrivals && known->current.delivered < known->current.expected;
}

static bool is_checked(const emu_access *access) { return access->warp->checks & GH_CHECK_SYNC; }

static bool stop(const emu_access *access, unsigned lane, gh_report *report) {
    report->space = "shared";
    return emu_stop_at(access->warp, access->instruction, lane, report);
}

static gh_report *with_cause(gh_report *report, const emu_access *access, const record *known, const char *cause) {
    report->other = emu_place_report(access->warp->worker->launch, known->cause, gh_fail(report->kind, "%s", cause));
    return report;
}

bool emu_mbarrier_check_init(const emu_access *access, unsigned lane, uint64_t count) {
    if (!is_checked(access)) return true;
    if (count < 1 || count > MAX_COUNT) {
        return stop(access, lane,
                    gh_fail(GH_INVALID_OPERATION, "an mbarrier's count must be from 1 to %d, but is %" PRIu64,
                            MAX_COUNT, count));
    }
    uint32_t address = (uint32_t)access->address[lane];
    record *known = record_of(access, lane);
    emu_block *block = access->warp->block;
    if (emu_owner_of(block, address) != block) return true;
    if (!known) {
        gh_map_set(&block->mbarriers, &address, sizeof address, known = GH_NEW(record));
        known->next = block->latest_mbarrier;
        block->latest_mbarrier = known;
    }
    *known = (record){.next = known->next,
                      .is_valid = true,
                      .creator = emu_access_witness(access, lane),
                      .created = emu_order_now(access->warp)};
    return true;
}

bool emu_mbarrier_check_inval(const emu_access *access, unsigned lane) {
    record *known = record_of(access, lane);
    if (!known) return true;
    if (has_excess(known)) return emu_stop(access->warp->block, word_excess(access->warp->worker->launch, known));
    *known = (record){.next = known->next, .cause = emu_access_witness(access, lane)};
    return true;
}

// The race check of shared memory does not see another block's mbarriers.
static void check_remote_use(const emu_access *access, unsigned lane, const record *known) {
    emu_warp *warp = access->warp;
    if (emu_order_precedes(warp, lane, known->creator.block, known->creator.thread, known->created)) return;
    const emu_block *owner = emu_owner_of(warp->block, (uint32_t)access->address[lane]);
    for (const emu_variable *variable = owner->variables; variable < owner->variables + owner->variable_count;
         variable++) {
        uint32_t offset = emu_cluster_address(0, (uint32_t)access->address[lane]) - variable->address;
        if (offset >= variable->size) continue;
        emu_report_hazard(warp->worker, (emu_bytes){variable->identity, PTX_SHARED, offset, access->size},
                          (emu_party){emu_access_witness(access, lane), "remote access"},
                          (emu_party){known->creator, "mbarrier.init"}, "as nothing orders the two");
    }
}

bool emu_mbarrier_check_valid(const emu_access *access, unsigned lane) {
    const record *known = record_of(access, lane);
    if (known && known->creator.block != access->warp->block->index && known->is_valid && !access->update &&
        is_checked(access)) {
        return stop(access, lane, gh_fail(GH_INVALID_OPERATION, "a thread waits at another block's mbarrier"));
    }
    if (known && known->is_valid && known->creator.block != access->warp->block->index &&
        access->warp->checks & GH_CHECK_RACE) {
        check_remote_use(access, lane, known);
    }
    if (!is_checked(access) || (known && known->is_valid)) return true;
    if (!known) return stop(access, lane, gh_fail(GH_INVALID_OPERATION, "an mbarrier is used before mbarrier.init"));
    gh_report *report = gh_fail(GH_INVALID_OPERATION, "an mbarrier is used after mbarrier.inval");
    return stop(access, lane, with_cause(report, access, known, "it was invalidated here"));
}

static gh_report *broken_rule(const emu_access *access, const record *known, const emu_mbarrier_step *step) {
    if (step->arrives && known->has_unseen_phase && !step->drops) {
        gh_report *report =
            gh_fail(GH_INVALID_OPERATION, "a thread arrives at an mbarrier before any wait has seen its "
                                          "previous phase complete");
        return with_cause(report, access, known, "that phase was completed here");
    }
    if (step->arrives && (step->count < 1 || step->count > step->pending)) {
        return gh_fail(GH_INVALID_OPERATION,
                       "an arrival with a count of %" PRIu64 " at an mbarrier that waits for %" PRIu64 " more",
                       step->count, step->pending);
    }
    if (step->transactions < -MAX_COUNT || step->transactions > MAX_COUNT) {
        return gh_fail(GH_INVALID_OPERATION, "an mbarrier's transaction count would be %" PRId64 ", beyond %d",
                       step->transactions, MAX_COUNT);
    }
    if (step->completes && step->must_not_complete) {
        return gh_fail(GH_INVALID_OPERATION, "an arrival with .noComplete completes the mbarrier's phase");
    }
    return NULL;
}

// A drop is exempt from the rule on phases: cuda::pipeline leaves with one, from stages that nobody will wait for.
bool emu_mbarrier_check_step(const emu_access *access, unsigned lane, const emu_mbarrier_step *step) {
    record *known = record_of(access, lane);
    if (!is_checked(access) || !known) return true;
    const emu_launch *launch = access->warp->worker->launch;
    emu_witness here = emu_access_witness(access, lane);
    if (step->arrives && lacks_only_bytes(known) && known->current.delivered) {
        return emu_stop(access->warp->block, word_account(launch, GH_INVALID_OPERATION, &known->current));
    }
    gh_report *report = broken_rule(access, known, step);
    if (report) return stop(access, lane, report);
    account *bytes = &known->current;
    if (step->bytes < 0) bytes->deliverer = here;
    if (step->bytes > 0 || (step->expects && !bytes->expected)) bytes->expecter = here;
    if (step->arrives) bytes->arriver = here;
    bytes->has_expecter |= step->expects;
    bytes->has_arriver |= step->arrives;
    *(step->bytes > 0 ? &bytes->expected : &bytes->delivered) += llabs(step->bytes);
    known->has_all_arrivals = step->pending == (step->arrives ? step->count : 0);
    // Bytes may come before their expect_tx, but not once the phase can be given no further one.
    if (has_excess(known) && (known->has_all_arrivals || known->has_unseen_phase)) {
        return emu_stop(access->warp->block, word_excess(launch, known));
    }
    if (!step->completes) return true;
    known->has_unseen_phase = true;
    known->has_all_arrivals = false;
    known->cause = here;
    known->previous = known->current;
    known->current = (account){0};
    return true;
}

void emu_mbarrier_note_wait(const emu_access *access, unsigned lane) {
    record *known = record_of(access, lane);
    if (known) known->has_unseen_phase = false;
}

void emu_mbarrier_end_block(emu_block *block) {
    for (const record *known = block->latest_mbarrier; known && !block->worker->stopped; known = known->next) {
        if (has_excess(known)) emu_stop(block, word_excess(block->worker->launch, known));
    }
}

gh_report *emu_mbarrier_explain_stall(const emu_block *block, gh_kind kind) {
    const record *best = NULL;
    for (const record *known = block->latest_mbarrier; known; known = known->next) {
        if (lacks_only_bytes(known) && (!best || known->current.delivered)) best = known;
    }
    return best ? word_account(block->worker->launch, kind, &best->current) : NULL;
}
