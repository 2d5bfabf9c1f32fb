// Stores to a routine's own local memory, which its caller cannot see. A debug build keeps small objects there.
#include "runtime/emu/translate/private.h"

typedef struct pointer {
    uint32_t writes;
    bool is_local;
} pointer;

static bool is_local(const pointer *registers, emu_operand operand) {
    return operand.bank == EMU_REGISTERS && registers[operand.offset].is_local;
}

static bool gives_local(const pointer *registers, const emu_instruction *instruction) {
    if (instruction->effect == EMU_LOCAL_ADDRESS) return true;
    const emu_operand *sources = instruction->operands + 1;
    bool keeps_place = (instruction->role == EMU_COPY && instruction->operand_count == 2) ||
                       (instruction->role == EMU_SUM && sources[1].bank == EMU_CONSTANTS);
    return keeps_place && is_local(registers, sources[0]);
}

void emu_find_private_stores(emu_routine *routine, uint32_t register_count) {
    if (!routine->local_bytes || routine->function->is_kernel) return;
    pointer *registers = gh_alloc(register_count, sizeof *registers);
    GH_EACH (instruction, &routine->code) {
        for (uint32_t i = 0; i < instruction->result_count; i++) registers[instruction->operands[i].offset].writes++;
    }
    GH_EACH (instruction, &routine->code) {
        if (instruction->result_count == 1) {
            pointer *result = &registers[instruction->operands[0].offset];
            result->is_local = result->writes == 1 && gives_local(registers, instruction);
        } else if (instruction->kind == EMU_ACT && !instruction->result_count && emu_gives_no_order(instruction)) {
            instruction->is_private = is_local(registers, instruction->operands[0]);
        }
    }
    free(registers);
}
