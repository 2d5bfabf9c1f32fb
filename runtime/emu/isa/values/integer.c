// Integer addition, division, extremes and signs. The rows here also lead to the opcodes' float forms.
#include "runtime/emu/isa/values/carry.h"
#include "runtime/emu/isa/values/float.h"
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/real.h"

#define PAIR_TYPES (EMU_TYPE(PTX_U16X2) | EMU_TYPE(PTX_S16X2))

// Dividing by zero gives all ones, and so does the remainder. A double holds every 32-bit quotient closely enough.
GH_INLINE uint32_t unsigned_quotient(uint32_t a, uint32_t b) {
    uint32_t quotient = (uint32_t)(int32_t)((double)a / (double)GH_MAX(b, 2U));
    return gh_select_bits(b > 1, quotient, a | (b - 1));
}

GH_INLINE uint32_t with_sign(uint32_t value, bool negative) { return (value ^ -(uint32_t)negative) + negative; }

GH_INLINE uint32_t magnitude(int32_t value) { return with_sign((uint32_t)value, value < 0); }

GH_INLINE uint32_t signed_quotient(int32_t a, int32_t b) {
    return with_sign(unsigned_quotient(magnitude(a), magnitude(b)), (b != 0) & ((a ^ b) < 0));
}

GH_INLINE int32_t short_quotient(int32_t a, int32_t b) { return (int32_t)((float)a / (float)(b | !b)); }

GH_INLINE int32_t saturated_difference(int32_t a, int32_t b) { return ~emu_saturated_sum(~a, b); }

GH_INLINE int32_t floored(const emu_modifiers *modifiers, int32_t value) {
    int32_t floor = modifiers->flags & EMU_RELU ? 0 : INT32_MIN;
    return GH_MAX(value, floor);
}

#define DISTANCE(type, a, b) ((a) < (b) ? (type)(b) - (type)(a) : (type)(a) - (type)(b))

#define PAIRS(name, type, expression) \
    EMU_THREADED(name) { \
        type *d = operand[0]; \
        GH_UNUSED type floor = modifiers->flags & EMU_RELU ? 0 : (type)INT16_MIN; \
        const type *as = operand[1], *bs = operand[2]; \
        EMU_EACH_HALF(i) { \
            type a = as[i], b = bs[i]; \
            d[i] = (type)(expression); \
        } \
    }

// clang-format off
EMU_BINARY(add_32, uint32_t, uint32_t, uint32_t, a + b)
EMU_BINARY(add_64, uint64_t, uint64_t, uint64_t, a + b)
EMU_BINARY(sub_32, uint32_t, uint32_t, uint32_t, a - b)
EMU_BINARY(sub_64, uint64_t, uint64_t, uint64_t, a - b)
EMU_BINARY(min_s32, int32_t, int32_t, int32_t, GH_MIN(a, b))
EMU_BINARY(min_u32, uint32_t, uint32_t, uint32_t, GH_MIN(a, b))
EMU_BINARY(max_s32, int32_t, int32_t, int32_t, GH_MAX(a, b))
EMU_BINARY(max_u32, uint32_t, uint32_t, uint32_t, GH_MAX(a, b))
EMU_BINARY(div_s32, uint32_t, int32_t, int32_t, signed_quotient(a, b))
EMU_BINARY(div_u32, uint32_t, uint32_t, uint32_t, unsigned_quotient(a, b))
EMU_BINARY(rem_s32, uint32_t, int32_t, int32_t, ((uint32_t)a - signed_quotient(a, b) * (uint32_t)b) | -(uint32_t)!b)
EMU_BINARY(rem_u32, uint32_t, uint32_t, uint32_t, (a - unsigned_quotient(a, b) * b) | -(uint32_t)!b)
EMU_UNARY(neg_32, uint32_t, uint32_t, -a)
EMU_UNARY(neg_64, uint64_t, uint64_t, -a)
EMU_UNARY(neg_16, int32_t, uint32_t, (int16_t)-a)
EMU_UNARY(abs_16, int32_t, uint32_t, (int16_t)magnitude((int16_t)a))
EMU_UNARY(abs_32, uint32_t, int32_t, magnitude(a))
EMU_UNARY(abs_64, uint64_t, uint64_t, (int64_t)a < 0 ? -a : a)
EMU_BINARY(add_saturated, int32_t, int32_t, int32_t, emu_saturated_sum(a, b))
EMU_BINARY(sub_saturated, int32_t, int32_t, int32_t, saturated_difference(a, b))
EMU_BINARY(min_relu, int32_t, int32_t, int32_t, floored(modifiers, GH_MIN(a, b)))
EMU_BINARY(max_relu, int32_t, int32_t, int32_t, floored(modifiers, GH_MAX(a, b)))
EMU_BINARY(min_s64, int64_t, int64_t, int64_t, GH_MIN(a, b))
EMU_BINARY(min_u64, uint64_t, uint64_t, uint64_t, GH_MIN(a, b))
EMU_BINARY(max_s64, int64_t, int64_t, int64_t, GH_MAX(a, b))
EMU_BINARY(max_u64, uint64_t, uint64_t, uint64_t, GH_MAX(a, b))
EMU_SHORTS(add_16, a + b)
EMU_SHORTS(sub_16, a - b)
EMU_SHORTS(min_16, GH_MIN(a, b))
EMU_SHORTS(max_16, GH_MAX(a, b))
EMU_SHORTS(div_16, short_quotient(a, b) | -!b)
EMU_SHORTS(rem_16, (a - short_quotient(a, b) * b) | -!b)
EMU_TERNARY(sad_16, int32_t, uint32_t, uint32_t, emu_short(modifiers, c + magnitude(emu_short(modifiers, a) - emu_short(modifiers, b))))
EMU_TERNARY(sad_s32, uint32_t, int32_t, uint32_t, c + DISTANCE(uint32_t, a, b))
EMU_TERNARY(sad_u32, uint32_t, uint32_t, uint32_t, c + DISTANCE(uint32_t, a, b))
EMU_TERNARY(sad_s64, uint64_t, int64_t, uint64_t, c + DISTANCE(uint64_t, a, b))
EMU_TERNARY(sad_u64, uint64_t, uint64_t, uint64_t, c + DISTANCE(uint64_t, a, b))
PAIRS(add_pairs, uint16_t, a + b)
PAIRS(min_u16x2, uint16_t, GH_MIN(a, b))
PAIRS(max_u16x2, uint16_t, GH_MAX(a, b))
PAIRS(min_s16x2, int16_t, GH_MAX(GH_MIN(a, b), floor))
PAIRS(max_s16x2, int16_t, GH_MAX(GH_MAX(a, b), floor))
// clang-format on

// An operation's handlers.
typedef struct by_type {
    const emu_fast *shorts, *s32, *u32, *s64, *u64, *s16x2, *u16x2;
} by_type;

static const emu_fast *pick(ptx_type type, by_type handlers) {
    if (emu_is_packed(type)) return type == PTX_S16X2 ? handlers.s16x2 : handlers.u16x2;
    if (ptx_type_is_signed(type)) return emu_by_width(type, handlers.shorts, handlers.s32, handlers.s64);
    return emu_by_width(type, handlers.shorts, handlers.u32, handlers.u64);
}

// Returns whether the instruction was a float or carry form, and has been decoded as one.
static bool decoded_elsewhere(emu_decoder *decoder, emu_modifiers *modifiers, emu_arithmetic operation) {
    if (emu_names_float(decoder))
        emu_decode_float(decoder, modifiers, operation);
    else if (operation <= EMU_SUB && emu_take(decoder, "cc"))
        emu_decode_carry_out(decoder, modifiers, operation);
    else
        return false;
    return true;
}

EMU_SCALAR(sum) {
    uint64_t result = modifiers->mode == EMU_ADD ? in->a + in->b : in->a - in->b;
    return modifiers->flags & EMU_SAT ? (uint64_t)emu_clamp((int64_t)result, 32, true) : result;
}

// a - b is the complement of ~a + b.
EMU_SCALAR_FLOW(sum_flow) {
    return emu_sum_flow(modifiers->mode == EMU_ADD ? in->a : ~in->a, undefined->a, in->b, undefined->b);
}

static void decode_sum(emu_decoder *decoder, emu_modifiers *modifiers, emu_arithmetic operation) {
    if (decoded_elsewhere(decoder, modifiers, operation)) return;
    ptx_type type = emu_take_type(decoder, EMU_INTEGER_TYPES | (operation == EMU_ADD ? PAIR_TYPES : 0));
    modifiers->mode = operation;
    modifiers->flags = type == PTX_S32 ? emu_take_flag(decoder, "sat", EMU_SAT) : 0;
    emu_declare_uniform(decoder, modifiers, type, 2);
    by_type adding = {add_16, modifiers->flags ? add_saturated : add_32, add_32, add_64, add_64, add_pairs, add_pairs};
    by_type subtracting = {sub_16, modifiers->flags ? sub_saturated : sub_32, sub_32, sub_64, sub_64, NULL, NULL};
    emu_computes_either(decoder, pick(type, operation == EMU_ADD ? adding : subtracting), sum);
    if (modifiers->flags) return;
    emu_flows(decoder, operation == EMU_SUB && emu_has_twin_sources(decoder) ? emu_constant_flow : sum_flow);
    emu_plays(decoder, operation == EMU_ADD ? EMU_SUM : EMU_DIFFERENCE, type);
}

static void decode_add(emu_decoder *decoder, emu_modifiers *modifiers) { decode_sum(decoder, modifiers, EMU_ADD); }

static void decode_sub(emu_decoder *decoder, emu_modifiers *modifiers) { decode_sum(decoder, modifiers, EMU_SUB); }

EMU_SCALAR(quotient) {
    if (!in->b) return UINT64_MAX;
    if (!in->is_signed) return in->a / in->b;
    return in->b == UINT64_MAX ? -in->a : (uint64_t)((int64_t)in->a / (int64_t)in->b);
}

EMU_SCALAR(remainder_of) { return in->b ? in->a - quotient_scalar(modifiers, in) * in->b : UINT64_MAX; }

// Most 64-bit divisions are of sizes and indices, which doubles hold. Any other goes lane by lane.
GH_INLINE void divide_longs(const emu_modifiers *modifiers, void *const *operand, emu_lanes active, bool is_remainder) {
    const uint64_t *a = operand[1], *b = operand[2], exponent = emu_double_bits(0x1p52);
    uint64_t *d = operand[0];
    _Alignas(64) uint32_t is_large[EMU_LANES];
    EMU_EACH_LANE (i) is_large[i] = (uint32_t)((a[i] | (b[i] - 1)) >> 51) != 0;
    if (emu_true_lanes(is_large) & active) {
        bool is_signed = emu_signature_of(modifiers).sources[0] == PTX_S64;
        EMU_EACH_OF (i, active) {
            emu_scalars in = {.a = a[i], .b = b[i], .is_signed = is_signed};
            d[i] = is_remainder ? remainder_of_scalar(modifiers, &in) : quotient_scalar(modifiers, &in);
        }
        return;
    }
    EMU_EACH_LANE (i) {
        double x = emu_double_from_bits(a[i] | exponent) - 0x1p52, y = emu_double_from_bits(b[i] | exponent) - 0x1p52;
        double whole = floor(x / y);
        d[i] = emu_double_bits((is_remainder ? x - whole * y : whole) + 0x1p52) ^ exponent;
    }
}

// clang-format off
EMU_FAST(div_64) { divide_longs(modifiers, operand, active, false); }
EMU_FAST(rem_64) { divide_longs(modifiers, operand, active, true); }
// clang-format on

static void decode_div(emu_decoder *decoder, emu_modifiers *modifiers) {
    if (decoded_elsewhere(decoder, modifiers, EMU_DIV)) return;
    ptx_type type = emu_take_type(decoder, EMU_INTEGER_TYPES);
    emu_declare_uniform(decoder, modifiers, type, 2);
    emu_computes_either(decoder, pick(type, (by_type){div_16, div_s32, div_u32, div_64, div_64, NULL, NULL}), quotient);
    emu_plays(decoder, EMU_DIVISION, type);
}

static void decode_rem(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_INTEGER_TYPES);
    emu_declare_uniform(decoder, modifiers, type, 2);
    emu_computes_either(decoder, pick(type, (by_type){rem_16, rem_s32, rem_u32, rem_64, rem_64, NULL, NULL}),
                        remainder_of);
    emu_plays(decoder, EMU_DIVISION, type);
}

EMU_SCALAR(extreme) {
    uint64_t result = emu_less(in->a, in->b, in->is_signed) == (modifiers->mode == EMU_MIN) ? in->a : in->b;
    return modifiers->flags & EMU_RELU && (int64_t)result < 0 ? 0 : result;
}

static void decode_extreme(emu_decoder *decoder, emu_modifiers *modifiers, emu_arithmetic operation) {
    if (decoded_elsewhere(decoder, modifiers, operation)) return;
    ptx_type type = emu_take_type(decoder, EMU_INTEGER_TYPES | PAIR_TYPES);
    modifiers->mode = operation;
    modifiers->flags = type == PTX_S32 || type == PTX_S16X2 ? emu_take_flag(decoder, "relu", EMU_RELU) : 0;
    emu_declare_uniform(decoder, modifiers, type, 2);
    by_type least = {min_16, modifiers->flags ? min_relu : min_s32, min_u32, min_s64, min_u64, min_s16x2, min_u16x2};
    by_type most = {max_16, modifiers->flags ? max_relu : max_s32, max_u32, max_s64, max_u64, max_s16x2, max_u16x2};
    emu_computes_either(decoder, pick(type, operation == EMU_MIN ? least : most), extreme);
}

static void decode_min(emu_decoder *decoder, emu_modifiers *modifiers) { decode_extreme(decoder, modifiers, EMU_MIN); }

static void decode_max(emu_decoder *decoder, emu_modifiers *modifiers) { decode_extreme(decoder, modifiers, EMU_MAX); }

EMU_SCALAR(change_sign) { return modifiers->mode == EMU_NEG || (int64_t)in->a < 0 ? -in->a : in->a; }

EMU_SCALAR_FLOW(negation_flow) { return emu_sum_flow(UINT64_MAX, 0, in->a, undefined->a); }

static void decode_sign(emu_decoder *decoder, emu_modifiers *modifiers, emu_arithmetic operation) {
    if (decoded_elsewhere(decoder, modifiers, operation)) return;
    ptx_type type = emu_take_type(decoder, EMU_SIGNED_TYPES);
    modifiers->mode = operation;
    emu_declare_uniform(decoder, modifiers, type, 1);
    emu_computes_either(decoder,
                        operation == EMU_NEG ? emu_by_width(type, neg_16, neg_32, neg_64)
                                             : emu_by_width(type, abs_16, abs_32, abs_64),
                        change_sign);
    if (operation != EMU_NEG) return;
    emu_flows(decoder, negation_flow);
    emu_plays(decoder, EMU_NEGATION, type);
}

static void decode_abs(emu_decoder *decoder, emu_modifiers *modifiers) { decode_sign(decoder, modifiers, EMU_ABS); }

static void decode_neg(emu_decoder *decoder, emu_modifiers *modifiers) { decode_sign(decoder, modifiers, EMU_NEG); }

EMU_SCALAR(sum_of_difference) {
    return in->c + (emu_less(in->a, in->b, in->is_signed) ? in->b - in->a : in->a - in->b);
}

static void decode_sad(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_INTEGER_TYPES);
    emu_declare_uniform(decoder, modifiers, type, 3);
    emu_computes_either(decoder, pick(type, (by_type){sad_16, sad_s32, sad_u32, sad_s64, sad_u64, NULL, NULL}),
                        sum_of_difference);
}

static const emu_opcode rows[] = {
    {"add", decode_add, "integers, 16x2, `.cc`; floats, packed and mixed; every rounding, `.ftz`, `.sat`"},
    {"sub", decode_sub, "integers, `.cc`; floats as for `add`"},
    {"div", decode_div, "integers (all ones for a zero divisor); f32 and f64 with every rounding, `.approx`, `.full`"},
    {"rem", decode_rem, "integers (all ones for a zero divisor)"},
    {"min", decode_min, "integers, 16x2, `.relu`; floats, `.NaN`, `.xorsign`, `.abs`, three sources"},
    {"max", decode_max, "as `min`"},
    {"abs", decode_abs, "signed integers; floats, packed too"},
    {"neg", decode_neg, "as `abs`"},
    {"sad", decode_sad, "integers"},
    {0},
};

const emu_opcode_group emu_integer_group = {"Arithmetic", rows};
