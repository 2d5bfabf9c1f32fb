// A backward analysis of the kernel's PTX that ignores the order of instructions. Each register has the bits that are 0
// in every thread that needs it: all at first, and fewer with each use. Whatever is not understood is needed
// everywhere.
#include "runtime/emu/checks/duplicates.h"

enum { ALL_BITS = 0x3FF, LANE_BITS = EMU_LANES - 1, MAX_DEPTH = 8 };

typedef struct register_facts {
    uint32_t mentions; // as a first operand; only with one is `definition` its value everywhere
    const ptx_instruction *definition;
    uint16_t spare;
} register_facts;

typedef struct analysis {
    register_facts *registers;
    bool has_changed;
} analysis;

static bool is(const ptx_instruction *instruction, const char *opcode) {
    return !strcmp(instruction->spelling->opcode, opcode);
}

static bool only_computes(const ptx_instruction *instruction) {
    static const char *const opcodes[] = {"abs", "add", "and", "bfe",  "bfi",  "copysign", "cos",   "cvt",  "div",
                                          "ex2", "fma", "lg2", "lop3", "mad",  "max",      "min",   "mov",  "mul",
                                          "neg", "not", "or",  "prmt", "rcp",  "rem",      "rsqrt", "selp", "setp",
                                          "shf", "shl", "shr", "sin",  "sqrt", "sub",      "tanh",  "xor"};
    for (size_t i = 0; i < GH_COUNT(opcodes); i++) {
        if (is(instruction, opcodes[i])) return !ptx_has_modifier(instruction->spelling, "cc");
    }
    return false;
}

static const ptx_instruction *definition_of(const analysis *self, const ptx_operand *operand) {
    if (operand->kind != PTX_OPERAND_REGISTER || operand->negated) return NULL;
    const register_facts *facts = &self->registers[operand->reg];
    return facts->mentions == 1 && !facts->definition->guard ? facts->definition : NULL;
}

static bool is_literal(const ptx_instruction *instruction, uint32_t index) {
    return index < instruction->operand_count && instruction->operands[index].kind == PTX_OPERAND_INTEGER;
}

// The bits of %tid.x that are 0 if the bits `tested` of the operand are.
static unsigned zero_with(const analysis *self, const ptx_operand *operand, uint32_t tested, unsigned depth) {
    if (operand->kind == PTX_OPERAND_SPECIAL) return strcmp(operand->special, "%tid.x") ? 0 : tested & ALL_BITS;
    const ptx_instruction *source = depth < MAX_DEPTH ? definition_of(self, operand) : NULL;
    if (!source) return 0;
    const ptx_operand *operands = source->operands;
    if (is(source, "mov")) return zero_with(self, &operands[1], tested, depth + 1);
    if (is(source, "or"))
        return zero_with(self, &operands[1], tested, depth + 1) | zero_with(self, &operands[2], tested, depth + 1);
    if (!is_literal(source, 2)) return 0;
    if (is(source, "and")) return zero_with(self, &operands[1], tested & (uint32_t)operands[2].bits, depth + 1);
    if (is(source, "shr") && operands[2].bits < 32)
        return zero_with(self, &operands[1], tested << operands[2].bits, depth + 1);
    return 0;
}

// The bits of %tid.x that are 0 where the predicate holds.
static unsigned zero_if(const analysis *self, const ptx_operand *predicate, unsigned depth) {
    const ptx_instruction *source = predicate && depth < MAX_DEPTH ? definition_of(self, predicate) : NULL;
    if (!source) return 0;
    const ptx_operand *operands = source->operands;
    if (is(source, "and")) return zero_if(self, &operands[1], depth + 1) | zero_if(self, &operands[2], depth + 1);
    if (!is(source, "setp") || source->operand_count != 3 || !is_literal(source, 2)) return 0;
    uint32_t bound = (uint32_t)operands[2].bits;
    if (ptx_has_modifier(source->spelling, "eq") && !bound) return zero_with(self, &operands[1], UINT32_MAX, 0);
    bool is_below = ptx_has_modifier(source->spelling, "lt") && ptx_has_modifier(source->spelling, "u32");
    return is_below && !(bound & (bound - 1)) ? zero_with(self, &operands[1], -bound, 0) : 0;
}

static bool has_items(const ptx_operand *operand) { return operand->kind >= PTX_OPERAND_ADDRESS; }

static unsigned spare_of(const analysis *self, const ptx_operand *operand) {
    unsigned spare = operand->kind == PTX_OPERAND_REGISTER ? self->registers[operand->reg].spare : ALL_BITS;
    for (uint32_t i = 0; has_items(operand) && i < operand->count; i++) spare &= spare_of(self, &operand->items[i]);
    return spare;
}

static void need(analysis *self, const ptx_operand *operand, unsigned spare) {
    for (uint32_t i = 0; has_items(operand) && i < operand->count; i++) need(self, &operand->items[i], spare);
    if (operand->kind != PTX_OPERAND_REGISTER || !(self->registers[operand->reg].spare & ~spare)) return;
    self->registers[operand->reg].spare &= (uint16_t)spare;
    self->has_changed = true;
}

static void follow(analysis *self, const ptx_instruction *instruction) {
    bool has_result = only_computes(instruction) || is(instruction, "shfl") || is(instruction, "ld");
    unsigned spare = 0;
    if (is(instruction, "shfl")) {
        bool is_butterfly = ptx_has_modifier(instruction->spelling, "bfly") && is_literal(instruction, 2);
        spare = spare_of(self, instruction->operands) &
                ~(is_butterfly ? (unsigned)instruction->operands[2].bits : LANE_BITS);
    } else if (only_computes(instruction)) {
        spare = spare_of(self, instruction->operands);
    } else if (is(instruction, "st") || is(instruction, "red") || is(instruction, "atom")) {
        spare = zero_if(self, instruction->guard, 0);
    }
    for (uint32_t i = has_result; i < instruction->operand_count; i++) need(self, &instruction->operands[i], spare);
    if (instruction->guard) need(self, instruction->guard, spare);
}

static void note_definition(analysis *self, const ptx_instruction *instruction, const ptx_operand *operand,
                            bool is_whole) {
    if (operand->kind == PTX_OPERAND_REGISTER) {
        self->registers[operand->reg].mentions += is_whole ? 1 : 2;
        self->registers[operand->reg].definition = instruction;
    }
    for (uint32_t i = 0; operand->kind > PTX_OPERAND_ADDRESS && i < operand->count; i++)
        note_definition(self, instruction, &operand->items[i], false);
}

static void analyse(analysis *self, const ptx_function *function) {
    for (size_t i = 0; i < function->register_count; i++) self->registers[i].spare = ALL_BITS;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        if (instruction->operand_count) note_definition(self, instruction, instruction->operands, true);
    }
    do {
        self->has_changed = false;
        for (size_t i = function->instruction_count; i--;) follow(self, &function->instructions[i]);
    } while (self->has_changed);
}

uint16_t *emu_find_spare_bits(const emu_program *program) {
    const emu_routine *kernel = program->routines.items[0];
    const uint32_t *block = kernel->function->required_threads;
    uint16_t *spare = gh_alloc(program->sites.count, sizeof *spare);
    if (block[1] != 1 || block[2] != 1 || program->routines.count > 1) return spare;
    analysis self = {gh_alloc(kernel->function->register_count, sizeof(register_facts)), false};
    analyse(&self, kernel->function);
    for (size_t i = 0; i < program->sites.count; i++) spare[i] = ALL_BITS;
    GH_EACH (instruction, &kernel->code) {
        const ptx_instruction *text = instruction->text;
        if (!text || !instruction->act || is(text, "shfl") || instruction->effect == EMU_SPECIAL_READ) continue;
        bool is_load = instruction->effect == EMU_LOAD && is(text, "ld");
        if (is_load && instruction->memory.space != PTX_GLOBAL && instruction->memory.space != PTX_GENERIC) continue;
        // Anything else that may read global memory, such as a cp.async, leaves its site nothing.
        bool may_read = is_load || !(is(text, "st") || is(text, "bar") || is(text, "barrier"));
        if (may_read) spare[instruction->site] &= (uint16_t)(is_load ? spare_of(&self, text->operands) : 0);
    }
    free(self.registers);
    return spare;
}
