// Branches, calls, and the ways in which a thread ends.
#include <inttypes.h>

#include "runtime/emu/checks/init.h"
#include "runtime/emu/decode/emit.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/parts.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/decode/stepping.h"
#include "runtime/emu/isa/effects/control.h"
#include "runtime/emu/isa/effects/library.h"
#include "runtime/emu/isa/effects/load_store.h"
#include "runtime/emu/machine/extension.h"
#include "runtime/emu/machine/stop.h"

bool emu_do_nothing(GH_UNUSED emu_warp *warp, GH_UNUSED const emu_instruction *instruction, GH_UNUSED emu_lanes lanes) {
    return true;
}

static int32_t position_of(emu_decoder *decoder, const ptx_operand *target) {
    if (target->kind == PTX_OPERAND_LABEL && target->label->kind == PTX_CODE_LABEL)
        return (int32_t)target->label->position;
    emu_refuse(decoder, "its target is not a label in the code");
    return 0;
}

static void decode_bra(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_take(decoder, "uni");
    decoder->instruction.kind = EMU_BRANCH;
    decoder->instruction.taken = position_of(decoder, emu_take_operand(decoder));
}

typedef struct trap_modifiers {
    bool is_missing_target; // of an indexed branch
} trap_modifiers;

static bool trap(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    const char *cause = EMU_OWN_MODIFIERS(const trap_modifiers, instruction)->is_missing_target
                            ? "an indexed branch has no such target"
                            : "the kernel executed a trap";
    return emu_stop_at(warp, instruction, emu_first_lane(lanes), gh_fail(GH_TRAP, "%s", cause));
}

static void decode_trap(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    decoder->instruction.is_final = true;
    emu_acts(decoder, trap);
}

// Whether the index is `detail[0]`, and the guard is not `detail[1]`.
static void is_case(const emu_modifiers *modifiers, void *const *operand, GH_UNUSED emu_lanes active) {
    uint32_t *d = operand[0], wanted = modifiers->detail[0], negated = modifiers->detail[1];
    const uint32_t *index = operand[1], *guard = operand[2];
    EMU_EACH_LANE (i) d[i] = (index[i] == wanted) & (guard[i] ^ negated);
}

// It becomes a chain of ordinary branches, ended by a trap.
static void decode_brx(emu_decoder *decoder, emu_modifiers *modifiers) {
    const emu_instruction *self = &decoder->instruction;
    emu_take(decoder, "uni");
    emu_operand index = emu_read(decoder, emu_take_operand(decoder), PTX_U32);
    emu_operand guard = self->guarded ? self->guard : emu_constant(decoder, 1, 1);
    const ptx_operand *list = emu_take_operand(decoder);
    if (list->kind != PTX_OPERAND_LABEL || list->label->kind != PTX_BRANCH_TARGETS)
        emu_refuse(decoder, "it has no list of targets");
    for (uint32_t i = 0; !emu_refused(decoder) && i < list->label->target_count; i++) {
        emu_operand chosen = emu_temporary(decoder, 1);
        emu_instruction test = {
            .compute = is_case, .modifiers.detail = {i, self->guard_negated}, .result_count = 1, .operand_count = 3};
        emu_instruction jump = {.kind = EMU_BRANCH, .guarded = true, .guard = chosen};
        jump.taken = position_of(decoder, &list->label->targets[i]);
        emu_emit(decoder, test, (emu_operand[]){chosen, index, guard});
        emu_emit(decoder, jump, NULL);
    }
    EMU_OWN_MODIFIERS(trap_modifiers, &decoder->instruction)->is_missing_target = true;
    decode_trap(decoder, modifiers);
}

static bool end_threads(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    if (warp->block->is_compact)
        warp->block->exit = emu_witness_in(warp, warp->frame, instruction, emu_first_lane(lanes));
    if (warp->block->attachments.count) emu_extensions_end_threads(warp, instruction, lanes);
    for (emu_frame *frame = warp->frame; frame; frame = frame->caller)
        emu_frame_leave(&warp->worker->frames, frame, lanes);
    warp->live &= ~lanes;
    emu_park_rest(warp, instruction, lanes);
    return false;
}

static void decode_exit(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    decoder->instruction.is_final = true;
    emu_acts(decoder, end_threads);
}

// An argument or a result. Most need no more than their bits.
GH_INLINE void pass(emu_frame *to_frame, emu_operand to, const emu_frame *from_frame, emu_operand from,
                    emu_lanes lanes) {
    uint32_t followed =
        to_frame->undefined_slots | to_frame->traced_slots | from_frame->undefined_slots | from_frame->traced_slots;
    if (followed || emu_is_wide(to) || !emu_fills_frame(to_frame, lanes))
        emu_copy_lanes(to_frame, to, from_frame, from, lanes);
    else
        emu_copy_slot(to_frame->routine->level, emu_lanes_of(to_frame, to), emu_lanes_of(from_frame, from));
}

GH_INLINE void pass_results(const emu_frame *frame, const emu_instruction *instruction, emu_lanes lanes) {
    const emu_instruction *call = frame->call;
    for (uint32_t i = 0; i < call->result_count; i++)
        pass(frame->caller, call->operands[i], frame, instruction->operands[i], lanes);
}

static bool return_to_caller(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    emu_frame *frame = warp->frame;
    pass_results(frame, instruction, lanes);
    emu_park(warp, (emu_strand){frame->call + 1, frame->caller, lanes, EMU_READY, 0});
    emu_frame_leave(&warp->worker->frames, frame, lanes);
    emu_park_rest(warp, instruction, lanes);
    return false;
}

// Whether lanes that were parked now would be taken up again at once. Then a call or a return need not park them.
static bool runs_alone(const emu_warp *warp) { return !warp->strand_count && warp->budget > -EMU_BUDGET; }

static void go_on_in(emu_warp *warp, emu_frame *frame) {
    warp->frame = frame;
    warp->worker->strand_runs++;
}

static const emu_step *return_step(EMU_STEP_PARAMETERS) {
    emu_warp *warp = turn->warp;
    emu_frame *frame = warp->frame;
    if (!runs_alone(warp)) return emu_action_step(step, registers, constants, turn, mode);
    pass_results(frame, step->instruction, warp->running);
    emu_frame_leave(&warp->worker->frames, frame, warp->running);
    go_on_in(warp, frame->caller);
    return emu_step_at(frame->caller, frame->call + 1);
}

void emu_decode_return(emu_decoder *decoder) {
    const ptx_function *function = decoder->function;
    for (size_t i = 0; i < function->result_count; i++)
        emu_list_parameter(decoder, function->results[i], &decoder->operands);
    decoder->routine->results.count = 0;
    GH_EACH (result, &decoder->operands) GH_PUSH(&decoder->routine->results, *result);
    decoder->instruction.is_final = true;
    if (!function->is_kernel) decoder->instruction.effect = EMU_RETURN;
    if (!function->is_kernel) decoder->instruction.stepper = return_step;
    emu_acts(decoder, function->is_kernel ? end_threads : return_to_caller);
}

static void decode_ret(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_take(decoder, "uni");
    emu_decode_return(decoder);
}

enum { MAX_CALL_DEPTH = 4096 };

GH_INLINE void link_frame(emu_warp *warp, emu_frame *frame, const emu_instruction *call) {
    emu_frame *caller = frame->caller = call ? warp->frame : NULL;
    const emu_launch *launch = warp->worker->launch;
    frame->banks[EMU_CONSTANTS] = launch->constants + warp->block->rank * launch->constant_bytes;
    frame->call = call;
    frame->depth = caller ? caller->depth + 1 : 0;
    frame->first_local = caller ? caller->first_local + (uint32_t)caller->routine->locals.count : 0;
    frame->stack_bytes = (caller ? caller->stack_bytes : 0) + frame->routine->local_bytes;
    frame->user_site = caller ? caller->user_site : NULL;
    if (call && !launch->program->sites.items[call->site].is_library) frame->user_site = &call->site;
}

static bool fits_stack(const emu_frame *frame) {
    return frame->depth <= MAX_CALL_DEPTH && frame->stack_bytes <= EMU_MAX_STACK_BYTES;
}

static gh_report *refuse_frame(const emu_frame *frame) {
    if (!frame) return gh_fail(GH_OUT_OF_MEMORY, "this host has no room for the threads' registers and stacks");
    return gh_fail(GH_ILLEGAL_ADDRESS, "stack overflow: calls are %u deep, with %u bytes of local memory", frame->depth,
                   frame->stack_bytes);
}

static void undefine_unset(emu_warp *warp, emu_frame *frame, emu_lanes lanes) {
    GH_EACH (unset, &frame->routine->unset) {
        const emu_instruction *reader = &frame->routine->code.items[unset->reader];
        emu_origin origin = emu_origin_here(warp, frame, reader, "a variable that is read before it is set");
        emu_undefine_lanes(frame, unset->operand, lanes, origin);
    }
}

GH_INLINE emu_frame *open_frame(emu_warp *warp, const emu_routine *routine, const emu_instruction *call,
                                emu_lanes lanes) {
    emu_frame *frame = emu_frame_take(&warp->worker->frames, routine, lanes);
    if (frame) link_frame(warp, frame, call);
    if (!frame || !fits_stack(frame)) {
        gh_report *refusal = refuse_frame(frame);
        if (call) {
            emu_stop_at(warp, call, emu_first_lane(lanes), refusal);
        } else {
            emu_stop(warp->block, refusal);
        }
        return NULL;
    }
    if (routine->unset.count && warp->checks & GH_CHECK_INIT) undefine_unset(warp, frame, lanes);
    warp->budget--;
    return frame;
}

emu_frame *emu_enter(emu_warp *warp, const emu_routine *routine, const emu_instruction *call, emu_lanes lanes) {
    emu_frame *frame = open_frame(warp, routine, call, lanes);
    if (frame) emu_park(warp, (emu_strand){routine->code.items + 1, frame, lanes, EMU_READY, 0});
    return frame;
}

GH_INLINE bool are_as_wide(const emu_operand *a, const emu_operand *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (emu_is_wide(a[i]) != emu_is_wide(b[i])) return false;
    }
    return true;
}

// A call's operands are its results, its arguments and, without a callee, the pointer.
GH_INLINE bool fits(const emu_instruction *call, const emu_routine *callee) {
    const emu_instruction *entry = callee->code.items;
    return call->operand_count - call->result_count - !call->callee == entry->result_count &&
           call->result_count <= callee->results.count &&
           are_as_wide(call->operands, callee->results.items, call->result_count) &&
           are_as_wide(call->operands + call->result_count, entry->operands, entry->result_count);
}

GH_INLINE void pass_arguments(emu_frame *frame, emu_lanes lanes) {
    const emu_instruction *call = frame->call, *entry = frame->routine->code.items;
    for (uint32_t i = 0; i < entry->result_count; i++)
        pass(frame, entry->operands[i], frame->caller, call->operands[call->result_count + i], lanes);
}

static bool enter(emu_warp *warp, const emu_instruction *call, const emu_routine *callee, emu_lanes lanes) {
    if (callee->refusal) return emu_stop(warp->block, gh_report_copy(callee->refusal));
    if (!fits(call, callee)) {
        return emu_stop_at(
            warp, call, emu_first_lane(lanes),
            gh_fail(GH_ILLEGAL_ADDRESS, "a call does not match the parameters of %s", callee->function->name));
    }
    emu_frame *frame = emu_enter(warp, callee, call, lanes);
    if (frame) pass_arguments(frame, lanes);
    return frame;
}

static bool call_directly(emu_warp *warp, const emu_instruction *call, emu_lanes lanes) {
    if (enter(warp, call, call->callee, lanes)) emu_park_rest(warp, call, lanes);
    return false;
}

static const emu_step *call_step(EMU_STEP_PARAMETERS) {
    emu_warp *warp = turn->warp;
    const emu_instruction *call = step->instruction;
    if (!runs_alone(warp) || call->callee->refusal || !fits(call, call->callee))
        return emu_action_step(step, registers, constants, turn, mode);
    emu_frame *frame = open_frame(warp, call->callee, call, warp->running);
    if (!frame) return NULL;
    pass_arguments(frame, warp->running);
    go_on_in(warp, frame);
    return call->callee->steps + 1;
}

static const emu_routine *routine_at(const emu_program *program, uint64_t address) {
    uint64_t offset = address - emu_window_middle(EMU_CODE_WINDOW), index = offset / EMU_FUNCTION_SPACING;
    const emu_routine *routine =
        offset % EMU_FUNCTION_SPACING || index > UINT32_MAX ? NULL : emu_routine_of(program, (uint32_t)index);
    return routine && !routine->function->is_kernel ? routine : NULL;
}

static bool call_through_pointer(emu_warp *warp, const emu_instruction *call, emu_lanes lanes) {
    emu_operand pointer = call->operands[call->operand_count - 1];
    const uint64_t *targets = emu_lanes_of(warp->frame, pointer);
    emu_require_defined(warp, call, pointer, lanes, "is called as a function");
    for (emu_lanes left = lanes, same; left; left &= ~same) {
        unsigned first = emu_first_lane(left);
        same = 0;
        EMU_EACH_OF (lane, left) same |= targets[lane] == targets[first] ? emu_lane_bit(lane) : 0;
        const emu_routine *callee = routine_at(warp->worker->launch->program, targets[first]);
        if (!callee) {
            return emu_stop_at(warp, call, first,
                               gh_fail(GH_ILLEGAL_ADDRESS,
                                       "a call to 0x%" PRIx64 ", which is no function of this module", targets[first]));
        }
        if (!enter(warp, call, callee, same)) return false;
    }
    emu_park_rest(warp, call, lanes);
    return false;
}

// A register or a literal may stand for a parameter of either space.
static void add_value(emu_decoder *decoder, const ptx_operand *text, const ptx_variable *formal, bool is_result) {
    if (formal->space == PTX_REG) {
        for (uint32_t i = 0; i < formal->vector; i++) {
            const ptx_operand *element = emu_element(decoder, text, i, formal->vector);
            emu_add_source(decoder, (is_result ? emu_write : emu_read)(decoder, element, formal->type));
        }
    } else if (formal->is_array || formal->size > sizeof(uint64_t) || (is_result && formal->size > sizeof(uint32_t))) {
        emu_refuse(decoder, "%s must be passed in a .param variable", formal->name);
    } else if (is_result || formal->size <= sizeof(uint32_t)) {
        emu_add_source(decoder, (is_result ? emu_write : emu_read)(decoder, text, formal->type));
    } else {
        emu_operand words[] = {emu_temporary(decoder, 32), emu_temporary(decoder, 32),
                               emu_read(decoder, text, formal->type)};
        emu_emit(decoder, emu_halving(decoder), words);
        emu_add_source(decoder, words[0]);
        emu_add_source(decoder, words[1]);
    }
}

static void add_list(emu_decoder *decoder, const ptx_operand *list, const ptx_function *shape, bool is_result) {
    const ptx_variable *const *formals = is_result ? shape->results : shape->parameters;
    for (uint32_t i = 0; list && i < list->count; i++) {
        const ptx_operand *text = &list->items[i];
        if (i == (is_result ? shape->result_count : shape->parameter_count)) {
            emu_refuse(decoder, "it does not match the function's parameters");
            return;
        }
        bool is_variable = text->kind == PTX_OPERAND_VARIABLE && text->variable->space == PTX_PARAM;
        if (is_variable) {
            emu_list_parameter(decoder, text->variable, &decoder->operands);
        } else {
            add_value(decoder, text, formals[i], is_result);
        }
    }
}

static const ptx_operand *take_list(emu_decoder *decoder) {
    const ptx_operand *next = emu_next_operand(decoder);
    return next && next->kind == PTX_OPERAND_LIST ? emu_take_operand(decoder) : NULL;
}

// A function that has the parameters which a call through a pointer passes.
static const ptx_function *take_shape(emu_decoder *decoder) {
    const ptx_operand *text = emu_take_operand(decoder);
    if (text->kind == PTX_OPERAND_VARIABLE && text->variable->relocation_count)
        return text->variable->relocations[0].function;
    if (text->kind != PTX_OPERAND_LABEL) return NULL;
    if (text->label->kind == PTX_CALL_PROTOTYPE) return text->label->prototype;
    const ptx_operand *first = text->label->target_count ? text->label->targets : NULL;
    return first && first->kind == PTX_OPERAND_FUNCTION ? first->function : NULL;
}

static void choose_callee(emu_decoder *decoder, const ptx_function *callee) {
    emu_instruction *call = &decoder->instruction;
    if (callee->is_defined && !callee->is_kernel) {
        call->callee = emu_need_routine(decoder->builder, callee);
        GH_PUSH(&decoder->routine->callees, call->callee);
        call->effect = EMU_CALL;
        call->stepper = call_step;
        emu_acts(decoder, call_directly);
        return;
    }
    emu_acts(decoder, emu_library_function(decoder, callee->name, call->result_count,
                                           decoder->operands.count - call->result_count));
    if (!call->act) emu_refuse(decoder, "it calls %s, which the module does not define", callee->name);
}

static void decode_call(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_take(decoder, "uni");
    const ptx_operand *results = take_list(decoder), *target = emu_take_operand(decoder),
                      *arguments = take_list(decoder);
    bool is_direct = target->kind == PTX_OPERAND_FUNCTION;
    const ptx_function *shape = is_direct ? target->function : take_shape(decoder);
    if (!shape) {
        emu_refuse(decoder, "it has no prototype");
        return;
    }
    add_list(decoder, results, shape, true);
    decoder->instruction.result_count = (uint32_t)decoder->operands.count;
    add_list(decoder, arguments, shape, false);
    if (is_direct) {
        choose_callee(decoder, shape);
    } else {
        emu_add_source(decoder, emu_read(decoder, target, PTX_U64));
        emu_need_indirect_targets(decoder->builder);
        decoder->instruction.effect = EMU_CALL;
        emu_acts(decoder, call_through_pointer);
    }
}

static bool pass_time(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes) {
    warp->block->time += emu_value(warp->frame, instruction->operands[0], emu_first_lane(lanes));
    return true;
}

static void decode_nanosleep(emu_decoder *decoder, GH_UNUSED emu_modifiers *modifiers) {
    emu_source(decoder, emu_take_type(decoder, EMU_TYPE(PTX_U32)));
    emu_acts(decoder, pass_time);
}

static const emu_opcode rows[] = {
    {"bra", decode_bra, "all"},
    {"brx.idx", decode_brx, "all"},
    {"call", decode_call, "by name or through a pointer; recursion; `vprintf` and `__assertfail`"},
    {"ret", decode_ret, "all"},
    {"exit", decode_exit, "all"},
    {"trap", decode_trap, "all"},
    {"brkpt", decode_trap, "as `trap`"},
    {"nanosleep", decode_nanosleep, "advances `%clock` and `%globaltimer` at once"},
    {"pmevent", emu_decode_hint, "no effect"},
    {0},
};

const emu_opcode_group emu_control_opcodes = {"Control flow", rows};
