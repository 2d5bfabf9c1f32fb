// Float arithmetic in every type and rounding.
//
// Below f64 it is done in doubles. They have more than twice the precision, so rounding twice gives what rounding once
// would, except in a fused multiply-add.
#include "runtime/emu/isa/values/float.h"
#include "runtime/emu/isa/values/approximate.h"
#include "runtime/emu/isa/values/float_fast.h"
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/real.h"

// In the mixed forms, the last source has the result's type.
static double addend(const emu_modifiers *modifiers, uint64_t bits) {
    return modifiers->type == modifiers->source_type ? emu_real_source(modifiers, bits)
                                                     : emu_real_value(modifiers->type, bits);
}

static double fused(const emu_modifiers *modifiers, double a, double b, double c) {
    if (modifiers->type == PTX_F64) return fma(a, b, c);
    return modifiers->type == PTX_F32 ? fmaf((float)a, (float)b, (float)c)
                                      : emu_fma_to_odd((float)a, (float)b, (float)c);
}

EMU_SCALAR(arithmetic) {
    double a = emu_real_source(modifiers, in->a);
    switch (modifiers->mode) {
    case EMU_ADD: return emu_real_result(modifiers, a + addend(modifiers, in->b));
    case EMU_SUB: return emu_real_result(modifiers, a - addend(modifiers, in->b));
    case EMU_MUL: return emu_real_result(modifiers, a * emu_real_source(modifiers, in->b));
    case EMU_FMA:
        return emu_real_result(modifiers,
                               fused(modifiers, a, emu_real_source(modifiers, in->b), addend(modifiers, in->c)));
    case EMU_DIV: return emu_real_result(modifiers, a / emu_real_source(modifiers, in->b));
    case EMU_RCP: return emu_real_result(modifiers, 1 / a);
    default: return emu_real_result(modifiers, sqrt(a));
    }
}

static void decode_arithmetic(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_real_type(decoder, modifiers, EMU_REAL_TYPES | EMU_HALF_TYPES | EMU_TYPE(PTX_F32X2));
    bool is_half = EMU_TYPE(type) & EMU_HALF_TYPES, fuses = modifiers->mode == EMU_FMA;
    if (is_half)
        emu_take(decoder, "rn");
    else if (!emu_take_rounding(decoder, modifiers) && !strcmp(emu_instruction_text(decoder)->spelling->opcode, "fma"))
        emu_reject(decoder, "it needs a rounding modifier");
    if (type == PTX_F32 || modifiers->type == PTX_F16) modifiers->flags |= emu_take_flag(decoder, "sat", EMU_SAT);
    if (is_half && fuses) modifiers->flags |= emu_take_flag(decoder, "relu", EMU_RELU);

    unsigned mixed = type == PTX_F32 && modifiers->mode != EMU_MUL && !(modifiers->flags & EMU_FTZ)
                         ? emu_take_choice(decoder, "f16 bf16")
                         : 0;
    if (mixed) modifiers->source_type = mixed == 1 ? PTX_F16 : PTX_BF16;
    ptx_type narrow = mixed ? modifiers->source_type : type;
    emu_declare(decoder, modifiers,
                (emu_signature){{type}, {narrow, fuses ? narrow : type, fuses ? type : PTX_NO_TYPE}});
    emu_computes_float(decoder, modifiers, type, arithmetic);
}

// The hardware multiplies by a reciprocal, which is zero for the largest divisors.
GH_INLINE uint32_t quick_quotient(uint32_t a_bits, uint32_t b_bits, bool flush) {
    float a = emu_f32_source(a_bits, flush), b = emu_f32_source(b_bits, flush);
    return emu_f32_result(a / (fabsf(b) > 0x1p126F ? copysignf(INFINITY, b) : b), flush);
}

EMU_BINARY(div_approx, uint32_t, uint32_t, uint32_t, quick_quotient(a, b, modifiers->flags))

// div, rcp and sqrt. Their approximate forms give the correctly rounded result.
static void decode_inverse(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_real_type(decoder, modifiers, EMU_REAL_TYPES);
    bool divides = modifiers->mode == EMU_DIV, approximate = emu_take(decoder, "approx");
    if (approximate && type == PTX_F64 && modifiers->mode == EMU_RCP && emu_take(decoder, "ftz")) {
        emu_decode_coarse_f64(decoder, modifiers, false);
        return;
    }
    bool named =
        approximate || (divides && emu_take(decoder, "full")) ? type == PTX_F32 : emu_take_rounding(decoder, modifiers);
    if (!named) emu_reject(decoder, "it needs a rounding modifier");
    emu_declare_uniform(decoder, modifiers, type, divides ? 2 : 1);
    if (divides && approximate)
        emu_computes_either(decoder, div_approx, NULL);
    else
        emu_computes_float(decoder, modifiers, type, arithmetic);
}

static double pick_extreme(const emu_modifiers *modifiers, double a, double b) {
    if (modifiers->flags & EMU_MAGNITUDES) {
        a = fabs(a);
        b = fabs(b);
    }
    if (isnan(a) && isnan(b)) return a + b;
    if (isnan(a) || isnan(b)) return !isnan(a) == !(modifiers->flags & EMU_KEEPS_NAN) ? a : b;
    bool less = a == b ? signbit(a) : a < b;
    return less == (modifiers->mode == EMU_MIN) ? a : b;
}

EMU_SCALAR(extreme) {
    double result = pick_extreme(modifiers, emu_real_source(modifiers, in->a), emu_real_source(modifiers, in->b));
    if (modifiers->flags & EMU_THREE_SOURCES)
        result = pick_extreme(modifiers, result, emu_real_source(modifiers, in->c));
    if (modifiers->flags & EMU_XOR_SIGNS && (in->a ^ in->b) >> (in->bits - 1)) result = -result;
    return emu_real_result(modifiers, result);
}

static void decode_extreme(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_real_type(decoder, modifiers, EMU_REAL_TYPES | EMU_HALF_TYPES);
    bool three = type == PTX_F32 && emu_instruction_text(decoder)->operand_count == 4;
    if (type != PTX_F64) modifiers->flags |= emu_take_flag(decoder, "NaN", EMU_KEEPS_NAN);
    if (three)
        modifiers->flags |= EMU_THREE_SOURCES | emu_take_flag(decoder, "abs", EMU_MAGNITUDES);
    else if (type != PTX_F64 && emu_take(decoder, "abs"))
        modifiers->flags |= EMU_MAGNITUDES | EMU_XOR_SIGNS;
    if (modifiers->flags & EMU_XOR_SIGNS) emu_require_choice(decoder, "xorsign");
    emu_declare_uniform(decoder, modifiers, type, three ? 3 : 2);
    emu_computes_float(decoder, modifiers, type, extreme);
}

static uint64_t sign_bit(const emu_scalars *in) { return UINT64_C(1) << (in->bits - 1); }

// A NaN keeps its payload.
EMU_SCALAR(change_sign) {
    uint64_t a = emu_real_source(modifiers, in->a) == 0 ? in->a & sign_bit(in) : in->a;
    if (modifiers->type == PTX_F64 && modifiers->mode == EMU_ABS && isnan(emu_double_from_bits(a))) return a;
    return modifiers->mode == EMU_NEG ? a ^ sign_bit(in) : a & ~sign_bit(in);
}

static void decode_sign(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_real_type(decoder, modifiers, EMU_REAL_TYPES | EMU_HALF_TYPES);
    emu_declare_uniform(decoder, modifiers, type, 1);
    emu_computes_float(decoder, modifiers, type, change_sign);
}

void emu_decode_float(emu_decoder *decoder, emu_modifiers *modifiers, emu_arithmetic operation) {
    modifiers->mode = operation;
    if (operation <= EMU_FMA)
        decode_arithmetic(decoder, modifiers);
    else if (operation == EMU_MIN || operation == EMU_MAX)
        decode_extreme(decoder, modifiers);
    else if (operation == EMU_ABS || operation == EMU_NEG)
        decode_sign(decoder, modifiers);
    else
        decode_inverse(decoder, modifiers);
}

static void decode_fma(emu_decoder *decoder, emu_modifiers *modifiers) {
    emu_decode_float(decoder, modifiers, EMU_FMA);
}

static void decode_rcp(emu_decoder *decoder, emu_modifiers *modifiers) {
    emu_decode_float(decoder, modifiers, EMU_RCP);
}

static void decode_sqrt(emu_decoder *decoder, emu_modifiers *modifiers) {
    emu_decode_float(decoder, modifiers, EMU_SQRT);
}

EMU_SCALAR(copy_sign) { return (in->a & sign_bit(in)) | (in->b & ~sign_bit(in)); }

EMU_BINARY(copysign_f32, uint32_t, uint32_t, uint32_t, (a & EMU_F32_SIGN) | (b & ~EMU_F32_SIGN))
EMU_BINARY(copysign_f64, double, double, double, copysign(b, a))

EMU_SCALAR_FLOW(copy_sign_flow) { return copy_sign_scalar(modifiers, undefined); }

static void decode_copysign(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_REAL_TYPES);
    emu_declare_uniform(decoder, modifiers, type, 2);
    emu_computes_either(decoder, emu_by_width(type, NULL, copysign_f32, copysign_f64), copy_sign);
    emu_flows(decoder, copy_sign_flow);
}

// In the order of the modifiers below. Zero counts as normal.
EMU_SCALAR(test_property) {
    double a = emu_real_value(modifiers->type, in->a);
    bool subnormal = a != 0 && fabs(a) < (modifiers->type == PTX_F32 ? 0x1p-126 : 0x1p-1022);
    const bool properties[] = {isfinite(a), isinf(a), !isnan(a), isnan(a), isfinite(a) && !subnormal, subnormal};
    return properties[modifiers->mode];
}

// A bit for each of those properties.
GH_INLINE uint32_t properties_of(bool is_subnormal, bool is_infinite, bool is_nan) {
    return gh_select_bits(is_nan, 0x08, gh_select_bits(is_infinite, 0x06, gh_select_bits(is_subnormal, 0x25, 0x15)));
}

// clang-format off
EMU_UNARY(testp_f32, uint32_t, float, properties_of((a != 0) & (fabsf(a) < 0x1p-126F), fabsf(a) == INFINITY, isnan(a)) >> modifiers->mode & 1)
EMU_UNARY(testp_f64, uint32_t, double, properties_of((a != 0) & (fabs(a) < 0x1p-1022), fabs(a) == INFINITY, isnan(a)) >> modifiers->mode & 1)
// clang-format on

static void decode_testp(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = (uint8_t)emu_require_choice(decoder, "finite infinite number notanumber normal subnormal");
    modifiers->type = emu_take_type(decoder, EMU_REAL_TYPES);
    emu_declare(decoder, modifiers, (emu_signature){{PTX_PRED}, {modifiers->type}});
    emu_computes_either(decoder, emu_by_width(modifiers->type, NULL, testp_f32, testp_f64), test_property);
}

static const emu_opcode rows[] = {
    {"fma", decode_fma, "floats, packed and mixed; every rounding, `.ftz`, `.sat`, `.relu`; not `.oob`"},
    {"rcp", decode_rcp, "f32 and f64 with every rounding, `.approx`, `.ftz`"},
    {"sqrt", decode_sqrt, "f32 and f64 with every rounding, `.approx`, `.ftz`"},
    {"copysign", decode_copysign, "f32, f64"},
    {"testp", decode_testp, "f32, f64"},
    {0},
};

const emu_opcode_group emu_float_group = {"Floating point", rows};
