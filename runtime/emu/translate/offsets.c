#include "runtime/emu/translate/offsets.h"
#include "runtime/ptx/demangle.h"

enum { MAX_PASSES = 16 };

// Returns whether that is news.
static bool mark(bool *is_offset, emu_operand operand) {
    if (operand.bank != EMU_REGISTERS || is_offset[operand.offset]) return false;
    return is_offset[operand.offset] = true;
}

static bool mark_sources(bool *is_offset, emu_instruction *instruction, bool assumes_all) {
    const emu_operand *operands = instruction->operands;
    for (uint32_t i = 0; instruction->role && instruction->role != EMU_DIVISION && i < instruction->result_count; i++)
        instruction->makes_offset |= assumes_all || is_offset[operands[i].offset];
    bool marks_all = instruction->makes_offset || emu_passes_values(instruction), learnt = false;
    for (uint32_t i = instruction->result_count; i < instruction->operand_count; i++) {
        if (marks_all || (operands[i].is_address && emu_is_wide(operands[i]))) learnt |= mark(is_offset, operands[i]);
    }
    return learnt;
}

// Hashes and random numbers wrap all the time, and following them would be slow.
void emu_find_offsets(emu_routine *routine, uint32_t register_count) {
    bool *is_offset = gh_alloc(register_count, sizeof *is_offset), learnt = true;
    for (int pass = 0; learnt && pass <= MAX_PASSES; pass++) {
        learnt = false;
        for (size_t i = routine->code.count; i--;)
            learnt |= mark_sources(is_offset, &routine->code.items[i], pass == MAX_PASSES);
    }
    free(is_offset);
}

static void mark_argument(emu_program *program, const ptx_variable *parameter) {
    GH_EACH (value, &program->launch_values) {
        if (value->source == EMU_ARGUMENT && value->place == parameter->offset && value->operand.bits == 32)
            value->is_unsigned = true;
    }
}

// PTX calls an `int` .u32 too, so only a C++ name tells. Its parameters are read from the last one back.
void emu_find_unsigned_arguments(emu_program *program, const ptx_function *kernel) {
    static const char wanted[] = "unsigned int";
    char *name = gh_demangle(kernel->name);
    size_t left = kernel->parameter_count, end = strlen(name) - 1;
    for (size_t at = end, depth = 0; left && at-- > 0 && name[end] != '(';) {
        if (!depth && (name[at] == ',' || name[at] == '(')) {
            const char *type = name + at + 1 + (name[at] == ',');
            left--;
            if (name + end - type == sizeof wanted - 1 && !strncmp(type, wanted, sizeof wanted - 1))
                mark_argument(program, kernel->parameters[left]);
            end = at;
        } else {
            depth += (size_t)((name[at] == ')' || name[at] == '>') - (name[at] == '(' || name[at] == '<'));
        }
    }
    free(name);
}
