#include "runtime/emu/access/compute.h"
#include "runtime/emu/checks/arithmetic.h"

typedef struct flow_state {
    emu_lanes lanes;               // those with an undefined source
    emu_origin origins[EMU_LANES]; // of their first such source
} flow_state;

static void find_undefined(const emu_frame *frame, const emu_instruction *instruction, emu_lanes lanes,
                           flow_state *out) {
    out->lanes = 0;
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
        emu_operand source = instruction->operands[i];
        emu_lanes undefined = emu_undefined_lanes(frame, source, lanes & ~out->lanes);
        EMU_EACH_OF (lane, undefined) out->origins[lane] = emu_origin_of(frame, source, lane);
        out->lanes |= undefined;
    }
}

// A lane that got its undefined bits from another lane can name the cause, but not the offset.
static emu_origin origin_for(const flow_state *state, const emu_instruction *instruction, unsigned lane) {
    emu_origin origin = state->origins[state->lanes >> lane & 1 ? lane : emu_first_lane(state->lanes)];
    if (instruction->across_warp) origin.has_offset = false;
    return origin;
}

static void run_flow(emu_frame *frame, const emu_instruction *instruction, void *const *values, emu_lanes lanes,
                     const flow_state *state) {
    _Alignas(64) uint64_t storage[EMU_MAX_OPERANDS][EMU_LANES];
    void *undefined[EMU_MAX_OPERANDS];
    const emu_operand *operands = instruction->operands;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        undefined[i] = memset(storage[i], 0, emu_operand_bytes(operands[i]));
        if (i < instruction->result_count) continue;
        EMU_EACH_OF (lane, lanes & emu_suspect_lanes(frame, operands[i])) {
            emu_set_lane(storage[i], operands[i], lane, emu_undefined_bits(frame, operands[i], lane));
        }
    }
    if (instruction->flow) {
        instruction->flow(&instruction->modifiers, values, undefined, lanes);
    } else {
        instruction->compute(&instruction->modifiers, undefined, lanes);
    }
    for (uint32_t i = 0; i < instruction->result_count; i++) {
        emu_define(frame, operands[i], lanes);
        EMU_EACH_OF (lane, instruction->across_warp ? lanes : state->lanes) {
            emu_undefine(frame, operands[i], lane, emu_get_lane(storage[i], operands[i], lane),
                         origin_for(state, instruction, lane));
        }
    }
}

static void pass_on_definedness(emu_frame *frame, const emu_instruction *instruction, void *const *values,
                                emu_lanes lanes) {
    flow_state state;
    find_undefined(frame, instruction, lanes, &state);
    if (state.lanes && (instruction->flow || instruction->moves_bits)) {
        run_flow(frame, instruction, values, lanes, &state);
        return;
    }
    for (uint32_t i = 0; i < instruction->result_count; i++) {
        emu_define(frame, instruction->operands[i], lanes);
        emu_undefine_each(frame, instruction->operands[i], state.lanes, state.origins);
    }
}

void emu_compute(emu_warp *warp, emu_frame *frame, const emu_instruction *instruction, emu_lanes lanes) {
    emu_watcher *watcher = warp->worker->launch->machine->memory.watcher;
    if (watcher && watcher->compute) {
        watcher->compute(watcher, warp, frame, instruction, lanes);
        return;
    }
    void *values[EMU_MAX_OPERANDS];
    uint32_t results = instruction->result_count;
    GH_ASSERT(instruction->operand_count <= EMU_MAX_OPERANDS && !(lanes & ~frame->lanes));
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        values[i] = i < results ? warp->worker->scratch[i] : emu_lanes_of(frame, instruction->operands[i]);
    }
    if (frame->traced_slots || instruction->role == EMU_DIVISION ||
        (instruction->makes_offset && emu_watches_wraps(warp)))
        emu_trace_computation(warp, frame, instruction, values, lanes);
    if (frame->undefined_slots) pass_on_definedness(frame, instruction, values, lanes);
    instruction->compute(&instruction->modifiers, values, lanes);
    for (uint32_t i = 0; i < results; i++) emu_write_lanes(frame, instruction->operands[i], values[i], lanes);
}

// An undefined guard makes the instruction a selection between two values, which is not yet a use.
void emu_compute_guarded(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_frame *frame = warp->frame;
    emu_origin origins[EMU_LANES];
    emu_lanes unsure = instruction->guarded ? emu_undefined_lanes(frame, instruction->guard, warp->running) : 0;
    EMU_EACH_OF (lane, unsure) origins[lane] = emu_origin_of(frame, instruction->guard, lane);
    if (lanes) emu_compute(warp, frame, instruction, lanes);
    for (uint32_t i = 0; unsure && i < instruction->result_count; i++)
        emu_undefine_each(frame, instruction->operands[i], unsure, origins);
    if (instruction->guarded && frame->traced_slots) emu_trace_guard(warp, instruction);
}
