#include "runtime/rewrite/origins.h"

#include "runtime/rewrite/accesses.h"

enum { MAX_PASSES = 64, MAX_STEPS = 8, SMALL_MASK = 1 << 16, LEAST_DYNAMIC_ALIGNMENT = 16 };

static const rw_value number = {.is_set = true},
                      opaque = {.origin.is_opaque = true, .is_set = true, .may_be_foreign = true};

// ptxas places the names one after another, each with no size, so one with a greater alignment may move the rest.
bool rw_are_aliases(const ptx_module *module, const ptx_variable *a, const ptx_variable *b) {
    bool are = rw_is_dynamic(a) && rw_is_dynamic(b);
    for (size_t i = 0; are && a != b && i < module->variable_count; i++)
        are = !rw_is_dynamic(module->variables[i]) || module->variables[i]->align <= LEAST_DYNAMIC_ALIGNMENT;
    return are;
}

static rw_value root_value(rw_origins *origins, rw_root root) {
    uint32_t index = 0;
    for (; index < origins->root_count; index++) {
        const rw_root *known = &origins->roots[index];
        if (rw_are_aliases(origins->module, known->variable, root.variable)) break;
        if (known->variable == root.variable && known->is_word == root.is_word && known->offset == root.offset) break;
    }
    if (index == GH_MAX_ROOTS) return opaque;
    gh_roots bit = rw_root_bit(index);
    if (index == origins->root_count) origins->roots[origins->root_count++] = root;
    if (root.is_word) origins->words |= bit;
    if (root.variable->space == PTX_SHARED) origins->shared |= bit;
    return (rw_value){{.anchors = bit, .sources = bit}, .is_set = true};
}

static rw_value sum(rw_value a, rw_value b) {
    gh_origin x = a.origin, y = b.origin;
    rw_value result = {{x.anchors | y.anchors, x.sources | y.sources, x.others | y.others, x.is_opaque || y.is_opaque},
                       .loaded_at = a.loaded_at ? a.loaded_at : b.loaded_at,
                       .is_set = a.is_set && b.is_set,
                       .may_be_foreign = a.may_be_foreign || b.may_be_foreign,
                       .is_rebased = a.is_rebased || b.is_rebased,
                       .is_remote = a.is_remote || b.is_remote,
                       .is_workspace = a.is_workspace || b.is_workspace};
    if (result.is_rebased) result.origin.others = result.origin.sources;
    return result;
}

static rw_value either(rw_value a, rw_value b) {
    if (!a.is_set || !b.is_set) return a.is_set ? a : b;
    rw_value result = sum(a, b);
    result.origin.anchors = a.origin.anchors & b.origin.anchors;
    return result;
}

// What is left of a value after arithmetic that no address survives.
static rw_value scrambled(rw_value value) {
    value.origin.anchors = 0;
    value.origin.others = value.origin.sources;
    value.loaded_at = 0;
    value.may_be_foreign = false;
    return value;
}

static rw_value subtracted(rw_value value, const ptx_instruction *instruction) {
    value.is_rebased |= value.may_be_foreign && ptx_type_bits(rw_type_of(instruction)) == 64;
    return scrambled(value);
}

rw_value rw_value_of(rw_origins *origins, const ptx_operand *operand) {
    if (operand->kind == PTX_OPERAND_REGISTER) return origins->values[operand->reg];
    if (operand->kind == PTX_OPERAND_VARIABLE) return root_value(origins, (rw_root){.variable = operand->variable});
    if (operand->kind == PTX_OPERAND_SPECIAL) {
        if (strstr(operand->special, "envreg")) return (rw_value){.is_set = true, .is_workspace = true};
        return strstr(operand->special, "smem_offset") ? opaque : number;
    }
    rw_value value = number;
    for (uint32_t i = 0; operand->kind >= PTX_OPERAND_ADDRESS && i < operand->count; i++)
        value = sum(value, scrambled(rw_value_of(origins, &operand->items[i])));
    return value;
}

// The kernel's parameter that `address` points into at a constant offset, if any.
static const ptx_variable *parameter_at(const rw_origins *origins, const ptx_operand *address, uint64_t *out_offset) {
    if (address->kind != PTX_OPERAND_ADDRESS || address->count != 1 || !origins->function->is_kernel) return NULL;
    const ptx_operand *base = address->items;
    *out_offset = (uint64_t)address->offset;
    for (int i = 0; i < MAX_STEPS && base->kind == PTX_OPERAND_REGISTER; i++) {
        const ptx_instruction *step = origins->definitions[base->reg];
        if (!step || step->operand_count < 2) return NULL;
        if (rw_is(step, "add") && step->operand_count == 3 && step->operands[2].kind == PTX_OPERAND_INTEGER)
            *out_offset += step->operands[2].bits;
        else if (!rw_is(step, "mov") && !rw_is(step, "cvta"))
            return NULL;
        base = &step->operands[1];
    }
    if (base->kind != PTX_OPERAND_VARIABLE || base->variable->role != PTX_PARAMETER) return NULL;
    *out_offset += (uint64_t)base->offset;
    return base->variable;
}

static rw_value loaded(rw_origins *origins, const ptx_instruction *instruction, uint32_t element) {
    uint64_t offset = 0, size = ptx_type_size(rw_type_of(instruction));
    const ptx_variable *parameter = parameter_at(origins, &instruction->operands[1], &offset);
    offset += element * size;
    if (size < sizeof(uint32_t) || (parameter && size < sizeof(uint64_t))) return number;
    if (parameter && size == sizeof(uint64_t) && offset < parameter->size && offset + size <= parameter->size)
        return root_value(origins, (rw_root){parameter, (uint32_t)offset, true});
    rw_value value = opaque;
    if (size == sizeof(uint64_t))
        value.loaded_at = (uint32_t)(instruction - origins->function->instructions) + 1 + element;
    return value;
}

// Rounding down keeps an address, and its low bits alone are just a number.
static rw_value masked(rw_value value, const ptx_instruction *instruction) {
    uint64_t ones = ptx_type_bits(rw_type_of(instruction)) == 64 ? UINT64_MAX : UINT32_MAX;
    uint64_t mask = instruction->operands[2].bits & ones, cleared = ~mask & ones;
    if (mask < SMALL_MASK) return number;
    return cleared < SMALL_MASK ? value : scrambled(value);
}

// Only a shared address fits 32 bits.
static rw_value converted(const rw_origins *origins, rw_value value, const ptx_instruction *instruction) {
    const char *text = instruction->spelling->text;
    if (rw_is_among(text, " cvt.u64.u64 cvt.s64.s64 cvt.u64.s64 cvt.s64.u64 ")) return value;
    bool keeps_32_bits = rw_is_among(text, " cvt.u32.u64 cvt.u64.u32 cvt.s64.s32 cvt.u32.u32 ");
    rw_value result = scrambled(value);
    if (keeps_32_bits) {
        result.origin.anchors = value.origin.anchors & origins->shared;
        result.origin.others = value.origin.others | (value.origin.sources & ~origins->shared);
    }
    return result;
}

static rw_value computed(rw_origins *origins, const ptx_instruction *instruction) {
    const char *opcode = instruction->spelling->opcode;
    const ptx_operand *operands = instruction->operands;
    uint32_t count = instruction->operand_count;
    rw_value a = rw_value_of(origins, &operands[1]), b = count > 2 ? rw_value_of(origins, &operands[2]) : number;
    if (rw_is_among(opcode, " mov cvta ")) return a;
    if (rw_is_among(opcode, " add or ")) return sum(a, b);
    if (rw_is_among(opcode, " selp min max ")) return either(a, b);
    if (rw_is(instruction, "cvt")) return converted(origins, sum(a, scrambled(b)), instruction);
    if (rw_is(instruction, "and") && count == 3 && operands[2].kind == PTX_OPERAND_INTEGER)
        return masked(a, instruction);
    if (rw_is(instruction, "mad") && count == 4) return sum(rw_value_of(origins, &operands[3]), scrambled(sum(a, b)));
    if (rw_is(instruction, "sub")) {
        a.origin.anchors &= ~b.origin.sources;
        return sum(a, subtracted(b, instruction));
    }
    if (rw_is_among(opcode, " neg not ")) return subtracted(a, instruction);
    rw_value all = sum(a, b);
    // A swizzle flips a few bits of an address; two addresses, combined so, make a third.
    if (rw_is(instruction, "xor")) return (all.origin.others = all.origin.sources, all);
    for (uint32_t i = 3; i < count; i++) all = sum(all, rw_value_of(origins, &operands[i]));
    // These give what another thread or block has.
    if (rw_is_among(opcode, " shfl mapa redux ")) all.origin.is_opaque = true;
    all.is_remote |= rw_is(instruction, "mapa");
    return scrambled(all);
}

static rw_value result_of(rw_origins *origins, const ptx_instruction *instruction, uint32_t element, bool is_whole) {
    if (instruction->operand_count < 2 || rw_is(instruction, "call")) return opaque;
    if (rw_is(instruction, "ld") || rw_is(instruction, "ldu")) return loaded(origins, instruction, element);
    if (instruction->operands[1].kind == PTX_OPERAND_ADDRESS || rw_is(instruction, "alloca")) return opaque;
    rw_value value = computed(origins, instruction);
    return is_whole ? value : scrambled(value);
}

static bool is_same(rw_value a, rw_value b) {
    return a.is_set == b.is_set && a.origin.anchors == b.origin.anchors && a.origin.sources == b.origin.sources &&
           a.origin.others == b.origin.others && a.origin.is_opaque == b.origin.is_opaque &&
           a.may_be_foreign == b.may_be_foreign && a.is_rebased == b.is_rebased && a.is_remote == b.is_remote &&
           a.is_workspace == b.is_workspace;
}

// Returns whether anything changed.
static bool follow(rw_origins *origins, const ptx_instruction *instruction) {
    uint32_t count;
    const ptx_operand *results = rw_results_of(instruction, &count);
    bool has_changed = false;
    for (uint32_t i = 0; i < count; i++) {
        if (results[i].kind != PTX_OPERAND_REGISTER) continue;
        if (origins->function->registers[results[i].reg].type == PTX_PRED) continue;
        rw_value *value = &origins->values[results[i].reg];
        rw_value joined = either(*value, result_of(origins, instruction, i, count == 1));
        if (!joined.is_set) continue;
        has_changed |= !is_same(*value, joined);
        *value = joined;
    }
    return has_changed;
}

static void find_definitions(rw_origins *origins) {
    const ptx_function *function = origins->function;
    uint32_t *writes = gh_alloc(function->register_count + 1, sizeof *writes);
    for (size_t i = 0; i < function->parameter_count; i++) {
        const ptx_variable *parameter = function->parameters[i];
        for (uint32_t k = 0; parameter->space == PTX_REG && k < parameter->vector; k++) {
            origins->values[parameter->reg + k] = opaque;
            writes[parameter->reg + k]++;
        }
    }
    for (size_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        uint32_t count;
        for (const ptx_operand *result = rw_results_of(instruction, &count); count--; result++) {
            if (result->kind != PTX_OPERAND_REGISTER) continue;
            origins->definitions[result->reg] = writes[result->reg]++ || instruction->guard ? NULL : instruction;
        }
    }
    for (size_t i = 0; i < function->register_count; i++)
        if (!writes[i] || function->registers[i].type == PTX_PRED) origins->values[i] = number;
    free(writes);
}

void rw_origins_find(const ptx_module *module, const ptx_function *function, rw_origins *out) {
    *out = (rw_origins){.module = module,
                        .function = function,
                        .values = gh_alloc(function->register_count + 1, sizeof(rw_value)),
                        .definitions = gh_alloc(function->register_count + 1, sizeof(const ptx_instruction *))};
    find_definitions(out);
    bool has_changed = true;
    for (int pass = 0; pass < MAX_PASSES && has_changed; pass++) {
        has_changed = false;
        for (size_t i = 0; i < function->instruction_count; i++) has_changed |= follow(out, &function->instructions[i]);
    }
    for (size_t i = 0; i < function->register_count; i++)
        if (has_changed || !out->values[i].is_set) out->values[i] = opaque;
}

void rw_origins_free(rw_origins *origins) {
    free(origins->values);
    free((void *)origins->definitions);
}

const ptx_variable *rw_variable_of(const rw_origins *origins, gh_origin origin) {
    gh_roots variables = origin.sources & ~origins->words;
    if (!(variables & origin.anchors) || variables & (variables - 1)) return NULL;
    // As in `array + (pointer - array)`.
    if (variables & origin.others && (origin.is_opaque || origin.sources & origins->words)) return NULL;
    uint32_t index = 0;
    while (variables != rw_root_bit(index)) index++;
    return origins->roots[index].variable;
}
