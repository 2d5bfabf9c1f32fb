// Bitwise logic and shifts.
#include "runtime/emu/isa/values/intrinsics.h"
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
EMU_BINARY(shl_32, uint32_t, uint32_t, uint32_t, emu_shift_left(a, b))
EMU_BINARY(shl_64, uint64_t, uint64_t, uint32_t, (a << (uint64_t)(b & 63)) & -(uint64_t)(b < 64))
EMU_BINARY(shr_u32, uint32_t, uint32_t, uint32_t, emu_shift_right(a, b))
EMU_BINARY(shr_u64, uint64_t, uint64_t, uint32_t, (a >> (uint64_t)(b & 63)) & -(uint64_t)(b < 64))
EMU_BINARY(shr_s32, int32_t, int32_t, uint32_t, a >> GH_MIN(b, 31U))
EMU_BINARY(shr_s64, int64_t, int64_t, uint32_t, a >> (int64_t)GH_MIN(b, 63U))
EMU_BINARY(xor_16, uint32_t, uint32_t, uint32_t, (a ^ b) & 0xFFFF)
EMU_UNARY(not_16, uint32_t, uint32_t, ~a & 0xFFFF)
EMU_UNARY(not_64, uint64_t, uint64_t, ~a)
EMU_UNARY(cnot_16, uint32_t, uint32_t, !(a & 0xFFFF))
EMU_UNARY(cnot_32, uint32_t, uint32_t, !a)
EMU_UNARY(cnot_64, uint64_t, uint64_t, !a)
EMU_BINARY(shl_16, uint32_t, uint32_t, uint32_t, a << GH_MIN(b, 16U) & 0xFFFF)
EMU_BINARY(shr_16, int32_t, uint32_t, uint32_t, emu_short(modifiers, a) >> GH_MIN(b, 16U))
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
    decode_logic(decoder, modifiers, TABLE_A ^ TABLE_B, 2, (const emu_fast *[]){xor_32, xor_16, xor_32, xor_64});
}

static void decode_not(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_logic(decoder, modifiers, (uint8_t)~TABLE_A, 1, (const emu_fast *[]){not_predicate, not_16, not_32, not_64});
}

// Any truth table is an exclusive or of products of the sources. Bit `row` of `terms` says whether a product is in it.
GH_INLINE void look_up_words(unsigned table, uint32_t *d, void *const *sources) {
    unsigned terms = table ^ (table & 0x55) << 1;
    terms ^= (terms & 0x33) << 2;
    terms ^= (terms & 0x0F) << 4;
    uint32_t has[8];
    for (unsigned row = 0; row < 8; row++) has[row] = -(terms >> row & 1);
    const uint32_t *as = sources[0], *bs = sources[1], *cs = sources[2];
    EMU_EACH_LANE (i) {
        uint32_t a = as[i], b = bs[i], c = cs[i];
        d[i] = has[0] ^ (c & has[1]) ^ (b & (has[2] ^ (c & has[3]))) ^
               (a & (has[4] ^ (c & has[5]) ^ (b & (has[6] ^ (c & has[7])))));
    }
}

EMU_THREADED(lop3_32) { look_up_words(modifiers->mode, operand[0], operand + 1); }

EMU_FAST(lop3_with_predicate) {
    uint32_t *d = operand[0], *p = operand[1], either = modifiers->flags & PREDICATE_OR;
    const uint32_t *q = operand[5];
    look_up_words(modifiers->mode, d, operand + 2);
    EMU_EACH_LANE (i) p[i] = ((d[i] != 0) + (q[i] & 1) + either) >> 1;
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
    emu_computes_either(decoder, predicate ? lop3_with_predicate : lop3_32, logic);
    emu_flows(decoder, logic_flow);
}

EMU_SCALAR(is_zero) { return !in->a; }

EMU_SCALAR_FLOW(is_zero_flow) { return !(in->a & ~undefined->a); }

static void decode_cnot(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_BIT_TYPES);
    emu_declare_uniform(decoder, modifiers, type, 1);
    emu_computes_either(decoder, emu_by_width(type, cnot_16, cnot_32, cnot_64), is_zero);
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
    declare_shift(decoder, modifiers, type, emu_by_width(type, shl_16, shl_32, shl_64));
    if (ptx_type_bits(type) > 16)
        emu_prefers_form(decoder, ptx_type_bits(type) == 32 ? EMU_FORM_SHL_32 : EMU_FORM_SHL_64);
    emu_plays(decoder, EMU_SHIFT, type);
}

static void decode_shr(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_BIT_TYPES | EMU_INTEGER_TYPES);
    modifiers->mode = RIGHT;
    if (ptx_type_is_signed(type)) {
        declare_shift(decoder, modifiers, type, emu_by_width(type, shr_16, shr_s32, shr_s64));
        if (type == PTX_S32) emu_prefers_form(decoder, EMU_FORM_SHR_S32);
    } else {
        declare_shift(decoder, modifiers, type, emu_by_width(type, shr_16, shr_u32, shr_u64));
        if (ptx_type_bits(type) > 16)
            emu_prefers_form(decoder, ptx_type_bits(type) == 32 ? EMU_FORM_SHR_U32 : EMU_FORM_SHR_U64);
    }
}

// `modifiers->flags` says whether the count is clamped, rather than wrapped.
GH_INLINE uint32_t funnel(const emu_modifiers *modifiers, uint32_t a, uint32_t b, uint32_t c) {
    uint32_t count = modifiers->flags ? GH_MIN(c, 32U) : c & 31;
    count = modifiers->mode == LEFT ? 32 - count : count;
    return emu_shift_right(a, count) | emu_shift_left(b, 32 - count);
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
