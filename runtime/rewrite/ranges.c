// Only registers with one definition are followed. A known range lies in [0, 2^30], so that it means the same at any
// width and with either sign, and no step wraps.
#include "runtime/rewrite/ranges.h"

enum { LIMIT = 1 << 30, MAX_DEPTH = 64, MAX_THREADS = 1024 };

typedef struct search {
    const rw_origins *origins;
    rw_range *known;
    int depth;
} search;

static const rw_range unknown = {0};

static rw_range between(const ptx_variable *variable, int64_t least, int64_t most) {
    return least >= 0 && most <= LIMIT ? (rw_range){variable, least, most, true, false} : unknown;
}

static bool is_number(rw_range range) { return range.is_known && !range.variable; }

static bool is_constant(rw_range range) { return is_number(range) && range.least == range.most; }

static rw_range special_range(const ptx_function *function, const char *name) {
    if (strcmp(name, "%laneid") == 0) return between(NULL, 0, 31);
    if (!rw_is_among(name, " %tid.x %tid.y %tid.z ")) return unknown;
    const uint32_t *most = function->max_threads;
    uint64_t count = function->required_threads[name[strlen(name) - 1] - 'x'];
    if (!count && most[0] <= MAX_THREADS && most[1] <= MAX_THREADS) count = (uint64_t)most[0] * most[1] * most[2];
    return between(NULL, 0, (int64_t)(count && count < MAX_THREADS ? count : MAX_THREADS) - 1);
}

static rw_range add(rw_range a, rw_range b) {
    if (!a.is_known || !b.is_known || (a.variable && b.variable)) return unknown;
    return between(a.variable ? a.variable : b.variable, a.least + b.least, a.most + b.most);
}

static rw_range multiply(rw_range a, rw_range b) {
    return is_number(a) && is_number(b) ? between(NULL, a.least * b.least, a.most * b.most) : unknown;
}

static rw_range shift_right(rw_range a, rw_range b, ptx_type type) {
    if (!is_constant(b) || b.most >= 32) return unknown;
    if (is_number(a)) return between(NULL, a.least >> b.most, a.most >> b.most);
    return type == PTX_U32 || type == PTX_B32 ? between(NULL, 0, UINT32_MAX >> b.most) : unknown;
}

static rw_range bitwise(const ptx_instruction *instruction, rw_range a, rw_range b) {
    if (rw_is(instruction, "and")) {
        int64_t most = GH_MIN(is_number(a) ? a.most : INT64_MAX, is_number(b) ? b.most : INT64_MAX);
        return between(NULL, 0, most);
    }
    if (!is_number(a) || !is_number(b)) return unknown;
    int64_t ones = 0;
    while (ones < a.most || ones < b.most) ones = 2 * ones + 1;
    return between(NULL, 0, GH_MIN(ones, a.most + b.most));
}

static rw_range range_of(search *s, const ptx_operand *operand);

static rw_range result_of(search *s, const ptx_instruction *instruction) {
    const char *text = instruction->spelling->text, *opcode = instruction->spelling->opcode;
    const ptx_operand *operands = instruction->operands;
    uint32_t count = instruction->operand_count;
    ptx_type type = rw_type_of(instruction);
    if (count < 2 || operands->kind != PTX_OPERAND_REGISTER || ptx_type_is_float(type)) return unknown;
    if (rw_is(instruction, "ld") && type == PTX_U8) return between(NULL, 0, UINT8_MAX);
    if (ptx_type_bits(type) < 32 || type == PTX_U16X2 || type == PTX_S16X2) return unknown;
    rw_range a = range_of(s, &operands[1]), b = count > 2 ? range_of(s, &operands[2]) : unknown;
    if (rw_is_among(opcode, " mov cvta ") || rw_is_among(text, " cvt.u64.u32 cvt.s64.s32 cvt.u32.u64 ")) return a;
    if (rw_is(instruction, "add")) return add(a, b);
    if (rw_is_among(opcode, " and or xor ")) return bitwise(instruction, a, b);
    if (rw_is(instruction, "shr")) return shift_right(a, b, type);
    if (rw_is(instruction, "shl") && is_constant(b) && b.most < 30)
        return multiply(a, between(NULL, 1 << b.most, 1 << b.most));
    if (strcmp(text, "rem.u32") == 0 && is_number(b) && b.least > 0) return between(NULL, 0, b.most - 1);
    if (ptx_has_modifier(instruction->spelling, "hi")) return unknown;
    if (rw_is(instruction, "mul")) return multiply(a, b);
    return rw_is(instruction, "mad") && count == 4 ? add(multiply(a, b), range_of(s, &operands[3])) : unknown;
}

static rw_range range_of(search *s, const ptx_operand *operand) {
    if (operand->kind == PTX_OPERAND_INTEGER) return between(NULL, (int64_t)operand->bits, (int64_t)operand->bits);
    if (operand->kind == PTX_OPERAND_VARIABLE) return between(operand->variable, operand->offset, operand->offset);
    if (operand->kind == PTX_OPERAND_SPECIAL) return special_range(s->origins->function, operand->special);
    if (operand->kind != PTX_OPERAND_REGISTER || s->depth == MAX_DEPTH) return unknown;
    rw_range *known = &s->known[operand->reg];
    const ptx_instruction *definition = s->origins->definitions[operand->reg];
    if (known->is_visited || !definition) return *known;
    known->is_visited = true;
    s->depth++;
    *known = result_of(s, definition);
    s->depth--;
    known->is_visited = true;
    return *known;
}

rw_range rw_range_of(const rw_origins *origins, rw_range *known, const ptx_operand *operand) {
    return range_of(&(search){origins, known, 0}, operand);
}

bool rw_is_proven(const rw_origins *origins, rw_range *known, const rw_reference *reference) {
    const ptx_operand *base = reference->base;
    // The reference's offset already has that of a variable.
    rw_range range =
        base->kind == PTX_OPERAND_VARIABLE ? between(base->variable, 0, 0) : rw_range_of(origins, known, base);
    if (!range.is_known || !range.variable || rw_is_dynamic(range.variable) || reference->sizing >= RW_COUNTED)
        return false;
    return reference->offset >= -range.least &&
           reference->offset <= (int64_t)range.variable->size - range.most - reference->size;
}
