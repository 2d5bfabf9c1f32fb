// One host thread's share of a launch. It runs one cluster at a time, unless that waits for others: then it starts
// more, as a GPU would have, and they take turns.
#include "runtime/emu/run/worker.h"
#include "runtime/base/interrupt.h"
#include "runtime/base/rng.h"
#include "runtime/emu/access/sum_cache.h"
#include "runtime/emu/access/sums.h"
#include "runtime/emu/checks/sync.h"
#include "runtime/emu/machine/grid.h"
#include "runtime/emu/machine/stop.h"
#include "runtime/emu/run/block.h"

enum {
    THREADS_PER_MULTIPROCESSOR = 2048,
    BLOCKS_PER_MULTIPROCESSOR = 32,
    SHARED_BYTES_PER_MULTIPROCESSOR = 228 << 10, // counted only where a block's records are large
    ROUNDS_BEFORE_MORE_BLOCKS = 64,
    ROUNDS_BEFORE_HASHING = 8,
    BLOCKS_FOR_RELEASE = 8, // that are started to see a release
};

typedef struct schedule {
    emu_worker *worker;
    GH_VEC(emu_cluster *) clusters; // the first `resident` are running, and the others are spare
    size_t resident;
    uint64_t fruitless_rounds; // since a block ended
    uint64_t idle_rounds;      // since memory changed
    uint64_t remembered_state;
} schedule;

uint64_t emu_resident_limit(const emu_launch *launch) {
    uint64_t fitting = THREADS_PER_MULTIPROCESSOR / (launch->warp_count * EMU_LANES);
    if (launch->program->is_compact)
        fitting = GH_MIN(fitting, GH_MAX(SHARED_BYTES_PER_MULTIPROCESSOR / (launch->shared_bytes + 1), 1));
    return emu_multiprocessors(launch->machine) * GH_MIN(fitting, BLOCKS_PER_MULTIPROCESSOR);
}

// Returns false if there is no cluster left to start, or no room for one.
static bool start_cluster(schedule *plan) {
    emu_worker *worker = plan->worker;
    emu_launch *launch = worker->launch;
    if ((plan->resident + 1) * launch->cluster_size > emu_resident_limit(launch) || worker->stopped) return false;
    uint64_t position;
    if (worker->next == worker->end) emu_sums_end_batch(worker);
    if (!emu_claim_position(worker, &position)) return false;
    if (plan->resident == plan->clusters.count) GH_PUSH(&plan->clusters, emu_cluster_create(plan->worker));
    emu_cluster_start(plan->clusters.items[plan->resident++], position);
    plan->idle_rounds = 0;
    return true;
}

// Doubling keeps the polling that goes on meanwhile in proportion to the work.
static bool start_more(schedule *plan) {
    size_t before = plan->resident;
    if (!plan->worker->launch->program->order_matters) return false;
    while (plan->resident < 2 * before && start_cluster(plan)) continue;
    return plan->resident > before;
}

// Brent's method: with memory unchanged, a state that comes again will come for ever.
static bool repeats_itself(schedule *plan) {
    if (plan->idle_rounds < ROUNDS_BEFORE_HASHING) return false;
    uint64_t state = 0;
    for (size_t i = 0; i < plan->resident; i++) state += emu_cluster_hash(plan->clusters.items[i]);
    if (plan->idle_rounds > ROUNDS_BEFORE_HASHING && state == plan->remembered_state) return true;
    if (!(plan->idle_rounds & (plan->idle_rounds - 1))) plan->remembered_state = state;
    return false;
}

static void respond_to_stall(schedule *plan, bool is_spinning) {
    bool may_be_waiting = plan->worker->has_polled && plan->fruitless_rounds % ROUNDS_BEFORE_MORE_BLOCKS == 0;
    if (((is_spinning && plan->idle_rounds) || may_be_waiting) && start_more(plan)) return;
    bool is_stuck = repeats_itself(plan) && !start_more(plan);
    if (is_stuck && !plan->worker->launch->request->may_await_host) emu_sync_report_endless(plan->clusters.items[0]);
}

static void take_turn(emu_block *block) {
    emu_worker *worker = block->worker;
    GH_ASSERT(block->live_warps && !(block->runnable_warps & ~block->live_warps));
    if (block->position > worker->launch->stop_position) worker->stopped = true;
    if (worker->stopped) return;
    emu_block_run(block);
    emu_watcher *watcher = worker->launch->machine->memory.watcher;
    bool is_called_off = watcher && watcher->goes_on && !watcher->goes_on(watcher, worker);
    if (worker->stopped || !(is_called_off || gh_interrupted())) return;
    gh_report *report = gh_fail(GH_INTERRUPTED, "the kernel was stopped");
    if (block->live_warps) emu_sync_list_threads(block, report);
    emu_witness start = {block->index, 0, worker->launch->program->routines.items[0]->code.items[0].site};
    emu_stop(block, emu_place_report(worker->launch, block->live_warps ? emu_block_witness(block) : start, report));
}

static void run_round(schedule *plan) {
    emu_worker *worker = plan->worker;
    uint64_t changes = worker->changes;
    size_t kept = 0;
    bool is_spinning = false;
    worker->has_polled = worker->wants_more_blocks = false;
    for (size_t i = 0; i < plan->resident; i++) {
        emu_cluster *cluster = plan->clusters.items[i];
        for (uint32_t turn = 0; turn < cluster->size; turn++) {
            emu_block *block = emu_cluster_turn(cluster, turn);
            if (block->live_warps) take_turn(block);
            is_spinning |= block->live_warps && block->spinning;
        }
        if (!cluster->live_blocks) continue;
        plan->clusters.items[i] = plan->clusters.items[kept];
        plan->clusters.items[kept++] = cluster;
    }
    bool is_stalled = kept == plan->resident;
    plan->resident = kept;
    plan->fruitless_rounds = is_stalled ? plan->fruitless_rounds + 1 : 0;
    plan->idle_rounds = is_stalled && changes == worker->changes ? plan->idle_rounds + 1 : 0;
    if (worker->wants_more_blocks && worker->launch->program->order_matters) {
        while (plan->resident < BLOCKS_FOR_RELEASE && start_cluster(plan)) continue;
    }
    if (is_stalled && !worker->stopped) respond_to_stall(plan, is_spinning);
}

void emu_worker_run(emu_worker *worker, void (*tick)(void *context), void *context) {
    schedule plan = {.worker = worker};
    while (!worker->stopped && (plan.resident || start_cluster(&plan))) {
        run_round(&plan);
        if (tick) tick(context);
    }
    emu_sums_end_batch(worker);
    emu_sum_cache_finish(worker);
    GH_EACH (cluster, &plan.clusters) emu_cluster_destroy(*cluster);
    GH_VEC_FREE(&plan.clusters);
}
