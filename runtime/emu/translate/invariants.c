// A register that is only ever given one value, the same in every thread of a launch, becomes a constant. Most kernels
// start by loading a handful of those, in every warp.
#include "runtime/emu/translate/invariants.h"

typedef struct usage {
    uint32_t writes;
    bool is_constant;
    uint32_t offset; // among the constants
} usage;

static void replace(const usage *registers, emu_operand *operand) {
    if (operand->bank != EMU_REGISTERS || !registers[operand->offset].is_constant) return;
    *operand = (emu_operand){.offset = registers[operand->offset].offset, .bank = EMU_CONSTANTS, .bits = operand->bits};
}

void emu_fold_invariants(emu_routine *routine, uint32_t register_count) {
    usage *registers = gh_alloc(register_count, sizeof *registers);
    GH_EACH (instruction, &routine->code) {
        const emu_operand *results = routine->operands.items + instruction->first_operand;
        for (uint32_t i = 0; i < instruction->result_count; i++) registers[results[i].offset].writes++;
    }
    GH_EACH (instruction, &routine->code) {
        if (!instruction->is_invariant || instruction->guarded) continue;
        emu_operand *operands = routine->operands.items + instruction->first_operand;
        replace(registers, &operands[1]);
        if (operands[1].bank != EMU_CONSTANTS || registers[operands[0].offset].writes > 1) continue;
        registers[operands[0].offset] = (usage){1, true, operands[1].offset};
        instruction->kind = EMU_FOLDED;
    }
    GH_EACH (operand, &routine->operands) replace(registers, operand);
    free(registers);
}
