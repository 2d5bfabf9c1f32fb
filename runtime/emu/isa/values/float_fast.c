#include "runtime/emu/isa/values/float_fast.h"
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/real.h"
#include "runtime/emu/isa/values/values.h"

// A NaN loses to a number, and -0 is less than +0.
GH_INLINE float extreme(float a, float b, bool least) {
    uint32_t tie = least ? gh_float_bits(a) | gh_float_bits(b) : gh_float_bits(a) & gh_float_bits(b);
    bool takes_a = isnan(b) | (least ? a < b : a > b);
    return gh_float_from_bits(gh_select_bits(a == b, tie, gh_select_bits(takes_a, gh_float_bits(a), gh_float_bits(b))));
}

GH_INLINE float compute(emu_arithmetic operation, float a, float b, float c) {
    switch (operation) {
    case EMU_ADD: return a + b;
    case EMU_SUB: return a - b;
    case EMU_MUL: return a * b;
    case EMU_FMA: return fmaf(a, b, c);
    case EMU_DIV: return a / b;
    case EMU_RCP: return 1 / a;
    case EMU_SQRT: return sqrtf(a);
    default: return extreme(a, b, operation == EMU_MIN);
    }
}

// A source that the operation lacks stands as the one before it.
GH_INLINE const uint32_t *source(void *const *operand, emu_arithmetic operation, unsigned number) {
    unsigned count = operation == EMU_FMA ? 3 : operation >= EMU_RCP ? 1 : 2;
    return operand[GH_MIN(number, count)];
}

GH_INLINE void run_f32(void *const *operand, emu_arithmetic operation, bool flush) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1], *b = source(operand, operation, 2), *c = source(operand, operation, 3);
    EMU_EACH_LANE (i) {
        float result =
            compute(operation, emu_f32_source(a[i], flush), emu_f32_source(b[i], flush), emu_f32_source(c[i], flush));
        d[i] = emu_f32_result(result, flush);
    }
}

GH_INLINE void each_f32(const emu_modifiers *modifiers, void *const *operand, emu_arithmetic operation) {
    if (modifiers->flags & EMU_FTZ)
        run_f32(operand, operation, true);
    else
        run_f32(operand, operation, false);
}

GH_INLINE float fma_to_odd(float a, float b, float c) {
    double product = (double)a * b, sum = product + c, c_part = sum - product;
    double lost = (product - (sum - c_part)) + (c - c_part);
    float nearest = (float)sum;
    double excess = (sum - nearest) + lost;
    uint32_t bits = gh_float_bits(nearest);
    uint32_t overshot = (excess < 0) ^ bits >> 31;
    return gh_float_from_bits(gh_select_bits(isfinite(nearest) & (excess != 0), (bits - overshot) | 1, bits));
}

float emu_fma_to_odd(float a, float b, float c) { return fma_to_odd(a, b, c); }

// A float holds a sum or product of halves closely enough for a second rounding to do no harm.
GH_INLINE uint32_t compute_half(emu_arithmetic operation, bool is_bf16, uint32_t a, uint32_t b, uint32_t c) {
    float x = emu_half_value(a, is_bf16), y = emu_half_value(b, is_bf16), z = emu_half_value(c, is_bf16);
    return emu_half_bits(operation == EMU_FMA ? fma_to_odd(x, y, z) : compute(operation, x, y, z), is_bf16);
}

GH_INLINE void run_halves(void *const *operand, emu_arithmetic operation, bool is_bf16, unsigned count) {
    const uint32_t *a = operand[1], *b = operand[2], *c = source(operand, operation, 3);
    uint32_t d[EMU_LANES] = {0};
    for (unsigned shift = 0; shift < 16 * count; shift += 16) {
        EMU_EACH_LANE (i)
            d[i] |= compute_half(operation, is_bf16, a[i] >> shift, b[i] >> shift, c[i] >> shift) << shift;
    }
    memcpy(operand[0], d, sizeof d);
}

GH_INLINE void each_half(const emu_modifiers *modifiers, void *const *operand, emu_arithmetic operation) {
    unsigned count = emu_is_packed(emu_signature_of(modifiers).results[0]) ? 2 : 1;
    if (modifiers->type == PTX_BF16)
        run_halves(operand, operation, true, count);
    else
        run_halves(operand, operation, false, count);
}

// clang-format off
EMU_THREADED(add_f32) { each_f32(modifiers, operand, EMU_ADD); }
EMU_THREADED(sub_f32) { each_f32(modifiers, operand, EMU_SUB); }
EMU_THREADED(mul_f32) { each_f32(modifiers, operand, EMU_MUL); }
EMU_THREADED(fma_f32) { each_f32(modifiers, operand, EMU_FMA); }
EMU_THREADED(div_f32) { each_f32(modifiers, operand, EMU_DIV); }
EMU_THREADED(min_f32) { each_f32(modifiers, operand, EMU_MIN); }
EMU_THREADED(max_f32) { each_f32(modifiers, operand, EMU_MAX); }
EMU_THREADED(rcp_f32) { each_f32(modifiers, operand, EMU_RCP); }
EMU_THREADED(sqrt_f32) { each_f32(modifiers, operand, EMU_SQRT); }
EMU_UNARY(abs_f32, uint32_t, uint32_t, emu_flush_f32(a, modifiers->flags) & ~EMU_F32_SIGN)
EMU_UNARY(neg_f32, uint32_t, uint32_t, emu_flush_f32(a, modifiers->flags) ^ EMU_F32_SIGN)

EMU_BINARY(add_f64, double, double, double, a + b)
EMU_BINARY(sub_f64, double, double, double, a - b)
EMU_BINARY(mul_f64, double, double, double, (a * b))
EMU_BINARY(div_f64, double, double, double, a / b)
EMU_TERNARY(fma_f64, double, double, double, fma(a, b, c))

EMU_THREADED(add_half) { each_half(modifiers, operand, EMU_ADD); }
EMU_THREADED(sub_half) { each_half(modifiers, operand, EMU_SUB); }
EMU_THREADED(mul_half) { each_half(modifiers, operand, EMU_MUL); }
EMU_THREADED(fma_half) { each_half(modifiers, operand, EMU_FMA); }
// clang-format on

// The exponential function is built on fma.rm.
EMU_THREADED(fma_f32_directed) {
    emu_begin_rounding(modifiers);
    each_f32(modifiers, operand, EMU_FMA);
    emu_end_rounding(modifiers);
}

const emu_fast *emu_fast_float(const emu_modifiers *modifiers, ptx_type type) {
    static const emu_fast *const for_f32[] = {
        [EMU_ADD] = add_f32, [EMU_SUB] = sub_f32, [EMU_MUL] = mul_f32,  [EMU_FMA] = fma_f32,
        [EMU_DIV] = div_f32, [EMU_MIN] = min_f32, [EMU_MAX] = max_f32,  [EMU_ABS] = abs_f32,
        [EMU_NEG] = neg_f32, [EMU_RCP] = rcp_f32, [EMU_SQRT] = sqrt_f32};
    static const emu_fast *const for_f64[GH_COUNT(for_f32)] = {
        [EMU_ADD] = add_f64, [EMU_SUB] = sub_f64, [EMU_MUL] = mul_f64, [EMU_FMA] = fma_f64, [EMU_DIV] = div_f64};
    static const emu_fast *const for_half[GH_COUNT(for_f32)] = {
        [EMU_ADD] = add_half, [EMU_SUB] = sub_half, [EMU_MUL] = mul_half, [EMU_FMA] = fma_half};

    if (type == PTX_F32 && !(modifiers->flags & ~EMU_FTZ)) {
        if (modifiers->rounding == GH_ROUND_NEAREST_EVEN) return for_f32[modifiers->mode];
        return modifiers->mode == EMU_FMA ? fma_f32_directed : NULL;
    }
    if (modifiers->flags || modifiers->rounding != GH_ROUND_NEAREST_EVEN || type == PTX_F32X2) return NULL;
    return type == PTX_F64 ? for_f64[modifiers->mode] : for_half[modifiers->mode];
}
