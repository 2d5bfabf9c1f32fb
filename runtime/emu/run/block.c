#include "runtime/emu/run/block.h"
#include "runtime/base/rng.h"
#include "runtime/emu/checks/async_watch.h"
#include "runtime/emu/checks/mbarrier_rules.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/shared_watch.h"
#include "runtime/emu/checks/sync.h"
#include "runtime/emu/isa/effects/async.h"
#include "runtime/emu/isa/effects/barrier.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/grid.h"
#include "runtime/emu/machine/stop.h"
#include "runtime/emu/run/warp.h"

enum { PASSES_PER_TURN = 256 };

static emu_block *create_block(emu_worker *worker, emu_cluster *cluster, uint32_t rank) {
    const emu_launch *launch = worker->launch;
    emu_block *block = emu_alloc_lanes(sizeof *block + launch->warp_count * sizeof *block->warps);
    block->worker = worker;
    block->cluster = cluster;
    block->rank = rank;
    block->is_compact = launch->program->is_compact;
    block->watch.phase = 1;
    block->variables = launch->shared_variables;
    block->variable_count = launch->program->shared.count;
    block->shared = emu_alloc_lanes(launch->shared_bytes);
    block->defined_bytes = emu_alloc_lanes(launch->program->shared.count * sizeof *block->defined_bytes);
    if (launch->checks & GH_CHECK_INIT) block->shared_marks = emu_alloc_lanes(launch->shared_bytes * sizeof(emu_mark));
    for (uint32_t i = 0; i < launch->warp_count; i++) {
        emu_warp *warp = &block->warps[i];
        warp->block = block;
        warp->worker = worker;
        warp->checks = launch->checks;
        warp->level = launch->program->image->level;
        warp->takes_shortcuts = launch->machine->takes_shortcuts;
        warp->index = i;
    }
    return block;
}

// Drops what the last use of the block left behind.
static void clean(emu_block *block) {
    emu_order_reset(block);
    EMU_EACH_OF (number, block->used_barriers) {
        emu_knowledge_clear(&block->barriers[number].arrived);
        block->barriers[number] = (emu_barrier){0};
    }
    block->used_barriers = block->copying_warps = 0;
    gh_map_clear(&block->mbarriers, free);
    block->latest_mbarrier = NULL;
    if (block->attachments.count) emu_extensions_release(block);
    for (uint32_t i = 0; i < block->worker->launch->warp_count; i++) {
        block->warps[i].cluster_arrivals = block->warps[i].cluster_passes = 0;
        if (block->warps[i].copies) emu_abandon_copies(&block->warps[i]);
    }
}

static void destroy_block(emu_block *block) {
    clean(block);
    for (uint32_t i = 0; i < block->worker->launch->warp_count; i++) {
        free(block->warps[i].order.lanes);
        free(block->warps[i].order.locks);
        free(block->warps[i].sources);
    }
    emu_async_free(block);
    emu_watch_free(&block->watch);
    free(block->shared);
    free(block->defined_bytes);
    free(block->shared_marks);
    free(block);
}

static void reset_shared(emu_block *block, const emu_launch *launch) {
    const emu_program *program = launch->program;
    memset(block->shared, EMU_POISON, launch->shared_bytes);
    memset(block->defined_bytes, 0, program->shared.count * sizeof *block->defined_bytes);
    if (block->shared_marks) emu_set_marks(block->shared_marks, launch->shared_bytes, EMU_UNWRITTEN);
    if (!program->reserved_shared) return;
    const emu_variable *reserved = &program->shared.items[program->reserved_shared];
    memset(block->shared + reserved->start, 0, reserved->size);
    if (block->shared_marks) emu_set_marks(block->shared_marks + reserved->start, reserved->size, EMU_DEFINED);
}

static void start_block(emu_block *block, uint64_t position) {
    const emu_launch *launch = block->worker->launch;
    clean(block);
    block->position = position;
    block->index = emu_cluster_at(launch, position) * launch->cluster_size + block->rank;
    emu_block_coordinates(launch, block->index, block->coordinates);
    if (block->is_compact) {
        emu_order_start(block);
        emu_async_start(block);
    }
    block->has_async_checks = block->async || launch->predecessor;
    block->time = block->turns_given = 0;
    block->live_warps = block->runnable_warps = emu_lane_range(0, launch->warp_count);
    reset_shared(block, launch);

    uint64_t random = gh_scramble(launch->request->seed + (block->index + 1) * GH_RNG_STEP);
    for (uint32_t i = 0; i < launch->warp_count; i++) {
        block->warp_order[i] = (uint8_t)emu_rotated(random, i, launch->warp_count);
        emu_warp_start(&block->warps[i], emu_lane_range(0, GH_MIN(EMU_LANES, launch->thread_count - i * EMU_LANES)));
    }
}

emu_cluster *emu_cluster_create(emu_worker *worker) {
    emu_cluster *cluster = emu_alloc_lanes(sizeof *cluster);
    cluster->size = worker->launch->cluster_size;
    for (uint32_t rank = 0; rank < cluster->size; rank++) cluster->blocks[rank] = create_block(worker, cluster, rank);
    return cluster;
}

void emu_cluster_destroy(emu_cluster *cluster) {
    emu_order_reset_cluster(cluster);
    for (uint32_t rank = 0; rank < cluster->size; rank++) destroy_block(cluster->blocks[rank]);
    free(cluster);
}

void emu_cluster_start(emu_cluster *cluster, uint64_t position) {
    emu_order_reset_cluster(cluster);
    cluster->live_blocks = cluster->size;
    for (uint32_t rank = 0; rank < cluster->size; rank++) start_block(cluster->blocks[rank], position);
}

emu_block *emu_cluster_turn(const emu_cluster *cluster, uint32_t turn) {
    const emu_block *first = cluster->blocks[0];
    if (cluster->size == 1) return cluster->blocks[0];
    return cluster
        ->blocks[emu_rotated(gh_scramble(first->worker->launch->request->seed - first->index), turn, cluster->size)];
}

static void end_block(emu_block *block) {
    block->cluster->live_blocks--;
    if (block->worker->stopped) return;
    if (block->is_compact) emu_order_pool_exited(block);
    if (block->latest_mbarrier) emu_mbarrier_end_block(block);
    if (block->worker->stopped) return;
    if (block->async) emu_async_end_block(block);
    if (block->attachments.count) emu_extensions_end_block(block);
}

void emu_block_run(emu_block *block) {
    emu_worker *worker = block->worker;
    uint32_t warp_count = worker->launch->warp_count;
    worker->findings.position = block->position;
    block->paused = block->spinning = false;
    for (int pass = 0; pass < PASSES_PER_TURN && block->live_warps && !block->paused && !worker->stopped; pass++) {
        if (!block->runnable_warps && !emu_barriers_count_exits(block)) emu_sync_report_stuck(block);
        for (uint32_t i = 0; i < warp_count && !worker->stopped; i++) {
            unsigned index = block->warp_order[i];
            if (block->runnable_warps >> index & 1) emu_warp_run(&block->warps[index]);
        }
    }
    if (!block->live_warps) end_block(block);
}

static uint64_t block_hash(const emu_block *block) {
    uint64_t hash = block->index;
    EMU_EACH_OF (number, block->used_barriers) hash = gh_scramble(hash + block->barriers[number].arrivals);
    EMU_EACH_OF (index, block->live_warps) hash = gh_scramble(hash + emu_warp_hash(&block->warps[index]));
    return hash;
}

uint64_t emu_cluster_hash(const emu_cluster *cluster) {
    uint64_t hash = 0;
    for (uint32_t rank = 0; rank < cluster->size; rank++) hash += gh_scramble(block_hash(cluster->blocks[rank]));
    return hash;
}
