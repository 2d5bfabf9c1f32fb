#include "runtime/emu/checks/peers.h"
#include "runtime/emu/checks/hazard.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/machine/extension.h"

static const char remote[] = "remote access";

// A thread's latest access to the block's memory.
typedef struct guest {
    emu_witness by;
    uint64_t time;
    emu_bytes bytes; // no identity if there was none
} guest;

typedef struct guests {
    guest *warps[EMU_MAX_CLUSTER_BLOCKS][EMU_MAX_WARPS]; // by rank and warp, then by lane; NULL until needed
} guests;

static bool has_happened(const emu_warp *warp, emu_lanes lanes, uint64_t block, uint32_t slot, uint64_t time) {
    return time < emu_order_known_until(warp, lanes, EMU_ORDERED, block, slot, false) ||
           time < emu_order_known_until(warp, lanes, EMU_EXECUTED, block, slot, false);
}

static void report_exit(const emu_block *owner, emu_bytes bytes, emu_witness by) {
    emu_report_hazard(owner->worker, bytes, (emu_party){by, remote}, (emu_party){owner->exit, "exit"},
                      "as the block that owns the memory does not wait for it; it needs a cluster barrier first");
}

static void end_block(void *state, emu_block *block) {
    const guests *all = state;
    for (uint32_t rank = 0; rank < block->cluster->size; rank++) {
        for (uint32_t warp = 0; warp < EMU_MAX_WARPS; warp++) {
            for (unsigned lane = 0; all->warps[rank][warp] && lane < EMU_LANES; lane++) {
                const guest *g = &all->warps[rank][warp][lane];
                if (!g->bytes.identity || has_happened(&block->warps[0], 1, g->by.block, g->by.thread, g->time))
                    continue;
                report_exit(block, g->bytes, g->by);
            }
        }
    }
}

static void release(void *state) {
    guests *all = state;
    for (uint32_t rank = 0; rank < EMU_MAX_CLUSTER_BLOCKS; rank++) {
        for (uint32_t warp = 0; warp < EMU_MAX_WARPS; warp++) free(all->warps[rank][warp]);
    }
}

static const emu_extension guest_book = {.size = sizeof(guests), .end_block = end_block, .release = release};

void emu_peers_check_reach(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, const emu_span *span) {
    const emu_block *owner = span->owner;
    emu_bytes bytes = {span->identity, PTX_SHARED, span->offset, span->length};
    emu_witness by = emu_witness_in(warp, warp->frame, instruction, emu_first_lane(lanes));
    if (!has_happened(warp, lanes, owner->index, EMU_MAX_THREADS + EMU_START_AGENT, 0)) {
        emu_witness start = {owner->index, 0, warp->worker->launch->program->routines.items[0]->code.items[0].site};
        emu_report_hazard(
            warp->worker, bytes, (emu_party){by, remote}, (emu_party){start, "start"},
            "as the block that owns the memory is not known to be running; it needs a cluster barrier first");
    } else if (!owner->live_warps) {
        report_exit(owner, bytes, by);
    }
}

void emu_peers_observe(const emu_access *access, const emu_span *span) {
    emu_warp *warp = access->warp;
    guest **lanes = &((guests *)emu_state_of(span->owner, &guest_book))->warps[warp->block->rank][warp->index];
    if (!*lanes) *lanes = gh_alloc(EMU_LANES, sizeof **lanes);
    emu_span own = *span;
    own.length = access->length;
    for (unsigned lane = span->lane; lane < span->lane + span->count; lane++, own.offset += access->size) {
        emu_peers_check_reach(warp, access->instruction, emu_lane_bit(lane), &own);
        (*lanes)[lane] = (guest){
            emu_access_witness(access, lane), emu_order_now(warp), {own.identity, PTX_SHARED, own.offset, own.length}};
    }
}
