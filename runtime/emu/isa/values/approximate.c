// Approximate functions. The hardware's last bits are not documented, so these give the true value, rounded.
#include "runtime/emu/isa/values/approximate.h"
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/real.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef enum function { RSQRT, SIN, COS, LG2, EX2, TANH } function;

static const double integer_maker = 0x1.8p52; // adding it leaves an integer in the lowest bits

#define EACH_TERM(term, first, last, step) \
    _Pragma("GCC unroll 10") for (int term = (first); term >= (last); term -= (step))

// (ln 2)^k / k!
static const double power_terms[] = {1,
                                     0x1.62e42fefa39efp-1,
                                     0x1.ebfbdff82c58ep-3,
                                     0x1.c6b08d704a0bfp-5,
                                     0x1.3b2ab6fba4e77p-7,
                                     0x1.5d87fe78a6730p-10,
                                     0x1.430912f86c786p-13,
                                     0x1.ffcbfc588b0c5p-17,
                                     0x1.62c0223a5c822p-20,
                                     0x1.b5253d395e7c1p-24};

// 2^x is 2^n times 2^r, for the nearest integer n; ten terms of the series for 2^r give 37 bits.
GH_INLINE float power_of_two(float x) {
    double bounded = fabsf(x) > 160 ? copysignf(160, x) : x, shifted = bounded + integer_maker;
    double r = bounded - (shifted - integer_maker), series = power_terms[9];
    EACH_TERM(term, 8, 0, 1) series = series * r + power_terms[term];
    return (float)(series * emu_double_from_bits((emu_double_bits(shifted) + 1023) << 52));
}

EMU_UNARY(ex2_f32, uint32_t, float, emu_f32_result(power_of_two(a), modifiers->flags))

#ifdef __x86_64__
#define EACH(i, count) _Pragma("GCC unroll 8") for (size_t i = 0; i < (count); i++)

// Fusing the products changes no float's result. 2^r can be rounded before it is scaled, unless that makes it
// subnormal.
EMU_THREADED_AVX2(ex2_avx2) {
    const __m256 *a = operand[1];
    __m256d r[8], series[8];
    __m256 n[4], is_unusual = _mm256_setzero_ps();
    EACH(i, 4) {
        __m256 x = _mm256_max_ps(a[i], _mm256_set1_ps(-152));
        __m256 is_tiny = _mm256_cmp_ps(x, _mm256_set1_ps(-125), _CMP_LT_OQ);
        is_unusual =
            _mm256_or_ps(is_unusual, _mm256_and_ps(is_tiny, _mm256_cmp_ps(x, _mm256_set1_ps(-152), _CMP_GT_OQ)));
        is_unusual = _mm256_or_ps(is_unusual, _mm256_cmp_ps(a[i], _mm256_set1_ps(127), _CMP_NLE_UQ));
        n[i] = _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
        __m256 rest = _mm256_sub_ps(x, n[i]);
        r[2 * i] = _mm256_cvtps_pd(_mm256_castps256_ps128(rest));
        r[2 * i + 1] = _mm256_cvtps_pd(_mm256_extractf128_ps(rest, 1));
    }
    if (_mm256_movemask_ps(is_unusual)) {
        ex2_f32_body(modifiers, operand, active, level);
        return;
    }
    EACH(half, 2) {
        EACH(i, 4) series[4 * half + i] = _mm256_set1_pd(power_terms[9]);
        EACH_TERM(term, 8, 0, 1)
        EACH(i, 4)
        series[4 * half + i] =
            _mm256_fmadd_pd(series[4 * half + i], r[4 * half + i], _mm256_set1_pd(power_terms[term]));
    }
    EACH(i, 4) {
        __m256i exponent =
            _mm256_cvtps_epi32(_mm256_max_ps(_mm256_add_ps(n[i], _mm256_set1_ps(127)), _mm256_setzero_ps()));
        __m256 rounded = _mm256_set_m128(_mm256_cvtpd_ps(series[2 * i + 1]), _mm256_cvtpd_ps(series[2 * i]));
        ((__m256 *)operand[0])[i] = _mm256_mul_ps(rounded, _mm256_castsi256_ps(_mm256_slli_epi32(exponent, 23)));
    }
}

// What is too small for a float is made 0 before it is rounded, which would be slow.
EMU_THREADED_AVX512(ex2_avx512) {
    __m512d r[4], n[4], series[4];
    __mmask8 counts[4];
    EACH(i, 4) {
        __m512d x = _mm512_min_pd(_mm512_set1_pd(160), _mm512_cvtps_pd(((const __m256 *)operand[1])[i]));
        counts[i] = _mm512_cmp_pd_mask(x, _mm512_set1_pd(-152), _CMP_NLE_UQ);
        r[i] = _mm512_reduce_pd(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
        n[i] = _mm512_sub_pd(x, r[i]);
        series[i] = _mm512_set1_pd(power_terms[9]);
    }
    EACH_TERM(term, 8, 0, 1)
    EACH(i, 4) series[i] = _mm512_fmadd_pd(series[i], r[i], _mm512_set1_pd(power_terms[term]));
    __m256 powers[4];
    EACH(i, 4) powers[i] = _mm512_cvtpd_ps(_mm512_maskz_scalef_pd(counts[i], series[i], n[i]));
    __m512i least = _mm512_set1_epi32(modifiers->flags ? 0x00800000 : 0);
    EACH(i, 2) {
        __m512 both = _mm512_insertf32x8(_mm512_castps256_ps512(powers[2 * i]), powers[2 * i + 1], 1);
        __m512i kept = _mm512_maskz_mov_epi32(_mm512_cmpge_epu32_mask((__m512i)both, least), (__m512i)both);
        ((__m512i *)operand[0])[i] =
            _mm512_mask_set1_epi32(kept, _mm512_cmp_ps_mask(both, both, _CMP_UNORD_Q), (int)EMU_F32_NAN);
    }
}
#else
static const emu_fast *const ex2_avx2 = NULL, *const ex2_avx512 = NULL;
#endif

GH_INLINE float inverse_root(float x) { return (float)(1 / sqrt((double)x)); }

// clang-format off
EMU_UNARY(rsqrt_f32, uint32_t, uint32_t, emu_f32_result(inverse_root(emu_f32_source(a, modifiers->flags)), false))
EMU_UNARY(rsqrt_f64, double, double, 1 / sqrt(a))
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

// The estimates below are within 2^-36 of the true value, or NaN. That nearly always settles how it rounds, and so
// gives what `evaluate` does. The lanes that are left go to it.

static const double inverse_factorials[] = {1,
                                            1,
                                            1 / 2.,
                                            1 / 6.,
                                            1 / 24.,
                                            1 / 120.,
                                            1 / 720.,
                                            1 / 5040.,
                                            1 / 40320.,
                                            1 / 362880.,
                                            1 / 3628800.,
                                            1 / 39916800.,
                                            1 / 479001600.,
                                            1 / 6227020800.,
                                            1 / 87178291200.,
                                            1 / 1307674368000.,
                                            1 / 20922789888000.,
                                            1 / 355687428096000.};

// x is r + k pi, or for a cosine r + (k - 1/2) pi. The first part of pi has few enough bits for an exact product.
GH_INLINE double estimate_sine(double x, bool is_cosine) {
    double shifted = x * M_1_PI + (is_cosine ? 0.5 : 0) + integer_maker;
    double turns = shifted - integer_maker - (is_cosine ? 0.5 : 0);
    double r = x - turns * 0x1.921fb544p1 - turns * 0x1.0b4611a626331p-33, series = 0;
    EACH_TERM(term, 17, 1, 2) series = inverse_factorials[term] - series * (r * r);
    double result = emu_double_from_bits(emu_double_bits(r * series) ^ emu_double_bits(shifted) << 63);
    return fabs(x) < 0x1p17 ? result : NAN;
}

// x is m 2^e with m near 1, and ln m is twice the inverse hyperbolic tangent of s.
GH_INLINE double estimate_logarithm(double x) {
    uint64_t biased = (emu_double_bits(x) + emu_double_bits(1) - emu_double_bits(M_SQRT1_2)) >> 52;
    double m = emu_double_from_bits(emu_double_bits(x) - ((biased - 1023) << 52)), s = (m - 1) / (m + 1), series = 0;
    EACH_TERM(term, 13, 1, 2) series = 2 * M_LOG2E / term + series * (s * s);
    double exponent = emu_double_from_bits(biased | emu_double_bits(0x1p52)) - (0x1p52 + 1023);
    return (x > 0) & (x < INFINITY) ? exponent + s * series : NAN;
}

// 2^x less `taken`, without the loss that subtracting afterwards would bring.
GH_INLINE double estimate_power(double x, double taken) {
    double bounded = fabs(x) > 160 ? copysign(160, x) : x, shifted = bounded + integer_maker;
    double y = (bounded - (shifted - integer_maker)) * M_LN2, series = 0;
    EACH_TERM(term, 10, 1, 1) series = (inverse_factorials[term] + series) * y;
    double scale = emu_double_from_bits((emu_double_bits(shifted) + 1023) << 52);
    return series * scale + (scale - taken);
}

GH_INLINE double estimate_tanh(double x) {
    double growth = estimate_power(fabs(x) * (2 * M_LOG2E), 1);
    return copysign(growth / (growth + 2), x);
}

GH_INLINE void estimate(function which, const float *x, double *out) {
    switch (which) {
    case SIN:
        EMU_EACH_LANE (i) out[i] = estimate_sine(x[i], false);
        break;
    case COS:
        EMU_EACH_LANE (i) out[i] = estimate_sine(x[i], true);
        break;
    case LG2:
        EMU_EACH_LANE (i) out[i] = estimate_logarithm(x[i]);
        break;
    case EX2:
        EMU_EACH_LANE (i) out[i] = estimate_power(x[i], 0);
        break;
    default:
        EMU_EACH_LANE (i) out[i] = estimate_tanh(x[i]);
        break;
    }
}

GH_INLINE void round_to_f32(const double *estimates, bool flush, uint32_t *out, uint32_t *is_open) {
    EMU_EACH_LANE (i) {
        float below = (float)(estimates[i] * (1 - 0x1p-34)), above = (float)(estimates[i] * (1 + 0x1p-34));
        out[i] = emu_flush_f32(gh_float_bits(below), flush);
        is_open[i] = below != above;
    }
}

// By way of a float, which settles nothing if it is subnormal, or within a unit of half way between two halves.
GH_INLINE void round_to_half(const double *estimates, bool is_bf16, bool flush, uint32_t *out, uint32_t *is_open) {
    EMU_EACH_LANE (i) {
        float value = (float)estimates[i];
        uint32_t below = emu_half_bits(value * (1 - 0x1p-22F), is_bf16),
                 above = emu_half_bits(value * (1 + 0x1p-22F), is_bf16);
        out[i] = below & (is_bf16 ? 0x7F80 : 0x7C00) || !flush ? below : below & 0x8000;
        is_open[i] = (below != above) | isnan(value) | ((fabsf(value) < 0x1p-126F) & (fabsf(value) > 0x1p-140F));
    }
}

EMU_FAST(any_function) {
    _Alignas(64) float x[EMU_LANES];
    _Alignas(64) double estimates[EMU_LANES];
    _Alignas(64) uint32_t d[EMU_LANES] = {0}, results[EMU_LANES], is_open[EMU_LANES];
    const emu_float_bits format = emu_float_bits_of(modifiers);
    const uint32_t *a = operand[1];
    bool flush = modifiers->flags & EMU_FTZ;
    for (unsigned part = 0; part < format.parts; part++) {
        EMU_EACH_LANE (i) x[i] = gh_float_from_bits(emu_top_aligned(format, a[i], part));
        if (modifiers->type == PTX_F16)
            EMU_EACH_LANE (i) x[i] = emu_half_value(gh_float_bits(x[i]) >> 16, false);
        estimate(modifiers->mode, x, estimates);
        if (modifiers->type == PTX_F32) round_to_f32(estimates, flush, results, is_open);
        if (modifiers->type == PTX_F16) round_to_half(estimates, false, flush, results, is_open);
        if (modifiers->type == PTX_BF16) round_to_half(estimates, true, flush, results, is_open);
        EMU_EACH_OF (i, emu_true_lanes(is_open) & active)
            results[i] = (uint32_t)evaluate_scalar(modifiers, &(emu_scalars){.a = a[i] >> 16 * part});
        EMU_EACH_LANE (i) d[i] |= results[i] << 16 * part;
    }
    memcpy(operand[0], d, sizeof d);
}

GH_INLINE double upper_word(uint64_t bits) {
    double value = emu_double_from_bits(bits & UINT64_C(0xFFFFFFFF00000000));
    return fabs(value) < 0x1p-1022 ? copysign(0, value) : value;
}

// Only the upper 32 bits of the source count, and only those of the result are set.
EMU_SCALAR(coarse_inverse) {
    double a = upper_word(in->a), result = modifiers->mode ? 1 / sqrt(a) : 1 / a;
    if (isnan(result)) return UINT64_C(0x7FFFFFFF00000000);
    return emu_double_bits(upper_word(emu_double_bits(result) + (UINT64_C(1) << 31)));
}

EMU_UNARY(coarse_f64, uint64_t, uint64_t, coarse_inverse_scalar(modifiers, &(emu_scalars){.a = a}))

EMU_SCALAR_FLOW(coarse_flow) { return emu_all_if(undefined->a >> 32) << 32; }

void emu_decode_coarse_f64(emu_decoder *decoder, emu_modifiers *modifiers, bool root) {
    modifiers->mode = root;
    emu_declare_uniform(decoder, modifiers, PTX_F64, 1);
    emu_computes_either(decoder, coarse_f64, coarse_inverse);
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
    if (which == EX2 && type == PTX_F32) {
        emu_computes_either(decoder, ex2_f32, NULL);
        emu_prefers(decoder, ex2_avx2);
        emu_prefers(decoder, ex2_avx512);
        return;
    }
    emu_computes_either(decoder, which == RSQRT ? emu_by_width(type, NULL, rsqrt_f32, rsqrt_f64) : any_function,
                        evaluate);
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
