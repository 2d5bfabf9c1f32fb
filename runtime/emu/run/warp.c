#include "runtime/emu/run/warp.h"
#include "runtime/base/rng.h"
#include "runtime/emu/access/compute.h"
#include "runtime/emu/checks/arithmetic.h"
#include "runtime/emu/checks/choice.h"
#include "runtime/emu/isa/effects/barrier.h"
#include "runtime/emu/isa/effects/collective.h"
#include "runtime/emu/isa/effects/control.h"

enum {
    BUDGET = 1024,
    PAUSES_BEFORE_YIELD = 256, // lanes that have left a loop wait this long for those still in it
};

// Parks lanes that have used up the warp's budget.
static void pause_at(emu_warp *warp, const emu_instruction *at) {
    bool is_spinning = warp->repeated_polls >= EMU_POLLS_BEFORE_YIELD;
    bool yields = is_spinning || ++warp->pauses % PAUSES_BEFORE_YIELD == 0;
    emu_park(warp, (emu_strand){at, warp->frame, warp->running, yields ? EMU_YIELDED : EMU_READY, 0});
    warp->block->paused = true;
    warp->block->spinning |= is_spinning;
    warp->is_resting = !yields;
    warp->budget = BUDGET;
    warp->repeated_polls = 0;
}

static emu_lanes guarded_lanes(const emu_warp *warp, const emu_instruction *instruction) {
    if (!instruction->guarded) return warp->running;
    emu_lanes lanes = emu_true_lanes(emu_lanes_of(warp->frame, instruction->guard));
    return warp->running & (instruction->guard_negated ? ~lanes : lanes);
}

static bool is_clean(const emu_frame *frame, const emu_operand *operands) {
    return !frame->undefined_slots || !(emu_suspect_lanes(frame, operands[0]) | emu_suspect_lanes(frame, operands[1]) |
                                        emu_suspect_lanes(frame, operands[2]) | emu_suspect_lanes(frame, operands[3]));
}

GH_INLINE void compute_quickly(emu_warp *warp, const emu_frame *frame, const emu_instruction *instruction,
                               emu_lanes lanes, bool is_divergent) {
    const emu_operand *operands = instruction->operands;
    bool is_partial = is_divergent && !operands[0].is_transient;
    void *values[EMU_QUICK_OPERANDS] = {is_partial ? warp->worker->scratch[0] : emu_lanes_of(frame, operands[0]),
                                        emu_lanes_of(frame, operands[1]), emu_lanes_of(frame, operands[2]),
                                        emu_lanes_of(frame, operands[3])};
    instruction->compute(&instruction->modifiers, values, lanes);
    if (is_partial) emu_write_lanes(frame, operands[0], values[0], lanes);
}

// Runs the value instructions that need nothing special, and returns the first that does. A frame that holds no
// undefined or doubtful value need not be `wary`, since none of these instructions makes one.
GH_INLINE const emu_instruction *run_quick(emu_warp *warp, const emu_instruction *instruction, bool is_wary) {
    const emu_frame *frame = warp->frame;
    emu_lanes lanes = warp->running;
    bool is_divergent = !emu_fills_frame(frame, lanes), traces = is_wary && frame->traced_slots;
    bool watches_wraps = is_wary && emu_watches_wraps(warp);
    for (; instruction->kind == EMU_QUICK; instruction++) {
        if (is_wary && !is_clean(frame, instruction->operands)) break;
        if ((traces || (watches_wraps && instruction->makes_offset)) && !emu_needs_no_trace(warp, instruction)) break;
        compute_quickly(warp, frame, instruction, lanes, is_divergent);
    }
    return instruction;
}

static const emu_instruction *earlier(const emu_instruction *a, const emu_instruction *b) { return a && a < b ? a : b; }

// Returns where the lanes that are further behind go on, or NULL if all are parked. `*meeting` is the first instruction
// at which other lanes are ready in this frame, if there is one.
static inline const emu_instruction *branch(emu_warp *warp, const emu_instruction *instruction, emu_lanes taken,
                                            const emu_instruction **meeting) {
    const emu_instruction *target = instruction + (taken ? instruction->taken : instruction->next);
    if (taken && taken != warp->running) {
        bool taken_first = instruction->taken < instruction->next;
        const emu_instruction *later = instruction + (taken_first ? instruction->next : instruction->taken);
        emu_lanes first = taken_first ? taken : warp->running & ~taken;
        emu_park(warp, (emu_strand){later, warp->frame, warp->running & ~first, EMU_READY, 0});
        target = instruction + (taken_first ? instruction->taken : instruction->next);
        warp->running = first;
        *meeting = earlier(*meeting, later);
    }
    if (target <= instruction && --warp->budget <= 0) {
        pause_at(warp, target);
    } else if (*meeting && target >= *meeting) {
        emu_park(warp, (emu_strand){target, warp->frame, warp->running, EMU_READY, 0});
    } else {
        return target;
    }
    return NULL;
}

// These two run up to and including the first instruction that is not quick, and return as `branch` does.
static const emu_instruction *run_warily(emu_warp *warp, const emu_instruction *instruction,
                                         const emu_instruction **meeting) {
    const emu_frame *frame = warp->frame;
    instruction = run_quick(warp, instruction, true);
    emu_lanes lanes = guarded_lanes(warp, instruction);
    if (instruction->kind <= EMU_COMPUTE) {
        emu_compute_guarded(warp, instruction, lanes);
        return instruction + 1;
    }
    if (frame->traced_slots) emu_trace_uses(warp, instruction, lanes);
    if (instruction->guarded && emu_suspect_lanes(frame, instruction->guard)) emu_choice_begin(warp, instruction);
    if (instruction->kind == EMU_BRANCH) {
        if (frame->choosing) emu_choice_follow(warp, instruction, lanes);
        return branch(warp, instruction, lanes, meeting);
    }
    if (lanes && !instruction->act(warp, instruction, lanes)) return NULL;
    if (frame->choosing && instruction->guarded) emu_choice_end_action(warp, instruction);
    return instruction + 1;
}

GH_INLINE const emu_instruction *run_plainly(emu_warp *warp, const emu_instruction *instruction,
                                             const emu_instruction **meeting) {
    instruction = run_quick(warp, instruction, false);
    emu_lanes lanes = guarded_lanes(warp, instruction);
    if (instruction->kind == EMU_BRANCH) return branch(warp, instruction, lanes, meeting);
    if (instruction->kind == EMU_ACT)
        return !lanes || instruction->act(warp, instruction, lanes) ? instruction + 1 : NULL;
    if (instruction->role == EMU_DIVISION && !instruction->guarded &&
        !emu_zero_divisors(warp->frame, instruction, lanes))
        compute_quickly(warp, warp->frame, instruction, lanes, !emu_fills_frame(warp->frame, lanes));
    else if (lanes)
        emu_compute(warp, warp->frame, instruction, lanes);
    return instruction + 1;
}

static void interpret(emu_warp *warp, const emu_instruction *instruction, const emu_instruction *meeting) {
    const emu_frame *frame = warp->frame;
    uint32_t watches_wraps = emu_watches_wraps(warp);
    while (instruction) {
        bool is_wary = watches_wraps | frame->undefined_slots | frame->traced_slots | frame->choosing;
        instruction = is_wary ? run_warily(warp, instruction, &meeting) : run_plainly(warp, instruction, &meeting);
    }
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
            meeting = earlier(meeting, strand->at);
            continue;
        }
        lanes |= strand->lanes;
        if (i != --warp->strand_count) *strand = warp->strands[warp->strand_count];
    }
    warp->frame = frame;
    warp->running = lanes;
    warp->worker->strand_runs++;
    // Recursion can go on for long without a loop.
    if (warp->budget < -BUDGET)
        pause_at(warp, at);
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
    warp->budget = BUDGET;
    memset(warp->polls, 0, sizeof warp->polls);
    emu_enter(warp, warp->worker->launch->program->routines.items[0], NULL, lanes);
}

uint64_t emu_warp_hash(const emu_warp *warp) {
    // While strands are waiting for their turn, time passing is a change.
    uint64_t hash = warp->strand_count > 1 && warp->is_resting ? warp->pauses % PAUSES_BEFORE_YIELD : 0;
    for (const emu_strand *strand = warp->strands; strand < warp->strands + warp->strand_count; strand++) {
        uint64_t part = gh_scramble((uintptr_t)strand->at + strand->wait) + strand->lanes;
        for (const emu_frame *frame = strand->frame; frame; frame = frame->caller) {
            part = gh_scramble(part + (uintptr_t)frame->call) + emu_frame_hash(frame);
        }
        hash += gh_scramble(part);
    }
    return hash;
}
