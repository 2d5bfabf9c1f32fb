// Bitwise logic and shifts.
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/scalar.h"
#include "runtime/emu/isa/values/values.h"

// All logic is a truth table in `modifiers->mode`, made by applying the operation to these.
enum { TABLE_A = 0xF0, TABLE_B = 0xCC };

enum { PREDICATE_OR = 1 };

enum { LEFT, RIGHT };

// clang-format off
EMU_BINARY(and_32, uint32_t, uint32_t, uint32_t, (a & b))
EMU_BINARY(and_64, uint64_t, uint64_t, uint64_t, (a & b))
EMU_BINARY(or_32, uint32_t, uint32_t, uint32_t, a | b)
EMU_BINARY(or_64, uint64_t, uint64_t, uint64_t, a | b)
EMU_BINARY(xor_32, uint32_t, uint32_t, uint32_t, a ^ b)
EMU_BINARY(xor_64, uint64_t, uint64_t, uint64_t, a ^ b)
EMU_BINARY(and_16, uint32_t, uint32_t, uint32_t, (a & b & 0xFFFF))
EMU_BINARY(or_16, uint32_t, uint32_t, uint32_t, (a | b) & 0xFFFF)
EMU_UNARY(not_32, uint32_t, uint32_t, ~a)
EMU_UNARY(not_predicate, uint32_t, uint32_t, a ^ 1)
EMU_BINARY(shl_32, uint32_t, uint32_t, uint32_t, (a << (b & 31)) & -(uint32_t)(b < 32))
EMU_BINARY(shl_64, uint64_t, uint64_t, uint32_t, (a << (uint64_t)(b & 63)) & -(uint64_t)(b < 64))
EMU_BINARY(shr_u32, uint32_t, uint32_t, uint32_t, (a >> (b & 31)) & -(uint32_t)(b < 32))
EMU_BINARY(shr_u64, uint64_t, uint64_t, uint32_t, (a >> (uint64_t)(b & 63)) & -(uint64_t)(b < 64))
EMU_BINARY(shr_s32, int32_t, int32_t, uint32_t, a >> GH_MIN(b, 31U))
EMU_BINARY(shr_s64, int64_t, int64_t, uint32_t, a >> (int64_t)GH_MIN(b, 63U))
// clang-format on

static uint64_t look_up(unsigned table, uint64_t a, uint64_t b, uint64_t c) {
    uint64_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

EMU_SCALAR(logic) {
    uint64_t result = look_up(modifiers->mode, in->a, in->b, in->c);
    in->second = modifiers->flags & PREDICATE_OR ? (uint32_t)result || in->d : (uint32_t)result && in->d;
    return result;
}

// A bit is undefined if changing the undefined bits of the sources could change it.
EMU_SCALAR_FLOW(logic_flow) {
    uint64_t result = look_up(modifiers->mode, in->a, in->b, in->c), mask = 0;
    for (unsigned flips = 1; flips < (undefined->c ? 8U : 4U); flips++) {
        uint64_t a = flips & 1 ? undefined->a : 0, b = flips & 2 ? undefined->b : 0, c = flips & 4 ? undefined->c : 0;
        mask |= result ^ look_up(modifiers->mode, in->a ^ a, in->b ^ b, in->c ^ c);
    }
    undefined->second = undefined->d || ((uint32_t)mask && !(uint32_t)(result & ~mask));
    return mask;
}

// `fast` holds the handlers for a predicate, and for 16, 32 and 64 bits.
static void decode_logic(emu_decoder *decoder, emu_modifiers *modifiers, uint8_t table, unsigned source_count,
                         const emu_fast *const fast[4]) {
    ptx_type type = emu_take_type(decoder, EMU_BIT_TYPES | EMU_TYPE(PTX_PRED));
    modifiers->mode = table;
    emu_declare_uniform(decoder, modifiers, type, source_count);
    emu_computes_either(decoder, fast[type == PTX_PRED ? 0 : type - PTX_B8], logic);
    emu_flows(decoder, table == (TABLE_A ^ TABLE_B) && emu_has_twin_sources(decoder) ? emu_constant_flow : logic_flow);
    if (source_count == 1 && type == PTX_PRED) emu_negates(decoder);
    if (table == (TABLE_A | TABLE_B)) emu_plays(decoder, EMU_UNION, type);
}

static void decode_and(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_logic(decoder, modifiers, TABLE_A & TABLE_B, 2, (const emu_fast *[]){and_32, and_16, and_32, and_64});
}

static void decode_or(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_logic(decoder, modifiers, TABLE_A | TABLE_B, 2, (const emu_fast *[]){or_32, or_16, or_32, or_64});
}

static void decode_xor(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_logic(decoder, modifiers, TABLE_A ^ TABLE_B, 2, (const emu_fast *[]){xor_32, NULL, xor_32, xor_64});
}

static void decode_not(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_logic(decoder, modifiers, (uint8_t)~TABLE_A, 1, (const emu_fast *[]){not_predicate, NULL, not_32, NULL});
}

static void decode_lop3(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_TYPE(PTX_B32));
    ptx_type predicate = emu_result_and_predicate(decoder, type) ? PTX_PRED : PTX_NO_TYPE;
    if (predicate && emu_require_choice(decoder, "and or")) modifiers->flags = PREDICATE_OR;
    for (int i = 0; i < 3; i++) emu_source(decoder, type);
    uint64_t table = emu_literal(decoder);
    if (table > UINT8_MAX) emu_refuse(decoder, "its table must be from 0 to 255");
    if (predicate) emu_source(decoder, predicate);
    modifiers->mode = (uint8_t)table;
    emu_set_signature(modifiers, (emu_signature){{type, predicate}, {type, type, type, predicate}});
    emu_computes(decoder, logic);
    emu_flows(decoder, logic_flow);
}

EMU_SCALAR(is_zero) { return !in->a; }

EMU_SCALAR_FLOW(is_zero_flow) { return !(in->a & ~undefined->a); }

static void decode_cnot(emu_decoder *decoder, emu_modifiers *modifiers) {
    emu_declare_uniform(decoder, modifiers, emu_take_type(decoder, EMU_BIT_TYPES), 1);
    emu_computes(decoder, is_zero);
    emu_flows(decoder, is_zero_flow);
}

EMU_SCALAR(shift) {
    if (modifiers->mode == RIGHT && in->is_signed) return (uint64_t)((int64_t)in->a >> GH_MIN(in->b, 63U));
    if (in->b > 63) return 0;
    return modifiers->mode == RIGHT ? in->a >> in->b : in->a << in->b;
}

EMU_SCALAR_FLOW(shift_flow) { return emu_flow_with_bits(modifiers, in, undefined, shift_scalar, 1); }

static void declare_shift(emu_decoder *decoder, emu_modifiers *modifiers, ptx_type type, const emu_fast *fast) {
    emu_declare(decoder, modifiers, (emu_signature){{type}, {type, PTX_U32}});
    emu_computes_either(decoder, fast, shift);
    emu_flows(decoder, shift_flow);
}

static void decode_shl(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_BIT_TYPES);
    modifiers->mode = LEFT;
    declare_shift(decoder, modifiers, type, emu_by_width(type, shl_32, shl_64));
    emu_plays(decoder, EMU_SHIFT, type);
}

static void decode_shr(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_BIT_TYPES | EMU_INTEGER_TYPES);
    modifiers->mode = RIGHT;
    declare_shift(decoder, modifiers, type,
                  ptx_type_is_signed(type) ? emu_by_width(type, shr_s32, shr_s64)
                                           : emu_by_width(type, shr_u32, shr_u64));
}

// `modifiers->flags` says whether the count is clamped, rather than wrapped.
GH_INLINE uint32_t funnel(const emu_modifiers *modifiers, uint32_t a, uint32_t b, uint32_t c) {
    uint32_t count = modifiers->flags ? GH_MIN(c, 32U) : c & 31;
    return (uint32_t)(((uint64_t)b << 32 | a) >> (uint64_t)(modifiers->mode == LEFT ? 32 - count : count));
}

EMU_TERNARY(shf_32, uint32_t, uint32_t, uint32_t, funnel(modifiers, a, b, c))

EMU_SCALAR_FLOW(funnel_flow) {
    if (modifiers->flags ? undefined->c : undefined->c & 31) return UINT64_MAX;
    return funnel(modifiers, (uint32_t)undefined->a, (uint32_t)undefined->b, (uint32_t)in->c);
}

static void decode_shf(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = (uint8_t)emu_require_choice(decoder, "l r");
    modifiers->flags = emu_require_choice(decoder, "wrap clamp");
    emu_declare_uniform(decoder, modifiers, emu_take_type(decoder, EMU_TYPE(PTX_B32)), 3);
    emu_computes_either(decoder, shf_32, NULL);
    emu_flows(decoder, funnel_flow);
}

static const emu_opcode rows[] = {
    {"and", decode_and, "predicates, 16 to 64 bits"},
    {"or", decode_or, "predicates, 16 to 64 bits"},
    {"xor", decode_xor, "predicates, 16 to 64 bits"},
    {"not", decode_not, "predicates, 16 to 64 bits"},
    {"cnot", decode_cnot, "16 to 64 bits"},
    {"lop3", decode_lop3, "with or without a predicate result"},
    {"shl", decode_shl, "16 to 64 bits"},
    {"shr", decode_shr, "16 to 64 bits, signed and unsigned"},
    {"shf", decode_shf, "`.l`, `.r`, `.clamp`, `.wrap`"},
    {0},
};

const emu_opcode_group emu_logic_group = {"Logic and shifts", rows};
