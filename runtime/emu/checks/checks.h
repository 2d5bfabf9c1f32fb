// The checks, as the engine calls them. Each observes; none changes what a correct kernel computes.
#pragma once

#include "runtime/emu/access/access.h"

// findings.c: one finding for each kind, line and buffer, however many threads hit it.

typedef struct emu_finding {
    gh_kind kind;
    bool is_doubt;
    emu_witness by;
    const gh_identity *identity; // may be NULL
    ptx_space space;
    int64_t offset;
    uint32_t size;
    uint64_t count;
    // For the check's own use, when it words the one that was kept.
    gh_report *(*word)(const emu_launch *launch, const struct emu_finding *finding);
    emu_witness other;
    const char *action, *other_action;
    emu_origin origin;
    // Kept by findings.c.
    unsigned varies;
    uint64_t first_position; // of the earliest block that had it
} emu_finding;

enum { EMU_MAX_FINDINGS = 50000 };

// Of those that count as one, it keeps the lowest offset, then the lowest block and thread.
void emu_findings_add(emu_findings *findings, const emu_finding *finding);
// Leaves `from` empty.
void emu_findings_merge(emu_findings *into, emu_findings *from);
// Tells the launch's observer of the first EMU_MAX_FINDINGS and of any overflow, and leaves `findings` empty.
void emu_findings_report(emu_findings *findings, emu_launch *launch);

// bounds.c

typedef enum emu_verdict { EMU_INSIDE, EMU_DROPPED, EMU_FAULTED } emu_verdict;

// Fills in the span from its `lane` and `count`, and cuts it short where it would leave its page or its bounds. If it
// is not inside, that has been reported, and it is one lane. `bytes` is left unset in global memory.
emu_verdict emu_locate(const emu_transfer *transfer, emu_span *span);

// init.c

void emu_init_observe_load(const emu_transfer *transfer, const emu_span *span);
// Follows emu_init_observe_load, for an update.
void emu_init_observe_store(const emu_transfer *transfer, const emu_span *span);
emu_lanes emu_report_undefined(emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction,
                               emu_operand operand, emu_lanes lanes, const char *use);
void emu_report_use(emu_warp *warp, emu_witness by, emu_origin origin, const char *use);
// The origin of values that arise at an instruction; `text` is a literal.
emu_origin emu_origin_here(emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction,
                           const char *text);

// Reports the lanes in which the operand is undefined, and returns them. `use` is a literal: "decides a branch".
static inline emu_lanes emu_require_defined(emu_warp *warp, const emu_instruction *instruction, emu_operand operand,
                                            emu_lanes lanes, const char *use) {
    if (!warp->frame->undefined_slots || !(emu_suspect_lanes(warp->frame, operand) & lanes)) return 0;
    return emu_report_undefined(warp, warp->frame, instruction, operand, lanes, use);
}

// race.c

void emu_race_begin_launch(emu_launch *launch);
// Before the bytes move.
void emu_race_observe(const emu_transfer *transfer, const emu_span *span);
// For a read of global memory through the read-only cache, which no write of the launch may precede.
void emu_race_check_read_only(const emu_transfer *transfer, const emu_span *span);

// locks.c: locks that are taken without an acquire.

// After a compare-and-swap.
void emu_locks_note_swap(const emu_transfer *transfer, const emu_payload *expected);
void emu_locks_note_acquire(emu_warp *warp, emu_lanes lanes, unsigned ordering);
// For a plain or volatile store by a warp that has unfenced lanes.
void emu_locks_note_store(const emu_transfer *transfer);
// Whether a lane's strong write is an unlock that must release nothing.
bool emu_locks_withhold(const emu_transfer *transfer, unsigned lane, emu_scope scope);

// shared_watch.c

// Whether an access to shared memory, at the given places in the block's storage, surely races with nothing so far. If
// so the race check has seen it.
bool emu_watch_defers(const emu_transfer *transfer, const emu_places *places);
// The shadow of the span's page, with all that was deferred in it.
struct emu_shadow *emu_watch_admit(const emu_transfer *transfer, const emu_span *span);
// Records what was deferred. It must precede any change in what is ordered.
void emu_watch_flush(emu_block *block);
// Forgets the accesses so far, but not the copies in flight.
void emu_watch_reset(emu_block *block);
void emu_watch_free(emu_shared_watch *watch);
// A copy is in flight from its start until it lands. It becomes an ordinary write when its thread waits for it.
void emu_watch_start_copy(const emu_transfer *transfer, const emu_span *span);
void emu_watch_finish_copy(emu_warp *warp, const emu_deferred *copy);
void emu_watch_land_copy(emu_block *block, const emu_deferred *copy);
// The copy in flight to the word at `at`, if there is one.
bool emu_watch_copy_at(const emu_block *block, uint32_t at, emu_witness *out);

// order.c: what is ordered before what.

void emu_order_reset(emu_block *block);
void emu_order_end_launch(emu_launch *launch);
void emu_order_block_barrier(emu_block *block);
void emu_order_warp_barrier(emu_warp *warp, emu_lanes lanes);
// The two halves of any other barrier.
void emu_order_arrive(emu_warp *warp, emu_lanes lanes, emu_knowledge *gathered);
void emu_order_depart(emu_warp *warp, emu_lanes lanes, const emu_knowledge *gathered);
void emu_knowledge_clear(emu_knowledge *knowledge);
// `ordering` has EMU_ACQUIRES, EMU_RELEASES and EMU_BLOCK_ONLY.
void emu_order_fence(emu_warp *warp, emu_lanes lanes, unsigned ordering);
bool emu_order_may_publish(const emu_transfer *transfer);
// Whether a strong access to shared memory could pass on, or pick up, any order.
bool emu_order_has_releases(const emu_transfer *transfer);
// After a strong access has been recorded.
void emu_order_observe(const emu_transfer *transfer, const emu_span *span);
// An mbarrier's lanes arrive, it completes a phase, and lanes see that it has. Relaxed lanes need a fence as well.
void emu_order_phase_arrive(emu_warp *warp, emu_lanes lanes, uint32_t mbarrier, bool is_relaxed);
void emu_order_phase_complete(emu_block *block, uint32_t mbarrier);
void emu_order_phase_depart(emu_warp *warp, emu_lanes lanes, uint32_t mbarrier, bool is_relaxed);
// Whether a lane has learnt, other than by a barrier of its whole block or warp, of a thread's accesses at `time`.
bool emu_order_knows(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time);
// Whether a fence would let it know of them: it has seen their release, other than by taking a lock.
bool emu_order_has_seen(const emu_warp *warp, unsigned lane, uint64_t block, uint32_t thread, uint64_t time);

// How many scopes, from the narrowest on, an access or a fence has.
static inline int emu_scopes_of(unsigned ordering) { return ordering & EMU_BLOCK_ONLY ? 1 : EMU_SCOPES; }

// Returns true if it has parked the transfer's lanes, before a release.
static inline bool emu_order_gives_way(const emu_transfer *transfer) {
    return transfer->ordering && transfer->warp->checks & GH_CHECK_RACE && emu_order_may_publish(transfer) &&
           emu_gives_way(transfer->warp, transfer->instruction, transfer->lanes);
}

// mbarrier_rules.c: each is for one lane of an access that was inside its variable. Those that check return false if
// they ended the launch.

// What an arrival, or a change of the transaction count, is about to do.
typedef struct emu_mbarrier_step {
    bool arrives, drops, completes, must_not_complete;
    uint64_t count, pending; // of arrivals: this one's, and those still missing before it
    int64_t transactions;    // after it
} emu_mbarrier_step;

bool emu_mbarrier_check_init(const emu_transfer *transfer, unsigned lane, uint64_t count);
void emu_mbarrier_note_inval(const emu_transfer *transfer, unsigned lane);
bool emu_mbarrier_check_valid(const emu_transfer *transfer, unsigned lane);
bool emu_mbarrier_check_step(const emu_transfer *transfer, unsigned lane, const emu_mbarrier_step *step);
// For a wait that returned true.
void emu_mbarrier_note_wait(const emu_transfer *transfer, unsigned lane);

// footprint.c

// Tells the launch's observer what the worker's pages have had, and takes their shadows away.
void emu_footprint_report(emu_worker *worker);

// sync.c: each of these returns false if it ended the launch.

// For lanes that have come to an aligned barrier of the whole block.
bool emu_sync_check_barrier(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, emu_barrier *barrier);
bool emu_sync_check_count(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes,
                          const emu_barrier *barrier, uint32_t threads);
bool emu_sync_check_masks(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, const uint32_t *masks);
// In strict mode, for a barrier that completes without threads that have exited. It does not end the launch.
void emu_sync_note_absent(emu_block *block, const emu_barrier *barrier);
bool emu_sync_check_whole_warp(emu_warp *warp, const emu_strand *strand);
// Adds a line to the message for each group of the block's threads, with what it is doing.
void emu_sync_list_threads(const emu_block *block, gh_report *report);
// Ends the launch, since no thread of the block can run.
void emu_sync_report_stuck(emu_block *block);
// Ends the launch, since the block will repeat itself for ever.
void emu_sync_report_endless(emu_block *block);
