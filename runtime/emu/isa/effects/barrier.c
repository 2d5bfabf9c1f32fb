// The block's sixteen barriers. A warp arrives once all its live lanes are there, and then counts as 32 threads.
#include "runtime/emu/isa/effects/barrier.h"
#include "runtime/emu/checks/init.h"
#include "runtime/emu/checks/order.h"
#include "runtime/emu/checks/sync.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/isa/effects/cluster_barrier.h"
#include "runtime/emu/machine/stop.h"

// The operands are any result, the number, the count (0 for all), and any predicate.
typedef enum operation { SYNC = 1, ARRIVE, POPULATION, ALL, ANY } operation;

typedef struct barrier_modifiers {
    operation operation;
    bool is_aligned;
} barrier_modifiers;

static barrier_modifiers modifiers_of(const emu_instruction *instruction) {
    return *EMU_OWN_MODIFIERS(const barrier_modifiers, instruction);
}

static bool reach_barrier(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_operand *sources = instruction->operands + instruction->result_count;
    unsigned lane = emu_first_lane(lanes);
    uint64_t number = emu_value(warp->frame, sources[0], lane), threads = emu_value(warp->frame, sources[1], lane);
    for (int i = 0; warp->frame->undefined_slots && i < 2; i++)
        emu_require_defined(warp, instruction, sources[i], lanes, "chooses a barrier");
    if (number >= EMU_BARRIERS || threads % EMU_LANES) {
        return emu_stop_at(
            warp, instruction, lane,
            gh_fail(GH_TRAP,
                    "barriers are numbered 0 to 15 and count whole warps, but this is number %u, for %u threads",
                    (unsigned)number, (unsigned)threads));
    }
    emu_barrier *barrier = &warp->block->barriers[number];
    warp->block->used_barriers |= UINT32_C(1) << number;
    bool is_checked = warp->checks & GH_CHECK_SYNC;
    if (is_checked && threads && !emu_sync_check_count(warp, instruction, lanes, barrier, (uint32_t)threads))
        return false;
    barrier->threads = (uint32_t)threads;
    bool must_agree = modifiers_of(instruction).is_aligned && !number && !threads && is_checked;
    bool has_agreed = !warp->frame->call && barrier->aligned_path == (uintptr_t)instruction;
    if (must_agree && !has_agreed && !emu_sync_check_barrier(warp, instruction, lanes, barrier)) return false;
    return emu_wait_at(warp, instruction, lanes, EMU_AT_BARRIER, (unsigned)number);
}

typedef struct ballot {
    uint32_t threads, true_threads;
    bool is_undefined;
    emu_origin origin;
} ballot;

static bool reduces(const emu_strand *strand) {
    return strand->wait == EMU_HELD && modifiers_of(strand->at).operation >= POPULATION;
}

static void count_votes(const emu_strand *strand, ballot *votes) {
    emu_operand predicate = strand->at->operands[3];
    emu_lanes undefined = emu_undefined_lanes(strand->frame, predicate, strand->lanes);
    votes->threads += (uint32_t)__builtin_popcount(strand->lanes);
    votes->true_threads +=
        (uint32_t)__builtin_popcount(strand->lanes & emu_true_lanes(emu_lanes_of(strand->frame, predicate)));
    if (!undefined) return;
    votes->is_undefined = true;
    votes->origin = emu_origin_of(strand->frame, predicate, emu_first_lane(undefined));
}

static void hand_out(const emu_strand *strand, const ballot *votes) {
    operation op = modifiers_of(strand->at).operation;
    emu_operand result = strand->at->operands[0];
    uint32_t value = op == POPULATION ? votes->true_threads
                     : op == ALL      ? votes->true_threads == votes->threads
                                      : votes->true_threads > 0;
    EMU_EACH_OF (lane, strand->lanes) emu_set_lane(emu_lanes_of(strand->frame, result), result, lane, value);
    emu_define(strand->frame, result, strand->lanes);
    if (votes->is_undefined) emu_undefine_lanes(strand->frame, result, strand->lanes, votes->origin);
}

static void reduce(emu_block *block, uint32_t warps) {
    ballot votes = {0};
    for (int is_counted = 0; is_counted < 2; is_counted++) {
        EMU_EACH_OF (index, warps) {
            const emu_warp *warp = &block->warps[index];
            for (const emu_strand *strand = warp->strands; strand < warp->strands + warp->strand_count; strand++) {
                if (reduces(strand) && !is_counted) count_votes(strand, &votes);
                if (reduces(strand) && is_counted) hand_out(strand, &votes);
            }
        }
    }
}

static emu_lanes held_lanes(const emu_warp *warp) {
    emu_lanes lanes = 0;
    for (uint32_t i = 0; i < warp->strand_count; i++)
        lanes |= warp->strands[i].wait == EMU_HELD ? warp->strands[i].lanes : 0;
    return lanes;
}

static void give_order(emu_block *block, emu_barrier *barrier) {
    // A counted barrier does not stand for warps that have exited.
    uint32_t everyone = barrier->threads ? emu_lane_range(0, block->worker->launch->warp_count) : block->live_warps;
    if (barrier->held_warps == everyone && !barrier->has_arrive_only) {
        emu_order_block_barrier(block);
        return;
    }
    EMU_EACH_OF (index, barrier->held_warps) emu_order_arrive(&block->warps[index], EMU_ALL_LANES, &barrier->arrived);
    EMU_EACH_OF (index, barrier->held_warps)
        emu_order_depart(&block->warps[index], held_lanes(&block->warps[index]), &barrier->arrived);
    emu_knowledge_clear(&barrier->arrived);
}

static void complete(emu_block *block, emu_barrier *barrier) {
    bool lacks_none = barrier->threads && barrier->arrivals * EMU_LANES >= barrier->threads;
    if (block->worker->launch->request->is_strict && !lacks_none) emu_sync_note_absent(block, barrier);
    if (barrier->reduces) reduce(block, barrier->held_warps);
    give_order(block, barrier);
    EMU_EACH_OF (index, barrier->held_warps) {
        emu_warp *warp = &block->warps[index];
        for (uint32_t i = 0; i < warp->strand_count; i++) {
            if (warp->strands[i].wait == EMU_HELD) emu_wake(warp, &warp->strands[i]);
        }
    }
    *barrier = (emu_barrier){0};
}

static bool is_complete(const emu_block *block, const emu_barrier *barrier) {
    if (barrier->threads) return barrier->arrivals * EMU_LANES >= barrier->threads;
    return barrier->held_warps == block->live_warps;
}

bool emu_settle_barrier(emu_warp *warp) {
    emu_strand *end = warp->strands + warp->strand_count;
    emu_barrier *barrier = &warp->block->barriers[warp->strands[0].barrier];
    for (const emu_strand *strand = warp->strands + 1; strand < end; strand++) {
        if (strand->barrier != warp->strands[0].barrier) return false;
    }
    bool passes = false;
    for (emu_strand *strand = warp->strands; strand < end; strand++) {
        if (modifiers_of(strand->at).operation == ARRIVE) {
            passes = barrier->has_arrive_only = true;
            emu_wake(warp, strand);
        } else {
            strand->wait = EMU_HELD;
            barrier->held_warps |= UINT32_C(1) << warp->index;
            barrier->reduces |= reduces(strand);
        }
    }
    if (passes) emu_order_arrive(warp, EMU_ALL_LANES, &barrier->arrived);
    barrier->arrivals++;
    if (!is_complete(warp->block, barrier)) return passes;
    complete(warp->block, barrier);
    // Going on at once would make the last to arrive always the first to leave, whatever the seed.
    warp->is_resting = true;
    return true;
}

void emu_barriers_note_exit(emu_block *block) {
    EMU_EACH_OF (number, block->used_barriers) {
        emu_barrier *barrier = &block->barriers[number];
        if (barrier->held_warps && is_complete(block, barrier)) complete(block, barrier);
    }
}

bool emu_barriers_count_exits(emu_block *block) {
    uint32_t exited = block->worker->launch->warp_count - (uint32_t)__builtin_popcount(block->live_warps);
    EMU_EACH_OF (number, block->used_barriers) {
        emu_barrier *barrier = &block->barriers[number];
        if (!barrier->held_warps || !barrier->threads || (barrier->arrivals + exited) * EMU_LANES < barrier->threads)
            continue;
        complete(block, barrier);
        return true;
    }
    return false;
}

static void decode_barrier(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    barrier_modifiers *own = EMU_OWN_MODIFIERS(barrier_modifiers, &decoder->instruction);
    emu_take(decoder, "cta");
    own->is_aligned = emu_take(decoder, "aligned") || !strcmp(decoder->text->spelling->opcode, "bar");
    bool is_reduction = emu_take(decoder, "red");
    unsigned choice = emu_take_choice(decoder, is_reduction ? "popc and or" : "sync arrive");
    if (!choice) emu_refuse(decoder, "only barriers within a block are supported");
    own->operation = (operation)(choice + (is_reduction ? ARRIVE : 0));
    if (is_reduction)
        emu_result(decoder, emu_take_type(decoder, EMU_TYPE(own->operation == POPULATION ? PTX_U32 : PTX_PRED)));
    emu_source(decoder, PTX_U32);
    bool has_count = own->operation == ARRIVE || decoder->text->operand_count > (is_reduction ? 3 : 1);
    if (has_count) {
        emu_source(decoder, PTX_U32);
    } else {
        emu_add_source(decoder, emu_constant(decoder, 0, 32));
    }
    if (is_reduction) emu_source(decoder, PTX_PRED);
    emu_acts(decoder, reach_barrier);
}

static const emu_opcode rows[] = {
    {"bar", decode_barrier, "`.sync`, `.arrive`, `.red`; any number and thread count"},
    {"barrier", decode_barrier, "as `bar`, aligned or not"},
    {"barrier.cluster", emu_decode_cluster_barrier, "`.arrive` and `.wait`"},
    {0},
};

const emu_opcode_group emu_barrier_opcodes = {"Barriers", rows};
