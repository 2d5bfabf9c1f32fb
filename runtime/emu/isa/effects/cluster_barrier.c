// barrier.cluster. A phase completes once every thread of the cluster that has not exited has arrived.
#include "runtime/emu/isa/effects/cluster_barrier.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/machine/stop.h"

static void complete_if_all_arrived(emu_cluster *cluster) {
    emu_block **end = cluster->blocks + cluster->size;
    for (emu_block **block = cluster->blocks; block < end; block++) {
        EMU_EACH_OF (index, (*block)->live_warps) {
            if ((*block)->warps[index].live & ~(*block)->warps[index].cluster_arrivals) return;
        }
    }
    for (emu_block **block = cluster->blocks; block < end; block++) {
        EMU_EACH_OF (index, (*block)->live_warps) {
            (*block)->warps[index].cluster_passes |= (*block)->warps[index].cluster_arrivals;
            (*block)->warps[index].cluster_arrivals = 0;
        }
    }
    emu_worker *worker = cluster->blocks[0]->worker;
    emu_order_phase_complete(worker->launch, &cluster->barrier);
    worker->changes++;
}

static bool arrive(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_lanes again = lanes & warp->cluster_arrivals;
    if (again && warp->checks & GH_CHECK_SYNC) {
        return emu_stop_at(
            warp, instruction, emu_first_lane(again),
            gh_fail(GH_INVALID_OPERATION, "a thread arrives twice in one phase of the cluster's barrier"));
    }
    warp->cluster_arrivals |= lanes;
    warp->cluster_passes &= ~lanes;
    emu_order_phase_arrive(warp, lanes, &warp->block->cluster->barrier, !instruction->memory.ordering);
    complete_if_all_arrived(warp->block->cluster);
    return true;
}

static bool wait_for_phase(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (lanes & ~warp->cluster_passes) complete_if_all_arrived(warp->block->cluster);
    if (lanes & ~warp->cluster_passes) {
        warp->block->paused |= warp->block->cluster->size > 1;
        return emu_wait_at(warp, instruction, lanes, EMU_YIELDED, 0);
    }
    warp->cluster_passes &= ~lanes;
    emu_order_phase_depart(warp, lanes, &warp->block->cluster->barrier, false);
    return true;
}

void emu_decode_cluster_barrier(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    unsigned choice = emu_take_choice(decoder, "arrive wait");
    emu_take(decoder, "aligned");
    if (emu_take_choice(decoder, "relaxed release acquire") != 1) decoder->instruction.memory.ordering = EMU_RELEASES;
    if (choice) emu_acts(decoder, choice == 1 ? arrive : wait_for_phase);
}
