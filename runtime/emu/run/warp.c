#include "runtime/emu/run/warp.h"
#include "runtime/base/rng.h"
#include "runtime/emu/checks/arithmetic.h"
#include "runtime/emu/isa/effects/barrier.h"
#include "runtime/emu/isa/effects/collective.h"
#include "runtime/emu/isa/effects/control.h"
#include "runtime/emu/translate/steps.h"

static void interpret(emu_warp *warp, const emu_instruction *at, const emu_instruction *meeting) {
    emu_turn turn = {warp, meeting, emu_watches_wraps(warp)};
    for (const emu_step *step = emu_step_at(warp->frame, at); step;) step = emu_run_steps(&turn, step);
}

// Lanes inside a call go first, since the others may be waiting for them just after it.
static bool goes_before(const emu_strand *a, const emu_strand *b) {
    return a->frame == b->frame ? a->at < b->at : a->frame->depth > b->frame->depth;
}

static const emu_strand *next_strand(const emu_warp *warp) {
    const emu_strand *best = NULL;
    for (const emu_strand *strand = warp->strands; strand < warp->strands + warp->strand_count; strand++) {
        if (strand->wait == EMU_READY && (!best || goes_before(strand, best))) best = strand;
    }
    return best;
}

// Runs the strand together with any that are ready at the same place.
static void run_strand(emu_warp *warp, emu_frame *frame, const emu_instruction *at) {
    const emu_instruction *meeting = NULL;
    emu_lanes lanes = 0;
    for (uint32_t i = warp->strand_count; i--;) {
        emu_strand *strand = &warp->strands[i];
        if (strand->wait != EMU_READY || strand->frame != frame) continue;
        if (strand->at != at) {
            if (!meeting || strand->at < meeting) meeting = strand->at;
            continue;
        }
        lanes |= strand->lanes;
        if (i != --warp->strand_count) *strand = warp->strands[warp->strand_count];
    }
    warp->frame = frame;
    warp->running = lanes;
    warp->worker->strand_runs++;
    // Recursion can go on for long without a loop.
    if (warp->budget < -EMU_BUDGET)
        emu_pause_at(warp, at);
    else
        interpret(warp, at, meeting);
}

// With no strand ready, lets through those whose wait within the warp is over. Returns whether any is ready now.
static bool settle(emu_warp *warp) {
    unsigned waits = 0;
    for (uint32_t i = 0; i < warp->strand_count; i++) waits |= 1U << warp->strands[i].wait;
    if (waits == 1U << EMU_AT_BARRIER) return emu_settle_barrier(warp);
    if (waits == 1U << EMU_AT_ALIGNED) return emu_settle_aligned(warp);
    return waits & 1U << EMU_AT_COLLECTIVE && emu_settle_collectives(warp);
}

static bool end_yields(emu_warp *warp) {
    bool any = false;
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        if (warp->strands[i].wait != EMU_YIELDED) continue;
        warp->strands[i].wait = EMU_READY;
        any = true;
    }
    return any;
}

static bool has_each_lane_once(const emu_warp *warp) {
    emu_lanes seen = 0;
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        if (seen & warp->strands[i].lanes) return false;
        seen |= warp->strands[i].lanes;
    }
    return seen == warp->live;
}

void emu_warp_run(emu_warp *warp) {
    emu_block *block = warp->block;
    uint32_t bit = UINT32_C(1) << warp->index;
    warp->is_resting = false;
    while (!warp->worker->stopped && !warp->is_resting) {
        GH_ASSERT(has_each_lane_once(warp));
        const emu_strand *strand = next_strand(warp);
        if (strand)
            run_strand(warp, strand->frame, strand->at);
        else if (!settle(warp))
            break;
    }
    if (!warp->is_resting && !end_yields(warp)) block->runnable_warps &= ~bit;
    if (warp->live) return;
    block->live_warps &= ~bit;
    if (block->live_warps) emu_barriers_note_exit(block);
}

void emu_warp_start(emu_warp *warp, emu_lanes lanes) {
    warp->live = lanes;
    warp->released = warp->turns_given = 0;
    warp->strand_count = warp->pauses = warp->repeated_polls = 0;
    warp->budget = EMU_BUDGET;
    memset(warp->polls, 0, sizeof warp->polls);
    emu_enter(warp, warp->worker->launch->program->routines.items[0], NULL, lanes);
}

uint64_t emu_warp_hash(const emu_warp *warp) {
    // While strands are waiting for their turn, time passing is a change.
    uint64_t hash = warp->strand_count > 1 && warp->is_resting ? warp->pauses % EMU_PAUSES_BEFORE_YIELD : 0;
    for (const emu_strand *strand = warp->strands; strand < warp->strands + warp->strand_count; strand++) {
        uint64_t part = gh_scramble((uintptr_t)strand->at + strand->wait) + strand->lanes;
        for (const emu_frame *frame = strand->frame; frame; frame = frame->caller) {
            part = gh_scramble(part + (uintptr_t)frame->call) + emu_frame_hash(frame);
        }
        hash += gh_scramble(part);
    }
    return hash;
}
