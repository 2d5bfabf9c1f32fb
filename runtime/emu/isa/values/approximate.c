// Approximate functions. The hardware's last bits are not documented, so these give the true value, rounded.
#include "runtime/emu/isa/values/approximate.h"
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/real.h"

typedef enum function { RSQRT, SIN, COS, LG2, EX2, TANH } function;

// 2^x is 2^n times e^y, for the nearest integer n; ten terms of the series for e^y give 37 bits.
GH_INLINE float power_of_two(float x) {
    const double integer_maker = 0x1.8p52; // adding it leaves an integer in the lowest bits
    double bounded = fabsf(x) > 160 ? copysignf(160, x) : x, shifted = bounded + integer_maker;
    double y = (bounded - (shifted - integer_maker)) * M_LN2, series = 1;
    for (int term = 9; term > 0; term--) series = 1 + series * (y * (1.0 / term));
    return (float)(series * emu_double_from_bits((emu_double_bits(shifted) + 1023) << 52));
}

GH_INLINE float inverse_root(float x) { return (float)(1 / sqrt((double)x)); }

// clang-format off
EMU_UNARY(ex2_f32, uint32_t, uint32_t, emu_f32_result(power_of_two(emu_f32_source(a, modifiers->flags)), modifiers->flags))
EMU_UNARY(rsqrt_f32, uint32_t, uint32_t, emu_f32_result(inverse_root(emu_f32_source(a, modifiers->flags)), false))
// clang-format on

EMU_SCALAR(evaluate) {
    double a = emu_real_source(modifiers, in->a);
    switch ((function)modifiers->mode) {
    case RSQRT: return emu_real_result(modifiers, 1 / sqrt(a));
    case SIN: return emu_real_result(modifiers, sin(a));
    case COS: return emu_real_result(modifiers, cos(a));
    case LG2: return emu_real_result(modifiers, log2(a));
    case EX2: return emu_real_result(modifiers, exp2(a));
    default: return emu_real_result(modifiers, tanh(a));
    }
}

static double upper_word(uint64_t bits) {
    double value = emu_double_from_bits(bits & UINT64_C(0xFFFFFFFF00000000));
    return fabs(value) < 0x1p-1022 ? copysign(0, value) : value;
}

// Only the upper 32 bits of the source count, and only those of the result are set.
EMU_SCALAR(coarse_inverse) {
    double a = upper_word(in->a), result = modifiers->mode ? 1 / sqrt(a) : 1 / a;
    if (isnan(result)) return UINT64_C(0x7FFFFFFF00000000);
    return emu_double_bits(upper_word(emu_double_bits(result) + (UINT64_C(1) << 31)));
}

EMU_SCALAR_FLOW(coarse_flow) { return emu_all_if(undefined->a >> 32) << 32; }

void emu_decode_coarse_f64(emu_decoder *decoder, emu_modifiers *modifiers, bool root) {
    modifiers->mode = root;
    emu_declare_uniform(decoder, modifiers, PTX_F64, 1);
    emu_computes(decoder, coarse_inverse);
    emu_flows(decoder, coarse_flow);
}

static void decode_function(emu_decoder *decoder, emu_modifiers *modifiers, function which, emu_types other_types) {
    emu_require_choice(decoder, "approx");
    ptx_type type = emu_take_real_type(decoder, modifiers, EMU_TYPE(PTX_F32) | other_types);
    if (type == PTX_F64 && emu_take(decoder, "ftz")) {
        emu_decode_coarse_f64(decoder, modifiers, true);
        return;
    }
    if (which == EX2 && modifiers->type == PTX_BF16) modifiers->flags |= emu_take_flag(decoder, "ftz", EMU_FTZ);
    modifiers->mode = which;
    emu_declare_uniform(decoder, modifiers, type, 1);
    const emu_fast *fast = which == EX2 ? ex2_f32 : which == RSQRT ? rsqrt_f32 : NULL;
    emu_computes_either(decoder, type == PTX_F32 ? fast : NULL, evaluate);
}

static void decode_rsqrt(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_function(decoder, modifiers, RSQRT, EMU_TYPE(PTX_F64));
}

static void decode_sin(emu_decoder *decoder, emu_modifiers *modifiers) { decode_function(decoder, modifiers, SIN, 0); }

static void decode_cos(emu_decoder *decoder, emu_modifiers *modifiers) { decode_function(decoder, modifiers, COS, 0); }

static void decode_lg2(emu_decoder *decoder, emu_modifiers *modifiers) { decode_function(decoder, modifiers, LG2, 0); }

static void decode_ex2(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_function(decoder, modifiers, EX2, EMU_HALF_TYPES);
}

static void decode_tanh(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_function(decoder, modifiers, TANH, EMU_HALF_TYPES);
}

static const emu_opcode rows[] = {
    {"rsqrt", decode_rsqrt, "f32, f64, `.ftz`"},
    {"sin", decode_sin, "f32, `.ftz`"},
    {"cos", decode_cos, "f32, `.ftz`"},
    {"lg2", decode_lg2, "f32, `.ftz`"},
    {"ex2", decode_ex2, "f32, f16 and bf16, packed too, `.ftz`"},
    {"tanh", decode_tanh, "f32, f16 and bf16, packed too"},
    {0},
};

const emu_opcode_group emu_approximate_group = {"Approximate functions", rows};
