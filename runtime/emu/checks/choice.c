// Branches on undefined values. A compiler may turn `c ? a : b` into a selection or into a branch, and the verdict must
// not depend on which. So a branch whose arms only compute registers is no use of its condition: the lane takes an arm
// as usual, and where the arms join, every register that either could have written becomes undefined.
//
// Blocks are laid out so that only loops branch backwards, and each ends in a branch or an exit. A register that is
// live across the arms keeps its slot throughout them, so it is safe to go by slots.
#include "runtime/emu/checks/choice.h"
#include "runtime/emu/checks/init.h"

enum { MAX_INSTRUCTIONS = 8192, MAX_OPEN_BLOCKS = 64, MAX_CALL_DEPTH = 16 };

// A walk through the blocks that a branch leads to, in order.
typedef struct walk {
    const emu_instruction *open[MAX_OPEN_BLOCKS]; // reached but not yet visited; the earliest is last
    unsigned open_count;
} walk;

static bool reach(walk *w, const emu_instruction *block) {
    unsigned place = 0;
    while (place < w->open_count && w->open[place] > block) place++;
    if (place < w->open_count && w->open[place] == block) return true;
    if (w->open_count == MAX_OPEN_BLOCKS) return false;
    for (unsigned i = w->open_count++; i > place; i--) w->open[i] = w->open[i - 1];
    w->open[place] = block;
    return true;
}

// Returns false for a loop.
static bool reach_targets(walk *w, const emu_instruction *branch) {
    return branch->taken > 0 && branch->next > 0 && reach(w, branch + branch->taken) && reach(w, branch + branch->next);
}

static bool is_harmless_routine(const emu_routine *routine, unsigned depth, int *budget);

// `depth` counts the calls entered since the branch. Their local memory is gone by the time the arms join.
static bool is_harmless(const emu_instruction *instruction, unsigned depth, int *budget) {
    if (instruction->effect == EMU_PROBE) return true;
    if (--*budget < 0) return false;
    if (instruction->kind != EMU_ACT || instruction->effect == EMU_LOCAL_ADDRESS) return true;
    if (emu_direct_callee(instruction)) return is_harmless_routine(instruction->callee, depth + 1, budget);
    return instruction->result_count ? emu_gives_no_order(instruction) : depth && instruction->is_private;
}

static bool is_harmless_routine(const emu_routine *routine, unsigned depth, int *budget) {
    if (routine->refusal || depth > MAX_CALL_DEPTH) return false;
    for (const emu_instruction *at = routine->code.items + 1; at < routine->code.items + routine->code.count; at++) {
        if (at->kind == EMU_BRANCH && (at->taken <= 0 || at->next <= 0)) return false;
        bool is_return = at->is_final && emu_passes_values(at);
        if (!is_return && !is_harmless(at, depth, budget)) return false;
    }
    return true;
}

// The first block that every path from the branch reaches; NULL if one of them has an effect before that.
static const emu_instruction *find_join(const emu_instruction *branch) {
    walk w = {.open_count = 0};
    int budget = MAX_INSTRUCTIONS;
    while (reach_targets(&w, branch)) {
        if (w.open_count == 1) return w.open[0];
        for (branch = w.open[--w.open_count]; branch->kind != EMU_BRANCH; branch++) {
            if (!is_harmless(branch, 0, &budget)) return NULL;
        }
    }
    return NULL;
}

void emu_choice_begin(emu_warp *warp, const emu_instruction *instruction) {
    emu_frame *frame = warp->frame;
    // An outer choice covers all that an inner one can write.
    emu_lanes unsure = emu_undefined_lanes(frame, instruction->guard, warp->running & ~frame->choosing);
    if (!unsure) return;
    const emu_instruction *join = NULL;
    if (instruction->kind == EMU_BRANCH) join = find_join(instruction);
    if (instruction->kind == EMU_ACT && instruction->result_count && emu_gives_no_order(instruction))
        join = instruction;
    if (!join) {
        emu_report_undefined(warp, frame, instruction, instruction->guard, unsure, "decides a branch");
        return;
    }
    if (!frame->choices) frame->choices = gh_alloc(EMU_LANES, sizeof *frame->choices);
    frame->choosing |= unsure;
    EMU_EACH_OF (lane, unsure)
        frame->choices[lane] = (emu_choice){instruction, join, emu_origin_of(frame, instruction->guard, lane)};
}

static void undefine_results(emu_frame *frame, const emu_instruction *instruction, emu_lanes lanes,
                             const emu_origin *origins) {
    for (uint32_t i = 0; i < instruction->result_count; i++) {
        if (!instruction->operands[i].is_transient) emu_undefine_each(frame, instruction->operands[i], lanes, origins);
    }
}

// For lanes whose choices began at one instruction.
static void end_choice(emu_frame *frame, const emu_instruction *at, emu_lanes lanes) {
    emu_origin origins[EMU_LANES];
    EMU_EACH_OF (lane, lanes) origins[lane] = frame->choices[lane].origin;
    frame->choosing &= ~lanes;
    undefine_results(frame, at, lanes, origins);
    walk w = {.open_count = 0};
    while (at->kind == EMU_BRANCH && reach_targets(&w, at) && w.open_count > 1) {
        for (at = w.open[--w.open_count]; at->kind != EMU_BRANCH; at++) undefine_results(frame, at, lanes, origins);
    }
}

static void arrive(emu_frame *frame, const emu_instruction *place, emu_lanes lanes) {
    for (emu_lanes left = lanes & frame->choosing, same; left; left &= ~same) {
        const emu_choice *first = &frame->choices[emu_first_lane(left)];
        same = 0;
        EMU_EACH_OF (lane, left) same |= frame->choices[lane].branch == first->branch ? emu_lane_bit(lane) : 0;
        if (first->join == place) end_choice(frame, first->branch, same);
    }
}

void emu_choice_follow(emu_warp *warp, const emu_instruction *branch, emu_lanes taken) {
    arrive(warp->frame, branch + branch->taken, taken);
    arrive(warp->frame, branch + branch->next, warp->running & ~taken);
}

void emu_choice_end_action(emu_warp *warp, const emu_instruction *instruction) {
    emu_lanes lanes = 0;
    EMU_EACH_OF (lane, warp->running & warp->frame->choosing)
        lanes |= warp->frame->choices[lane].branch == instruction ? emu_lane_bit(lane) : 0;
    if (lanes) end_choice(warp->frame, instruction, lanes);
}
