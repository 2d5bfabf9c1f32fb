// The PTX manual's rules for using an mbarrier. Hardware goes on after a broken one, and hangs later in another thread;
// here the launch ends at the thread that broke it.
//
// The block keeps a record of each mbarrier that has been initialised, by its address.
#include <inttypes.h>

#include "runtime/emu/checks/mbarrier_rules.h"
#include "runtime/emu/machine/stop.h"

enum { MAX_COUNT = (1 << 20) - 1 };

typedef struct record {
    bool is_valid;
    bool has_unseen_phase; // a phase has completed, and no wait has returned true since
    emu_witness cause;     // the thread that invalidated it, or completed that phase
} record;

static record *record_of(const emu_access *access, unsigned lane) {
    uint32_t address = (uint32_t)access->address[lane];
    return gh_map_get(&access->warp->block->mbarriers, &address, sizeof address);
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
    if (!known) gh_map_set(&access->warp->block->mbarriers, &address, sizeof address, known = GH_NEW(record));
    *known = (record){.is_valid = true};
    return true;
}

void emu_mbarrier_note_inval(const emu_access *access, unsigned lane) {
    record *known = record_of(access, lane);
    if (known) *known = (record){.cause = emu_access_witness(access, lane)};
}

bool emu_mbarrier_check_valid(const emu_access *access, unsigned lane) {
    const record *known = record_of(access, lane);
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
    gh_report *report = broken_rule(access, known, step);
    if (report) return stop(access, lane, report);
    if (step->completes) *known = (record){true, true, emu_access_witness(access, lane)};
    return true;
}

void emu_mbarrier_note_wait(const emu_access *access, unsigned lane) {
    record *known = record_of(access, lane);
    if (known) known->has_unseen_phase = false;
}
