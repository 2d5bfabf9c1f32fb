#include "runtime/emu/access/sums.h"

#include <time.h>

enum { MAX_LOGGED_CHUNKS = (64 << 20) / GH_ARENA_CHUNK_BYTES, PAUSE_NANOSECONDS = 100000 };

typedef struct emu_sum_log {
    struct emu_sum_log *next; // among the launch's finished ones
    uint64_t start, end;      // the positions of its batch
    emu_sum *first, *last;
    gh_arena arena;
} emu_sum_log;

static bool is_due(const emu_worker *worker) {
    return atomic_load_explicit(&worker->launch->due_position, memory_order_acquire) == worker->start;
}

static void apply(emu_sum_log *log) {
    for (const emu_sum *sum = log->first; sum; sum = sum->next) sum->reduce(sum);
    gh_arena_reset(&log->arena, 0);
    free(log);
}

static void keep(emu_sum_log *log, const emu_sum *sum) {
    emu_sum *copy = gh_arena_copy(&log->arena, sum, sizeof *sum);
    size_t target_count = sum->pattern == EMU_SCATTERED ? EMU_LANES : 1;
    copy->values = gh_arena_copy(&log->arena, sum->values, (size_t)sum->size * EMU_LANES);
    copy->targets = gh_arena_copy(&log->arena, sum->targets, target_count * sizeof *sum->targets);
    *(log->last ? &log->last->next : &log->first) = copy;
    log->last = copy;
}

void emu_sums_add(emu_worker *worker, const emu_sum *sum) {
    worker->changes++;
    if (worker->launch->logs_sums && !is_due(worker)) {
        if (!worker->sum_log) worker->sum_log = GH_NEW(emu_sum_log);
        keep(worker->sum_log, sum);
        return;
    }
    if (worker->sum_log) apply(worker->sum_log);
    worker->sum_log = NULL;
    sum->reduce(sum);
}

void emu_sums_throttle(emu_worker *worker) {
    while (worker->sum_log && !is_due(worker) &&
           worker->sum_log->arena.chunks_used + worker->launch->logged_chunks > MAX_LOGGED_CHUNKS)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
}

void emu_sums_end_batch(emu_worker *worker) {
    emu_launch *launch = worker->launch;
    if (!launch->logs_sums || worker->start == worker->end) return;
    emu_sum_log *log = worker->sum_log ? worker->sum_log : GH_NEW(emu_sum_log);
    log->start = worker->start;
    log->end = worker->start = worker->end;
    worker->sum_log = NULL;
    pthread_mutex_lock(&launch->mutex);
    launch->logged_chunks += log->arena.chunks_used;
    gh_map_set(&launch->finished_logs, &log->start, sizeof log->start, log);
    for (uint64_t due = launch->due_position; (log = gh_map_get(&launch->finished_logs, &due, sizeof due));) {
        gh_map_remove(&launch->finished_logs, &due, sizeof due);
        launch->logged_chunks -= log->arena.chunks_used;
        due = log->end;
        apply(log);
        atomic_store_explicit(&launch->due_position, due, memory_order_release);
    }
    pthread_mutex_unlock(&launch->mutex);
}
