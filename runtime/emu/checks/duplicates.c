// A backward analysis of the kernel's PTX that mostly ignores the order of instructions. Each register has the bits
// that are 0 in every thread that needs it: all at first, and fewer with each use. Whatever is not understood is needed
// everywhere.
#include "runtime/emu/checks/duplicates.h"

enum { ALL_BITS = EMU_MAX_THREADS - 1, LANE_BITS = EMU_LANES - 1, MAX_DEPTH = 8, MAX_DEFINITIONS = 4, MAX_ARMS = 4096 };

typedef struct register_facts {
    const ptx_instruction *definitions[MAX_DEFINITIONS]; // of which it is the whole result
    uint32_t definition_count;                           // above MAX_DEFINITIONS if some are not listed
    uint32_t constant_in;                                // the run of code in which it now holds a literal
    uint16_t spare;
} register_facts;

// The code between a branch and the place where its arms join.
typedef struct arms {
    const emu_instruction *first, *end;
} arms;

typedef struct instruction_facts {
    arms arms;          // of a branch; zeros if its join is not known
    uint32_t constants; // a bit for each operand that is a register known to hold a literal
    bool is_target;
} instruction_facts;

typedef struct analysis {
    const ptx_function *function;
    register_facts *registers;
    instruction_facts *instructions; // and one for the function's end
    bool has_changed;
} analysis;

static bool is(const ptx_instruction *instruction, const char *opcode) {
    return !strcmp(instruction->spelling->opcode, opcode);
}

static bool is_among(const ptx_instruction *instruction, const char *const *opcodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (is(instruction, opcodes[i])) return true;
    }
    return false;
}

static bool only_computes(const ptx_instruction *instruction) {
    static const char *const opcodes[] = {
        "abs",   "add",  "and",  "bfe", "bfi",  "bfind", "bmsk", "brev",  "clz",   "cnot",  "copysign", "cos", "cvt",
        "div",   "dp2a", "dp4a", "ex2", "fma",  "lg2",   "lop3", "mad",   "mad24", "max",   "min",      "mov", "mul",
        "mul24", "neg",  "not",  "or",  "popc", "prmt",  "rcp",  "rem",   "rsqrt", "sad",   "selp",     "set", "setp",
        "shf",   "shl",  "shr",  "sin", "slct", "sqrt",  "sub",  "szext", "tanh",  "testp", "xor"};
    return is_among(instruction, opcodes, GH_COUNT(opcodes)) && !ptx_has_modifier(instruction->spelling, "cc");
}

// It computes from the registers of a whole warp.
static bool is_collective(const ptx_instruction *instruction) {
    static const char *const opcodes[] = {"match", "mma", "movmatrix", "redux", "shfl", "vote"};
    return is_among(instruction, opcodes, GH_COUNT(opcodes));
}

static bool writes_memory(const ptx_instruction *instruction) {
    return is(instruction, "st") || is(instruction, "red") || is(instruction, "atom");
}

static bool is_literal(const ptx_instruction *instruction, uint32_t index) {
    return index < instruction->operand_count && instruction->operands[index].kind == PTX_OPERAND_INTEGER;
}

// NULL unless the operand is a register whose value always comes from one of the definitions listed.
static const register_facts *facts_of(const analysis *self, const ptx_operand *operand, unsigned depth) {
    if (!operand || operand->kind != PTX_OPERAND_REGISTER || operand->negated || depth >= MAX_DEPTH) return NULL;
    const register_facts *facts = &self->registers[operand->reg];
    return facts->definition_count && facts->definition_count <= MAX_DEFINITIONS ? facts : NULL;
}

static unsigned zero_with(const analysis *self, const ptx_operand *operand, uint32_t tested, unsigned depth);

static unsigned zero_with_result(const analysis *self, const ptx_instruction *source, uint32_t tested, unsigned depth) {
    const ptx_operand *operands = source->operands;
    if (is(source, "mov")) return zero_with(self, &operands[1], tested, depth);
    if (is(source, "or"))
        return zero_with(self, &operands[1], tested, depth) | zero_with(self, &operands[2], tested, depth);
    if (!is_literal(source, 2)) return 0;
    if (is(source, "and")) return zero_with(self, &operands[1], tested & (uint32_t)operands[2].bits, depth);
    if (is(source, "shr") && operands[2].bits < 32)
        return zero_with(self, &operands[1], tested << operands[2].bits, depth);
    return 0;
}

// The bits of %tid.x that are 0 if the bits `tested` of the operand are. Each definition costs depth, to bound the
// work.
static unsigned zero_with(const analysis *self, const ptx_operand *operand, uint32_t tested, unsigned depth) {
    if (operand->kind == PTX_OPERAND_SPECIAL) return strcmp(operand->special, "%tid.x") ? 0 : tested & ALL_BITS;
    const register_facts *facts = facts_of(self, operand, depth);
    unsigned zero = facts ? ALL_BITS : 0;
    for (uint32_t i = 0; zero && i < facts->definition_count; i++)
        zero &= zero_with_result(self, facts->definitions[i], tested, depth + facts->definition_count);
    return zero;
}

static unsigned zero_if(const analysis *self, const ptx_operand *predicate, unsigned depth);

static unsigned zero_if_result(const analysis *self, const ptx_instruction *source, unsigned depth) {
    const ptx_operand *operands = source->operands;
    if (is(source, "mov")) return zero_if(self, &operands[1], depth);
    if (is(source, "and")) return zero_if(self, &operands[1], depth) | zero_if(self, &operands[2], depth);
    if (!is(source, "setp") || source->operand_count != 3 || !is_literal(source, 2)) return 0;
    uint32_t bound = (uint32_t)operands[2].bits;
    if (ptx_has_modifier(source->spelling, "eq") && !bound) return zero_with(self, &operands[1], UINT32_MAX, 0);
    bool is_below = ptx_has_modifier(source->spelling, "lt") && ptx_has_modifier(source->spelling, "u32");
    return is_below && !(bound & (bound - 1)) ? zero_with(self, &operands[1], -bound, 0) : 0;
}

// The bits of %tid.x that are 0 where the predicate holds.
static unsigned zero_if(const analysis *self, const ptx_operand *predicate, unsigned depth) {
    const register_facts *facts = facts_of(self, predicate, depth);
    unsigned zero = facts ? ALL_BITS : 0;
    for (uint32_t i = 0; zero && i < facts->definition_count; i++)
        zero &= zero_if_result(self, facts->definitions[i], depth + facts->definition_count);
    return zero;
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

// The bits that are 0 in every thread in which it matters what the instruction does.
static unsigned spare_of_effect(const analysis *self, const ptx_instruction *instruction) {
    if (only_computes(instruction)) return spare_of(self, instruction->operands);
    if (writes_memory(instruction)) return zero_if(self, instruction->guard, 0);
    if (!is_collective(instruction)) return 0;
    bool is_butterfly = ptx_has_modifier(instruction->spelling, "bfly") && is_literal(instruction, 2);
    return spare_of(self, instruction->operands) &
           ~(is_butterfly ? (unsigned)instruction->operands[2].bits : LANE_BITS);
}

// A branch matters where something in its arms does. Functions such as `log` have branches for special values.
static unsigned spare_of_branch(const analysis *self, arms code) {
    unsigned spare = code.first ? ALL_BITS : 0;
    for (const emu_instruction *at = code.first; spare && at < code.end; at++) {
        if (!at->text || at->kind == EMU_BRANCH) continue;
        spare &= spare_of_effect(self, at->text) & ~(is_collective(at->text) ? LANE_BITS : 0);
    }
    return spare;
}

static void follow(analysis *self, size_t index) {
    const ptx_instruction *instruction = &self->function->instructions[index];
    const instruction_facts *facts = &self->instructions[index];
    bool has_result = only_computes(instruction) || is_collective(instruction) || is(instruction, "ld");
    unsigned spare = is(instruction, "bra") ? spare_of_branch(self, facts->arms) : spare_of_effect(self, instruction);
    for (uint32_t i = has_result; i < instruction->operand_count; i++) {
        if (i >= 32 || !(facts->constants >> i & 1)) need(self, &instruction->operands[i], spare);
    }
    if (instruction->guard) need(self, instruction->guard, spare);
}

static void note_definition(analysis *self, const ptx_instruction *instruction, const ptx_operand *operand,
                            bool is_whole) {
    if (operand->kind == PTX_OPERAND_REGISTER) {
        register_facts *facts = &self->registers[operand->reg];
        facts->constant_in = 0;
        if (facts->definition_count < MAX_DEFINITIONS) facts->definitions[facts->definition_count] = instruction;
        facts->definition_count = is_whole ? facts->definition_count + 1 : MAX_DEFINITIONS + 1;
    }
    for (uint32_t i = 0; operand->kind > PTX_OPERAND_ADDRESS && i < operand->count; i++)
        note_definition(self, instruction, &operand->items[i], false);
}

static void note_targets(analysis *self, const ptx_operand *operand) {
    if (operand->kind != PTX_OPERAND_LABEL) return;
    const ptx_label *label = operand->label;
    if (!label->target_count && !label->prototype) self->instructions[label->position].is_target = true;
    for (size_t i = 0; i < label->target_count; i++) note_targets(self, &label->targets[i]);
}

// LLVM sets one variable of a loop to 0, and then uses it as the 0 for others. That is no use of its later values. A
// run of code can only be entered at its start.
static void note_definitions(analysis *self) {
    const ptx_function *function = self->function;
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        for (uint32_t j = 0; j < instruction->operand_count; j++) note_targets(self, &instruction->operands[j]);
    }
    for (uint32_t i = 0, run = 1; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        const ptx_operand *operands = instruction->operands;
        run += self->instructions[i].is_target;
        for (uint32_t j = 1; j < GH_MIN(instruction->operand_count, 32U); j++) {
            if (operands[j].kind == PTX_OPERAND_REGISTER && self->registers[operands[j].reg].constant_in == run)
                self->instructions[i].constants |= 1U << j;
        }
        if (instruction->operand_count) note_definition(self, instruction, operands, true);
        if (!is(instruction, "mov") || instruction->guard || operands[0].kind != PTX_OPERAND_REGISTER) continue;
        bool is_number = operands[1].kind >= PTX_OPERAND_INTEGER && operands[1].kind <= PTX_OPERAND_F64;
        if (is_number || self->instructions[i].constants) self->registers[operands[0].reg].constant_in = run;
    }
}

// In decoded code only loops branch backwards, so the arms end at the first place that nothing in them jumps over.
static arms arms_of(const emu_instruction *branch) {
    const emu_instruction *end = branch + 1;
    for (const emu_instruction *at = branch; at < end; at++) {
        if (at->kind != EMU_BRANCH) continue;
        if (at + GH_MIN(at->taken, at->next) <= branch) return (arms){0};
        end = GH_MAX(end, at + GH_MAX(at->taken, at->next));
        if (end - branch > MAX_ARMS) return (arms){0};
    }
    for (const emu_instruction *at = branch; at < end; at++) {
        if (at->is_final && at->kind != EMU_BRANCH) return (arms){0};
    }
    return (arms){branch + 1, end};
}

static void analyse(analysis *self, const emu_code *code) {
    const ptx_function *function = self->function;
    for (size_t i = 0; i < function->register_count; i++) self->registers[i].spare = ALL_BITS;
    note_definitions(self);
    GH_EACH (branch, code) {
        if (branch->kind == EMU_BRANCH && branch->guarded && branch->text)
            self->instructions[branch->text - function->instructions].arms = arms_of(branch);
    }
    do {
        self->has_changed = false;
        for (size_t i = function->instruction_count; i--;) follow(self, i);
    } while (self->has_changed);
}

static bool may_be_global(const emu_instruction *access) {
    return access->memory.space == PTX_GLOBAL || access->memory.space == PTX_GENERIC;
}

// Whether it writes global memory, or ends a loop that does.
static bool leads_to_store(const emu_instruction *instruction) {
    int32_t back = instruction->kind == EMU_BRANCH ? GH_MIN(0, GH_MIN(instruction->taken, instruction->next)) : 0;
    for (const emu_instruction *at = instruction + back; at <= instruction; at++) {
        if ((at->effect == EMU_STORE || at->effect == EMU_ATOMIC) && may_be_global(at)) return true;
    }
    return false;
}

uint16_t *emu_find_spare_bits(const emu_program *program) {
    const emu_routine *kernel = program->routines.items[0];
    const ptx_function *function = kernel->function;
    uint16_t *spare = gh_alloc(program->sites.count, sizeof *spare);
    if (function->required_threads[1] != 1 || function->required_threads[2] != 1 || program->routines.count > 1)
        return spare;
    analysis self = {.function = function,
                     .registers = gh_alloc(function->register_count, sizeof(register_facts)),
                     .instructions = gh_alloc(function->instruction_count + 1, sizeof(instruction_facts))};
    analyse(&self, &kernel->code);
    for (size_t i = 0; i < program->sites.count; i++) spare[i] = ALL_BITS | EMU_MEETS_BEFORE_STORING;
    unsigned ahead = 0;
    for (size_t i = kernel->code.count; i--;) {
        const emu_instruction *instruction = &kernel->code.items[i];
        const ptx_instruction *text = instruction->text;
        if (leads_to_store(instruction)) ahead = 0;
        if (text && is_collective(text)) ahead = EMU_MEETS_BEFORE_STORING;
        if (!text || !instruction->act || is_collective(text) || instruction->effect == EMU_SPECIAL_READ) continue;
        bool is_load = instruction->effect == EMU_LOAD && is(text, "ld");
        if (is_load && !may_be_global(instruction)) continue;
        // Anything else that may read global memory, such as a cp.async, leaves its site nothing.
        bool may_read = is_load || !(is(text, "st") || is(text, "bar") || is(text, "barrier"));
        if (may_read) spare[instruction->site] &= (uint16_t)(is_load ? spare_of(&self, text->operands) | ahead : 0);
    }
    free(self.instructions);
    free(self.registers);
    return spare;
}
