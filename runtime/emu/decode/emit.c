#include "runtime/emu/decode/emit.h"
#include "runtime/emu/decode/operands.h"
#include "runtime/emu/decode/probes.h"
#include "runtime/ptx/identity.h"

enum { MAX_PARAMETER_BYTES = 1 << 15 };

static bool is_quick(const emu_instruction *instruction) {
    return !instruction->guarded && instruction->result_count == 1 && instruction->operand_count <= EMU_STEP_OPERANDS &&
           instruction->role != EMU_DIVISION;
}

void emu_emit(emu_decoder *decoder, emu_instruction instruction, const emu_operand *operands) {
    emu_routine *routine = decoder->routine;
    if (routine->watch_numbers) emu_emit_probes(decoder, &instruction, operands);
    if (instruction.kind != EMU_BRANCH) {
        instruction.kind = instruction.act ? EMU_ACT : is_quick(&instruction) ? EMU_QUICK : EMU_COMPUTE;
    }
    instruction.text = decoder->text;
    instruction.site = decoder->site;
    instruction.first_operand = (uint32_t)routine->operands.count;
    for (uint32_t i = 0; i < instruction.operand_count; i++) GH_PUSH(&routine->operands, operands[i]);
    GH_PUSH(&routine->code, instruction);
}

void emu_emit_guarded(emu_decoder *decoder, emu_instruction instruction, const emu_operand *operands) {
    instruction.guarded = decoder->instruction.guarded;
    instruction.guard_negated = decoder->instruction.guard_negated;
    instruction.guard = decoder->instruction.guard;
    emu_emit(decoder, instruction, operands);
}

static uint32_t *lookup(const gh_map *map, const ptx_variable *variable) {
    return gh_map_get(map, &variable->index, sizeof variable->index);
}

static void remember(gh_map *map, const ptx_variable *variable, uint32_t number) {
    gh_map_set(map, &variable->index, sizeof variable->index, gh_copy_bytes(&number, sizeof number));
}

const uint32_t *emu_local_number(const emu_decoder *decoder, const ptx_variable *variable) {
    return lookup(&decoder->local_numbers, variable);
}

static uint32_t word_count(emu_decoder *decoder, const ptx_variable *variable) {
    if (variable->size <= MAX_PARAMETER_BYTES) return (uint32_t)(variable->size + 3) / 4;
    emu_refuse(decoder, "%s is larger than %d bytes", variable->name, MAX_PARAMETER_BYTES);
    return 0;
}

emu_operand emu_parameter_word(emu_decoder *decoder, const ptx_variable *variable, uint64_t offset) {
    if (!lookup(&decoder->word_registers, variable)) {
        remember(&decoder->word_registers, variable, decoder->register_count);
        decoder->register_count += word_count(decoder, variable);
    }
    return (emu_operand){.offset = *lookup(&decoder->word_registers, variable) + (uint32_t)(offset / 4),
                         .bank = EMU_REGISTERS,
                         .bits = 32};
}

void emu_list_parameter(emu_decoder *decoder, const ptx_variable *variable, emu_operands *out) {
    if (variable->space == PTX_REG) {
        for (uint32_t i = 0; i < variable->vector; i++) {
            ptx_operand text = {.kind = PTX_OPERAND_REGISTER, .reg = variable->reg + i};
            emu_operand operand = emu_read(decoder, &text, variable->type);
            GH_PUSH(out, operand);
        }
        return;
    }
    for (uint32_t i = 0; i < word_count(decoder, variable); i++) {
        emu_operand word = emu_parameter_word(decoder, variable, 4 * i);
        GH_PUSH(out, word);
    }
}

void emu_add_local(emu_decoder *decoder, const ptx_variable *variable) {
    emu_routine *routine = decoder->routine;
    if (emu_local_number(decoder, variable)) return;
    if (variable->size > EMU_MAX_STACK_BYTES - routine->local_bytes) {
        emu_refuse(decoder, "it needs more than %d bytes of local memory", EMU_MAX_STACK_BYTES);
        return;
    }
    remember(&decoder->local_numbers, variable, (uint32_t)routine->locals.count);
    emu_variable local = {ptx_variable_identity(variable), routine->local_bytes, (uint32_t)variable->size, 0, 0};
    GH_PUSH(&routine->locals, local);
    routine->local_bytes += (uint32_t)gh_round_up(variable->size, EMU_MAX_ACCESS_BYTES);
}
