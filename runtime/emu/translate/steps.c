// `run_generally` is the whole meaning of a step. Every other stepper does the same in less time, where it can tell
// that the checks have nothing to do.
#include "runtime/emu/translate/steps.h"
#include "runtime/emu/access/compute.h"
#include "runtime/emu/checks/arithmetic.h"
#include "runtime/emu/checks/choice.h"

// Every so many steps one is run generally, which ends the chain. That bounds the stack in unoptimised builds.
enum { MAX_CHAIN = 512 };

#define STEPPER(name) static const emu_step *name(EMU_STEP_PARAMETERS)
// What has arrays on the stack stays out of a stepper, whose last call could otherwise not be a jump.
#define OUT_OF_LINE static __attribute__((noinline))

void emu_pause_at(emu_warp *warp, const emu_instruction *at) {
    bool is_spinning = warp->repeated_polls >= EMU_POLLS_BEFORE_YIELD;
    bool yields = is_spinning || ++warp->pauses % EMU_PAUSES_BEFORE_YIELD == 0;
    emu_park(warp, (emu_strand){at, warp->frame, warp->running, yields ? EMU_YIELDED : EMU_READY, 0});
    warp->block->paused = true;
    warp->block->spinning |= is_spinning;
    warp->is_resting = !yields;
    warp->budget = EMU_BUDGET;
    warp->repeated_polls = 0;
}

GH_INLINE emu_lanes guarded_lanes(const emu_warp *warp, const emu_instruction *instruction) {
    if (!instruction->guarded) return warp->running;
    emu_lanes lanes = emu_true_lanes(emu_lanes_of(warp->frame, instruction->guard));
    return warp->running & (instruction->guard_negated ? ~lanes : lanes);
}

// Returns where the lanes that are further behind go on.
OUT_OF_LINE const emu_step *branch(emu_turn *turn, const emu_step *step, emu_lanes taken) {
    emu_warp *warp = turn->warp;
    const emu_instruction *instruction = step->instruction;
    int32_t distance = taken ? instruction->taken : instruction->next;
    if (taken && taken != warp->running) {
        const emu_instruction *later = instruction + GH_MAX(instruction->taken, instruction->next);
        emu_lanes first = instruction->taken < instruction->next ? taken : warp->running & ~taken;
        emu_park(warp, (emu_strand){later, warp->frame, warp->running & ~first, EMU_READY, 0});
        distance = GH_MIN(instruction->taken, instruction->next);
        warp->running = first;
        if (!turn->meeting || later < turn->meeting) turn->meeting = later;
    }
    const emu_instruction *target = instruction + distance;
    if (distance <= 0 && --warp->budget <= 0) {
        emu_pause_at(warp, target);
    } else if (turn->meeting && target >= turn->meeting) {
        emu_park(warp, (emu_strand){target, warp->frame, warp->running, EMU_READY, 0});
    } else {
        return step + distance;
    }
    return NULL;
}

STEPPER(run_generally) {
    emu_warp *warp = turn->warp;
    const emu_frame *frame = warp->frame;
    const emu_instruction *instruction = step->instruction;
    emu_lanes lanes = guarded_lanes(warp, instruction);
    if (instruction->kind <= EMU_COMPUTE) {
        emu_compute_guarded(warp, instruction, lanes);
        return step + 1;
    }
    if (frame->traced_slots) emu_trace_uses(warp, instruction, lanes);
    if (instruction->guarded && emu_suspect_lanes(frame, instruction->guard)) emu_choice_begin(warp, instruction);
    if (instruction->kind == EMU_BRANCH) {
        if (frame->choosing) emu_choice_follow(warp, instruction, lanes);
        return branch(turn, step, lanes);
    }
    if (lanes && !instruction->act(warp, instruction, lanes)) return NULL;
    if (frame->choosing && instruction->guarded) emu_choice_end_action(warp, instruction);
    return step + 1;
}

// Branches.

STEPPER(fall_through) { EMU_GO_ON(1); }

STEPPER(jump) { return branch(turn, step, turn->warp->running); }

STEPPER(branch_partly) { return branch(turn, step, guarded_lanes(turn->warp, step->instruction)); }

// With all of the frame's lanes running, there is nobody to meet.
STEPPER(branch_wholly) {
    emu_warp *warp = turn->warp;
    const emu_instruction *instruction = step->instruction;
    emu_lanes taken = guarded_lanes(warp, instruction);
    if (!taken && instruction->next == 1) EMU_GO_ON(1);
    if (taken != warp->running || warp->budget <= 1) return branch(turn, step, taken);
    warp->budget -= instruction->taken <= 0;
    return step + instruction->taken;
}

// Actions.

STEPPER(act_under_guard) {
    emu_lanes lanes = guarded_lanes(turn->warp, step->instruction);
    if (lanes) return emu_act_in_step(step, turn, mode, lanes);
    EMU_GO_ON(1);
}

// An action sees to its own undefined operands.
STEPPER(act_warily) {
    const emu_frame *frame = turn->warp->frame;
    if (frame->traced_slots) return run_generally(step, registers, constants, turn, mode);
    if (!step->instruction->act(turn->warp, step->instruction, turn->warp->running)) return NULL;
    if (!frame->undefined_slots) return step + 1;
    EMU_GO_ON(1);
}

// Value instructions.

OUT_OF_LINE void call_in_place(const emu_frame *frame, const emu_instruction *instruction, emu_lanes lanes) {
    void *values[EMU_MAX_OPERANDS];
    for (uint32_t i = 0; i < instruction->operand_count; i++) values[i] = emu_lanes_of(frame, instruction->operands[i]);
    instruction->compute(&instruction->modifiers, values, lanes);
}

OUT_OF_LINE void call_and_merge(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_operand *operands = instruction->operands;
    void *values[EMU_MAX_OPERANDS];
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        values[i] = i < instruction->result_count ? warp->worker->scratch[i] : emu_lanes_of(warp->frame, operands[i]);
    instruction->compute(&instruction->modifiers, values, lanes);
    for (uint32_t i = 0; i < instruction->result_count; i++)
        emu_write_lanes(warp->frame, operands[i], values[i], lanes);
}

STEPPER(compute_in_place) {
    call_in_place(turn->warp->frame, step->instruction, turn->warp->running);
    EMU_GO_ON(1);
}

STEPPER(compute_and_merge) {
    emu_lanes lanes = guarded_lanes(turn->warp, step->instruction);
    if (lanes) call_and_merge(turn->warp, step->instruction, lanes);
    EMU_GO_ON(1);
}

// For an instruction that could be computed in place but for its guard.
STEPPER(compute_under_guard) {
    emu_warp *warp = turn->warp;
    const emu_instruction *instruction = step->instruction;
    emu_lanes lanes = guarded_lanes(warp, instruction);
    if (emu_fills_frame(warp->frame, lanes))
        return (instruction->stepper ? instruction->stepper : compute_in_place)(step, registers, constants, turn, mode);
    if (lanes) call_and_merge(warp, instruction, lanes);
    EMU_GO_ON(1);
}

OUT_OF_LINE bool divides_by_zero(const emu_warp *warp, const emu_instruction *instruction) {
    return emu_zero_divisors(warp->frame, instruction, warp->running);
}

STEPPER(divide) {
    bool is_in_place = mode == EMU_WHOLE || step->instruction->operands[0].is_transient;
    emu_stepper *stepper = divides_by_zero(turn->warp, step->instruction) ? run_generally
                           : is_in_place                                  ? compute_in_place
                                                                          : compute_and_merge;
    return stepper(step, registers, constants, turn, mode);
}

GH_INLINE emu_lanes suspect_lanes(const emu_frame *frame, uint32_t place) {
    return place & EMU_IN_CONSTANTS ? 0 : frame->undefined[place / EMU_SLOT_BYTES];
}

// For a quick instruction. Most of those touch nothing that the checks are following.
STEPPER(compute_warily) {
    const emu_warp *warp = turn->warp;
    const emu_frame *frame = warp->frame;
    const uint32_t *places = step->places;
    if (frame->undefined[places[0] / EMU_SLOT_BYTES] | suspect_lanes(frame, places[1]) |
        suspect_lanes(frame, places[2]) | suspect_lanes(frame, places[3]))
        return run_generally(step, registers, constants, turn, mode);
    bool may_trace = frame->traced_slots || (turn->watches_wraps && step->instruction->makes_offset);
    if (may_trace && !emu_needs_no_trace(warp, step->instruction))
        return run_generally(step, registers, constants, turn, mode);
    return step->by_mode[emu_fills_frame(frame, warp->running) ? EMU_WHOLE : EMU_PARTIAL](step, registers, constants,
                                                                                          turn, mode);
}

// Choosing steppers.

// A handler with one result may write over a source, and one with more may not.
static bool can_compute_in_place(const emu_instruction *instruction) {
    const emu_operand *operands = instruction->operands;
    for (uint32_t i = 0; instruction->result_count > 1 && i < instruction->result_count; i++) {
        for (uint32_t k = i + 1; k < instruction->operand_count; k++)
            if (operands[k].bank == EMU_REGISTERS && operands[k].offset == operands[i].offset) return false;
    }
    return true;
}

static bool has_transient_results(const emu_instruction *instruction) {
    for (uint32_t i = 0; i < instruction->result_count; i++)
        if (!instruction->operands[i].is_transient) return false;
    return true;
}

static void choose_for_value(const emu_instruction *instruction, emu_stepper **by_mode) {
    if (instruction->role == EMU_DIVISION) {
        if (!instruction->guarded) by_mode[EMU_WHOLE] = by_mode[EMU_PARTIAL] = divide;
        return;
    }
    by_mode[EMU_WHOLE] = by_mode[EMU_PARTIAL] = compute_and_merge;
    if (!can_compute_in_place(instruction)) return;
    if (instruction->guarded) {
        by_mode[EMU_WHOLE] = compute_under_guard;
        return;
    }
    by_mode[EMU_WHOLE] = instruction->stepper ? instruction->stepper : compute_in_place;
    if (has_transient_results(instruction)) by_mode[EMU_PARTIAL] = by_mode[EMU_WHOLE];
    if (instruction->kind == EMU_QUICK) by_mode[EMU_WARY] = compute_warily;
}

static void choose_steppers(const emu_instruction *instruction, emu_stepper **by_mode) {
    if (instruction->kind == EMU_ACT) {
        emu_stepper *unguarded = instruction->stepper ? instruction->stepper : emu_action_step;
        by_mode[EMU_WHOLE] = by_mode[EMU_PARTIAL] = instruction->guarded ? act_under_guard : unguarded;
        if (!instruction->guarded) by_mode[EMU_WARY] = act_warily;
    } else if (instruction->kind != EMU_BRANCH) {
        choose_for_value(instruction, by_mode);
    } else {
        by_mode[EMU_WHOLE] = !instruction->guarded && instruction->taken == 1 ? fall_through : branch_wholly;
        by_mode[EMU_PARTIAL] = instruction->guarded ? branch_partly : jump;
    }
}

static uint32_t place_of(const emu_instruction *instruction, uint32_t number) {
    if (number >= instruction->operand_count) return EMU_IN_CONSTANTS;
    emu_operand operand = instruction->operands[number];
    return operand.offset + (operand.bank == EMU_CONSTANTS ? EMU_IN_CONSTANTS : 0);
}

void emu_make_steps(emu_routine *routine) {
    routine->steps = gh_alloc(routine->code.count, sizeof *routine->steps);
    for (size_t i = 0; i < routine->code.count; i++) {
        emu_step *step = &routine->steps[i];
        step->instruction = &routine->code.items[i];
        for (uint32_t k = 0; k < EMU_STEP_OPERANDS; k++) step->places[k] = place_of(step->instruction, k);
        for (size_t mode = 0; mode < EMU_MODES; mode++) step->by_mode[mode] = run_generally;
        bool is_general =
            routine->image->is_literal || (emu_is_watched(routine->program) && step->instruction->kind == EMU_COMPUTE);
        if (i % MAX_CHAIN && !is_general) choose_steppers(step->instruction, step->by_mode);
    }
}
