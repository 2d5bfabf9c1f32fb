#include "runtime/emu/machine/stop.h"

bool emu_stop(emu_block *block, gh_report *report) {
    emu_launch *launch = block->worker->launch;
    const emu_tool *tool = launch->program->tool;
    if (tool && tool->ending) tool->ending(block, report);
    block->worker->stopped = true;
    pthread_mutex_lock(&launch->mutex);
    // Whichever thread gets there first, the one that a single thread would have met first counts.
    bool is_first = block->position < launch->stop_position;
    gh_report_free(is_first ? launch->ending : report);
    if (is_first) {
        launch->ending = report;
        launch->stop_position = block->position;
    }
    pthread_mutex_unlock(&launch->mutex);
    return false;
}

bool emu_stop_at(emu_warp *warp, const emu_instruction *instruction, unsigned lane, gh_report *report) {
    emu_witness witness = emu_witness_in(warp, warp->frame, instruction, lane);
    return emu_stop(warp->block, emu_place_report(warp->worker->launch, witness, report));
}

void emu_split_index(uint64_t index, const uint32_t sizes[3], uint32_t out[3]) {
    for (int axis = 0; axis < 3; axis++) {
        out[axis] = (uint32_t)(index < sizes[axis] ? index : index % sizes[axis]);
        index = index < sizes[axis] ? 0 : index / sizes[axis];
    }
}

void emu_block_coordinates(const emu_launch *launch, uint64_t index, uint32_t out[3]) {
    if (launch->cluster_size == 1) {
        emu_split_index(index, launch->request->grid, out);
        return;
    }
    uint32_t clusters[3], within[3];
    for (int axis = 0; axis < 3; axis++) clusters[axis] = launch->request->grid[axis] / launch->cluster[axis];
    emu_split_index(index / launch->cluster_size, clusters, out);
    emu_split_index(index % launch->cluster_size, launch->cluster, within);
    for (int axis = 0; axis < 3; axis++) out[axis] = out[axis] * launch->cluster[axis] + within[axis];
}

emu_witness emu_block_witness(const emu_block *block) {
    const emu_warp *warp =
        &block->warps[emu_first_lane(block->runnable_warps ? block->runnable_warps : block->live_warps)];
    const emu_strand *best = warp->strands;
    for (const emu_strand *strand = best; strand < warp->strands + warp->strand_count; strand++) {
        bool is_behind = strand->frame == best->frame && strand->at < best->at;
        if (strand->wait < best->wait || (strand->wait == best->wait && is_behind)) best = strand;
    }
    return emu_strand_witness(warp, best);
}

gh_report *emu_place_report(const emu_launch *launch, emu_witness witness, gh_report *report) {
    ptx_place_report(launch->program->image->module, launch->program->sites.items[witness.site], report);
    report->has_thread = true;
    emu_block_coordinates(launch, witness.block, report->block);
    emu_split_index(witness.thread, launch->request->block, report->thread);
    return report;
}
