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
// clang-format on

static const emu_fast *by_sign(ptx_type type, const emu_fast *for_s32, const emu_fast *for_u32) {
    return emu_by_width(type, type == PTX_S32 ? for_s32 : for_u32, NULL);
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
    const emu_fast *fast =
        operation == EMU_ADD ? emu_by_width(type, add_32, add_64) : emu_by_width(type, sub_32, sub_64);
    emu_computes_either(decoder, modifiers->flags ? NULL : fast, sum);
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

static void decode_div(emu_decoder *decoder, emu_modifiers *modifiers) {
    if (decoded_elsewhere(decoder, modifiers, EMU_DIV)) return;
    ptx_type type = emu_take_type(decoder, EMU_INTEGER_TYPES);
    emu_declare_uniform(decoder, modifiers, type, 2);
    emu_computes_either(decoder, by_sign(type, div_s32, div_u32), quotient);
    emu_plays(decoder, EMU_DIVISION, type);
}

static void decode_rem(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_INTEGER_TYPES);
    emu_declare_uniform(decoder, modifiers, type, 2);
    emu_computes_either(decoder, by_sign(type, rem_s32, rem_u32), remainder_of);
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
    const emu_fast *fast = operation == EMU_MIN ? by_sign(type, min_s32, min_u32) : by_sign(type, max_s32, max_u32);
    emu_computes_either(decoder, modifiers->flags ? NULL : fast, extreme);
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
    emu_computes_either(decoder, operation == EMU_NEG && type == PTX_S32 ? neg_32 : NULL, change_sign);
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
    emu_declare_uniform(decoder, modifiers, emu_take_type(decoder, EMU_INTEGER_TYPES), 3);
    emu_computes(decoder, sum_of_difference);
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
