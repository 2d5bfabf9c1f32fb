#include "runtime/emu/decode/probes.h"
#include "runtime/emu/checks/registers_in_flight.h"

enum { MOVES_FOLLOWED = 16 };

// How many of its first operands it keeps in flight.
static unsigned operands_in_flight(const ptx_instruction *text) {
    const char *spelling = text->spelling->text;
    if (!strncmp(spelling, "tcgen05.ld.", strlen("tcgen05.ld."))) return GH_MIN(text->operand_count, 1);
    if (strncmp(spelling, "wgmma.mma_async.", strlen("wgmma.mma_async.")) || text->operand_count < 2) return 0;
    return text->operands[1].kind == PTX_OPERAND_VECTOR ? 2 : 1;
}

// Returns whether any of the operand's registers was not watched before.
static bool watch(emu_decoder *decoder, const ptx_operand *text) {
    bool is_new = false;
    for (uint32_t i = 0; text->kind == PTX_OPERAND_VECTOR && i < text->count; i++)
        is_new |= watch(decoder, &text->items[i]);
    if (text->kind != PTX_OPERAND_REGISTER) return is_new;
    uint16_t **numbers = &decoder->routine->watch_numbers, *count = &decoder->builder->program->watched_registers;
    if (!*numbers) *numbers = gh_alloc(decoder->function->register_count, sizeof **numbers);
    if (*count == UINT16_MAX) emu_refuse(decoder, "its asynchronous instructions have over %d registers", UINT16_MAX);
    if ((*numbers)[text->reg] || *count == UINT16_MAX) return false;
    (*numbers)[text->reg] = ++*count;
    return true;
}

static bool is_watched(const emu_routine *routine, const ptx_operand *text) {
    for (uint32_t i = 0; text->kind == PTX_OPERAND_VECTOR && i < text->count; i++)
        if (is_watched(routine, &text->items[i])) return true;
    return text->kind == PTX_OPERAND_REGISTER && routine->watch_numbers[text->reg];
}

// A debug build keeps variables in memory. It stores each result at once, and the assembler makes that store wait.
void emu_find_watched_registers(emu_decoder *decoder) {
    const ptx_instruction *first = decoder->function->instructions;
    size_t count = decoder->function->instruction_count;
    bool is_debug = decoder->routine->image->module->is_debug;
    for (size_t i = 0; i < count; i++) {
        if (is_debug && !strcmp(first[i].spelling->opcode, "wgmma")) continue;
        for (unsigned k = operands_in_flight(&first[i]); k--;) watch(decoder, &first[i].operands[k]);
    }
    bool has_grown = decoder->routine->watch_numbers;
    for (int pass = 0; has_grown && pass < MOVES_FOLLOWED; pass++) {
        has_grown = false;
        for (const ptx_instruction *text = first; text < first + count; text++) {
            if (strcmp(text->spelling->opcode, "mov") || text->operand_count != 2) continue;
            if (is_watched(decoder->routine, &text->operands[1])) has_grown |= watch(decoder, &text->operands[0]);
        }
    }
}

static unsigned number_of(const emu_decoder *decoder, emu_operand operand) {
    bool is_named = operand.bank == EMU_REGISTERS && operand.offset < decoder->function->register_count;
    return is_named ? decoder->routine->watch_numbers[operand.offset] : 0;
}

static emu_probe_kind kind_of(const emu_decoder *decoder, const emu_instruction *instruction,
                              const emu_operand *operands) {
    const char *opcode = decoder->text->spelling->opcode;
    if (!strcmp(opcode, "ldmatrix") || (instruction->effect == EMU_LOAD && instruction->memory.space == PTX_SHARED))
        return EMU_PROBES_LOAD;
    bool is_move = !strcmp(opcode, "mov") && instruction->result_count && number_of(decoder, operands[0]);
    return is_move ? EMU_PROBES_MOVE : EMU_PROBES_COMPUTATION;
}

static void emit_probe(emu_decoder *decoder, const emu_instruction *watched, emu_probe *probe) {
    emu_instruction instruction = {.kind = EMU_ACT,
                                   .act = emu_run_probe,
                                   .text = decoder->text,
                                   .site = decoder->site,
                                   .guarded = watched->guarded,
                                   .guard_negated = watched->guard_negated,
                                   .guard = watched->guard};
    *EMU_OWN_MODIFIERS(emu_probe, &instruction) = *probe;
    GH_PUSH(&decoder->routine->code, instruction);
    *probe = (emu_probe){.kind = probe->kind};
}

void emu_emit_probes(emu_decoder *decoder, const emu_instruction *instruction, const emu_operand *operands) {
    if (!decoder->text || !instruction->operand_count || operands_in_flight(decoder->text)) return;
    emu_probe probe = {.kind = (uint8_t)kind_of(decoder, instruction, operands)};
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        unsigned number = number_of(decoder, operands[i]);
        if (!number) continue;
        if (probe.count == GH_COUNT(probe.registers)) emit_probe(decoder, instruction, &probe);
        probe.registers[probe.count++] = (uint16_t)number;
        probe.result_count += i < instruction->result_count;
    }
    if (probe.count) emit_probe(decoder, instruction, &probe);
}
