#include "runtime/emu/translate/routine.h"
#include "runtime/emu/decode/emit.h"
#include "runtime/emu/decode/modifiers.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/primitives.h"
#include "runtime/emu/decode/probes.h"
#include "runtime/emu/isa/effects/control.h"
#include "runtime/emu/isa/effects/load_store.h"
#include "runtime/emu/isa/effects/stack.h"
#include "runtime/emu/translate/graph.h"
#include "runtime/emu/translate/idioms.h"
#include "runtime/emu/translate/invariants.h"
#include "runtime/emu/translate/layout.h"
#include "runtime/emu/translate/offsets.h"
#include "runtime/emu/translate/pointers.h"
#include "runtime/emu/translate/private.h"
#include "runtime/emu/translate/registers.h"
#include "runtime/emu/translate/simplify.h"
#include "runtime/emu/translate/sites.h"
#include "runtime/emu/translate/steps.h"
#include "runtime/emu/translate/table.h"

enum { MAX_SLOTS = 1 << 17, MOVES_FOLLOWED = 4 };

// A function's parameter whose address is taken needs a place in the frame.
static void survey_operand(emu_decoder *decoder, const ptx_operand *text, bool is_value) {
    if (text->kind == PTX_OPERAND_REGISTER) decoder->facts[text->reg].mentions++;
    if (text->kind == PTX_OPERAND_VARIABLE) {
        bool is_argument = text->variable->role == PTX_PARAMETER && !decoder->function->is_kernel;
        if (text->variable->space == PTX_LOCAL || (is_argument && is_value)) emu_add_local(decoder, text->variable);
    }
    if (text->kind == PTX_OPERAND_FUNCTION && decoder->routine->image->module->is_debug) {
        decoder->hides_swap |= strcasestr(text->function->name, "atomicCAS") != NULL;
    }
    if (text->kind < PTX_OPERAND_ADDRESS) return;
    for (uint32_t i = 0; i < text->count; i++) survey_operand(decoder, &text->items[i], false);
}

static bool is_register(const ptx_instruction *text, uint32_t index) {
    return index < text->operand_count && text->operands[index].kind == PTX_OPERAND_REGISTER;
}

// Returns whether it learnt anything.
static bool find_compared(emu_decoder *decoder, const ptx_instruction *text) {
    bool is_swap = !strcmp(text->spelling->opcode, "atom") && ptx_has_modifier(text->spelling, "cas");
    bool is_move = !strcmp(text->spelling->opcode, "mov") && is_register(text, 0) &&
                   decoder->facts[text->operands[0].reg].is_compared;
    uint32_t source = is_swap ? 2 : 1;
    if (!(is_swap || is_move) || !is_register(text, source)) return false;
    emu_register_facts *facts = &decoder->facts[text->operands[source].reg];
    bool known = facts->is_compared;
    facts->is_compared = true;
    return !known;
}

static void survey(emu_decoder *decoder) {
    const ptx_function *function = decoder->function;
    for (size_t i = 0; i < function->result_count; i++) {
        if (function->results[i]->space == PTX_REG) decoder->facts[function->results[i]->reg].mentions++;
    }
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *text = &function->instructions[i];
        for (uint32_t k = 0; k < text->operand_count; k++) survey_operand(decoder, &text->operands[k], true);
    }
    bool learnt = true;
    for (int pass = 0; learnt && pass < MOVES_FOLLOWED; pass++) {
        learnt = false;
        for (size_t i = function->instruction_count; i--;) learnt |= find_compared(decoder, &function->instructions[i]);
    }
}

static void begin_instruction(emu_decoder *decoder, const ptx_instruction *text) {
    decoder->text = text;
    decoder->instruction = (emu_instruction){0};
    decoder->taken_modifiers = decoder->next_operand = 0;
    decoder->operands.count = decoder->widenings.count = 0;
    decoder->is_expanded = false;
    if (!text || !text->guard) return;
    ptx_operand guard = *text->guard;
    guard.negated = false;
    decoder->instruction.guard = emu_read(decoder, &guard, PTX_PRED);
    decoder->instruction.guarded = true;
    decoder->instruction.guard_negated = text->guard->negated;
}

static void end_instruction(emu_decoder *decoder) {
    emu_instruction *instruction = &decoder->instruction;
    instruction->operand_count = (uint32_t)decoder->operands.count;
    if (!decoder->is_expanded) emu_emit(decoder, *instruction, decoder->operands.items);
    GH_EACH (widening, &decoder->widenings) {
        emu_emit_guarded(decoder, emu_extending(decoder, widening->is_signed),
                         (emu_operand[]){widening->to, widening->from});
    }
}

static void refuse_leftovers(emu_decoder *decoder) {
    const ptx_spelling *spelling = decoder->text->spelling;
    const emu_instruction *instruction = &decoder->instruction;
    for (uint32_t i = 0; i < spelling->modifier_count; i++) {
        if (decoder->taken_modifiers >> i & 1) continue;
        emu_withdraw_rejection(decoder);
        emu_refuse(decoder, ".%s is not supported here", spelling->modifiers[i]);
    }
    if (emu_next_operand(decoder) || (instruction->compute && decoder->operands.count > EMU_MAX_OPERANDS)) {
        emu_refuse(decoder, "it has too many operands");
    }
    if (!instruction->compute && !instruction->act && instruction->kind != EMU_BRANCH && !decoder->is_expanded) {
        emu_refuse(decoder, "this form is not supported");
    }
}

typedef struct found_row {
    const emu_opcode *row;
    unsigned modifiers;
} found_row;

static const found_row *row_of(emu_builder *builder, const ptx_spelling *spelling) {
    found_row *found = gh_map_get(&builder->rows, &spelling->index, sizeof spelling->index);
    if (found) return found;
    found = GH_NEW(found_row);
    found->row = emu_find_opcode(spelling, &found->modifiers);
    gh_map_set(&builder->rows, &spelling->index, sizeof spelling->index, found);
    return found;
}

static void decode_instruction(emu_decoder *decoder, const ptx_instruction *text) {
    decoder->site = emu_site_of(decoder->builder, text->location, text->line, &decoder->site);
    begin_instruction(decoder, text);
    const found_row *found = row_of(decoder->builder, text->spelling);
    if (!found->row) {
        emu_refuse(decoder, "this instruction is not supported");
        return;
    }
    decoder->taken_modifiers = (UINT32_C(1) << found->modifiers) - 1;
    found->row->decode(decoder, &decoder->instruction.modifiers);
    refuse_leftovers(decoder);
    end_instruction(decoder);
}

static void decode_entry(emu_decoder *decoder) {
    const ptx_function *function = decoder->function;
    size_t count = function->is_kernel ? 0 : function->parameter_count;
    begin_instruction(decoder, NULL);
    for (size_t i = 0; i < count; i++) emu_list_parameter(decoder, function->parameters[i], &decoder->operands);
    decoder->instruction.result_count = (uint32_t)decoder->operands.count;
    emu_acts(decoder, emu_do_nothing);
    end_instruction(decoder);
    for (size_t i = 0; i < count; i++) {
        if (emu_local_number(decoder, function->parameters[i])) emu_spill_parameter(decoder, function->parameters[i]);
    }
}

// While it is decoded, a branch's `taken` is a position in the text.
static void decode_body(emu_decoder *decoder) {
    const ptx_function *function = decoder->function;
    emu_code *code = &decoder->routine->code;
    int32_t *starts = gh_alloc(function->instruction_count + 1, sizeof *starts);
    for (size_t i = 0; i < function->instruction_count && !emu_refused(decoder); i++) {
        starts[i] = (int32_t)code->count;
        decode_instruction(decoder, &function->instructions[i]);
    }
    starts[function->instruction_count] = (int32_t)code->count;
    begin_instruction(decoder, NULL);
    emu_decode_return(decoder);
    end_instruction(decoder);
    GH_EACH (instruction, code) {
        if (instruction->kind != EMU_BRANCH) continue;
        instruction->taken = starts[instruction->taken] - (int32_t)(instruction - code->items);
        instruction->next = instruction->guarded ? 1 : instruction->taken;
    }
    free(starts);
}

static bool branches_stay_inside(const emu_code *code) {
    GH_EACH (at, code) {
        if (at->kind != EMU_BRANCH) continue;
        size_t position = (size_t)(at - code->items);
        if (position + (size_t)at->taken >= code->count || position + (size_t)at->next >= code->count) return false;
    }
    return emu_ends_block(&code->items[code->count - 1]);
}

static void finish(emu_decoder *decoder) {
    emu_routine *routine = decoder->routine;
    const emu_tool *tool = decoder->builder->program->tool;
    if (tool && tool->keeps_registers)
        routine->registers = gh_alloc(decoder->function->register_count, sizeof *routine->registers);
    if (!routine->registers) emu_fold_invariants(routine, decoder->register_count);
    emu_lay_out(routine);
    GH_ASSERT(branches_stay_inside(&routine->code));
    GH_RESERVE(&routine->operands, 1);
    GH_EACH (instruction, &routine->code) instruction->operands = routine->operands.items + instruction->first_operand;
    emu_find_idioms(decoder);
    emu_find_offsets(routine, decoder->register_count);
    emu_find_private_stores(routine, decoder->register_count);
    emu_trace_pointers(routine, decoder->register_count, &decoder->builder->program->pointers);
    if (tool) tool->instrument(routine);
    if (!routine->registers && !routine->image->is_literal) emu_simplify(routine, decoder->register_count);
    emu_allocate_registers(routine, decoder->register_count);
    if (routine->slots > MAX_SLOTS) emu_refuse(decoder, "it has more than %d registers in use at once", MAX_SLOTS);
    emu_make_steps(routine);
}

static uint32_t first_site(emu_builder *builder, const ptx_function *function) {
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_location *location = function->instructions[i].location;
        if (location && location->line) return emu_site_of(builder, location, function->line, NULL);
    }
    return emu_site_of(builder, NULL, function->line, NULL);
}

void emu_decode_routine(emu_builder *builder, emu_routine *routine) {
    const ptx_function *function = routine->function;
    emu_decoder decoder = {.builder = builder,
                           .routine = routine,
                           .function = function,
                           .facts = gh_alloc(function->register_count, sizeof *decoder.facts),
                           .register_count = (uint32_t)function->register_count + 1,
                           .site = first_site(builder, function)};
    routine->program = builder->program;
    survey(&decoder);
    emu_find_watched_registers(&decoder);
    decode_entry(&decoder);
    emu_prepare_stack(&decoder);
    decode_body(&decoder);
    if (!emu_refused(&decoder)) finish(&decoder);
    gh_map_clear(&decoder.word_registers, free);
    gh_map_clear(&decoder.high_halves, free);
    gh_map_clear(&decoder.local_numbers, free);
    GH_VEC_FREE(&decoder.operands);
    GH_VEC_FREE(&decoder.widenings);
    free(decoder.facts);
}
