#include "runtime/emu/isa/values/float_fast.h"
#include "runtime/emu/isa/values/intrinsics.h"
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/values.h"

// A source that the operation lacks stands as the one before it.
GH_INLINE const void *source(void *const *operand, emu_arithmetic operation, unsigned number) {
    unsigned count = operation == EMU_FMA ? 3 : operation >= EMU_RCP ? 1 : 2;
    return operand[GH_MIN(number, count)];
}

// Runs `call` with `operation` as a constant.
#define FOR_OPERATION(mode, call) \
    switch (mode) { \
    case EMU_ADD: call(EMU_ADD); break; \
    case EMU_SUB: call(EMU_SUB); break; \
    case EMU_MUL: call(EMU_MUL); break; \
    case EMU_FMA: call(EMU_FMA); break; \
    case EMU_DIV: call(EMU_DIV); break; \
    case EMU_RCP: call(EMU_RCP); break; \
    default: call(EMU_SQRT); break; \
    }

// f32.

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

GH_INLINE void run_f32(void *const *operand, emu_arithmetic operation, bool flush) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1], *b = source(operand, operation, 2), *c = source(operand, operation, 3);
    EMU_EACH_LANE (i) {
        float result =
            compute(operation, emu_f32_source(a[i], flush), emu_f32_source(b[i], flush), emu_f32_source(c[i], flush));
        d[i] = emu_f32_result(result, flush);
    }
}

#define F32_HANDLERS(name, operation) \
    EMU_THREADED(name##_f32) { run_f32(operand, operation, false); } \
    EMU_THREADED(name##_f32_ftz) { run_f32(operand, operation, true); }

F32_HANDLERS(add, EMU_ADD)
F32_HANDLERS(sub, EMU_SUB)
F32_HANDLERS(mul, EMU_MUL)
F32_HANDLERS(fma, EMU_FMA)
F32_HANDLERS(div, EMU_DIV)
F32_HANDLERS(min, EMU_MIN)
F32_HANDLERS(max, EMU_MAX)
F32_HANDLERS(rcp, EMU_RCP)
F32_HANDLERS(sqrt, EMU_SQRT)

// With .NaN, a NaN wins.
GH_INLINE uint32_t extreme_or_nan(const emu_modifiers *modifiers, uint32_t a, uint32_t b) {
    float x = emu_f32_source(a, modifiers->flags & EMU_FTZ), y = emu_f32_source(b, modifiers->flags & EMU_FTZ);
    uint32_t flipped = modifiers->mode == EMU_MIN ? EMU_F32_SIGN : 0;
    float most =
        extreme(gh_float_from_bits(gh_float_bits(x) ^ flipped), gh_float_from_bits(gh_float_bits(y) ^ flipped), false);
    return gh_select_bits(isunordered(x, y), EMU_F32_NAN, gh_float_bits(most) ^ flipped);
}

EMU_BINARY(extreme_or_nan_f32, uint32_t, uint32_t, uint32_t, extreme_or_nan(modifiers, a, b))

// The exponential function is built on fma.rm.
EMU_THREADED(fma_f32_directed) {
    unsigned saved = emu_round_vectors(modifiers->rounding, level);
    run_f32(operand, EMU_FMA, false);
    emu_restore_vectors(saved, level);
}

GH_INLINE void run_any_f32(const emu_modifiers *modifiers, void *const *operand, gh_vector_level level) {
    bool flush = modifiers->flags & EMU_FTZ;
    unsigned saved = emu_round_vectors(modifiers->rounding, level);
#define CALL(operation) run_f32(operand, operation, flush)
    FOR_OPERATION(modifiers->mode, CALL)
#undef CALL
    emu_restore_vectors(saved, level);
    uint32_t *d = operand[0];
    if (modifiers->flags & EMU_SAT)
        EMU_EACH_LANE (i) d[i] = emu_saturate_f32(gh_float_from_bits(d[i]));
}

// Any rounding and flags; mixed and packed too.
EMU_FAST(any_f32) {
    unsigned count = modifiers->mode == EMU_FMA ? 3 : modifiers->mode >= EMU_RCP ? 1 : 2;
    void *floats[] = {operand[0], operand[1], operand[GH_MIN(count, 2)], operand[count]};
    _Alignas(64) float widened[2][EMU_LANES];
    for (unsigned k = 1; modifiers->source_type != PTX_F32 && k < count; k++) {
        const uint32_t *halves = operand[k];
        bool is_bf16 = modifiers->source_type == PTX_BF16;
        EMU_EACH_LANE (i) widened[k - 1][i] = emu_half_value(halves[i], is_bf16);
        floats[k] = widened[k - 1];
    }
    for (unsigned parts = emu_signature_of(modifiers).results[0] == PTX_F32X2 ? 2 : 1; parts--;) {
        run_any_f32(modifiers, floats, level);
        for (size_t k = 0; k < GH_COUNT(floats); k++) floats[k] = (float *)floats[k] + EMU_LANES;
    }
}

// f64.

GH_INLINE void run_f64(void *const *operand, emu_arithmetic operation) {
    double *d = operand[0];
    const double *a = operand[1], *b = source(operand, operation, 2), *c = source(operand, operation, 3);
    EMU_EACH_LANE (i) {
        d[i] = operation == EMU_ADD   ? a[i] + b[i]
               : operation == EMU_SUB ? a[i] - b[i]
               : operation == EMU_MUL ? a[i] * b[i]
               : operation == EMU_FMA ? fma(a[i], b[i], c[i])
               : operation == EMU_DIV ? a[i] / b[i]
               : operation == EMU_RCP ? 1 / a[i]
                                      : sqrt(a[i]);
    }
}

EMU_FAST(any_f64) {
    unsigned saved = emu_round_vectors(modifiers->rounding, level);
#define CALL(operation) run_f64(operand, operation)
    FOR_OPERATION(modifiers->mode, CALL)
#undef CALL
    emu_restore_vectors(saved, level);
}

GH_INLINE uint64_t extreme_f64(double a, double b, bool least) {
    uint64_t x = emu_double_bits(a), y = emu_double_bits(b), if_b_is_nan = isnan(a) ? emu_double_bits(a + b) : x;
    uint64_t if_ordered = a == b ? (least ? x | y : x & y) : (least ? a < b : a > b) ? x : y;
    return isnan(b) ? if_b_is_nan : if_ordered;
}

// clang-format off
EMU_THREADED(add_f64) { run_f64(operand, EMU_ADD); }
EMU_THREADED(sub_f64) { run_f64(operand, EMU_SUB); }
EMU_THREADED(mul_f64) { run_f64(operand, EMU_MUL); }
EMU_THREADED(fma_f64) { run_f64(operand, EMU_FMA); }
EMU_BINARY(min_f64, uint64_t, double, double, extreme_f64(a, b, true))
EMU_BINARY(max_f64, uint64_t, double, double, extreme_f64(a, b, false))
EMU_UNARY(abs_f64, uint64_t, uint64_t, isnan(emu_double_from_bits(a)) ? a : a & INT64_MAX)
EMU_UNARY(neg_f64, uint64_t, uint64_t, a ^ UINT64_C(1) << 63)
// clang-format on

// Halves.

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

GH_INLINE void run_halves(const emu_modifiers *modifiers, void *const *operand, emu_arithmetic operation) {
    const uint32_t *a = operand[1], *b = operand[2], *c = source(operand, operation, 3);
    bool is_bf16 = modifiers->type == PTX_BF16;
    uint32_t d[EMU_LANES] = {0};
    for (unsigned shift = 0; shift < ptx_type_bits(emu_signature_of(modifiers).results[0]); shift += 16) {
        EMU_EACH_LANE (i)
            d[i] |= compute_half(operation, is_bf16, a[i] >> shift, b[i] >> shift, c[i] >> shift) << shift;
    }
    memcpy(operand[0], d, sizeof d);
}

// For processors that cannot convert halves themselves.
static void plain_halves(const emu_modifiers *modifiers, void *const *operand, GH_UNUSED emu_lanes active) {
    switch (modifiers->mode) {
    case EMU_ADD: run_halves(modifiers, operand, EMU_ADD); break;
    case EMU_SUB: run_halves(modifiers, operand, EMU_SUB); break;
    case EMU_MUL: run_halves(modifiers, operand, EMU_MUL); break;
    default: run_halves(modifiers, operand, EMU_FMA); break;
    }
}

static const emu_fast baseline_halves[GH_VECTOR_LEVELS] = {{plain_halves, NULL}};

GH_INLINE void flush_halves(uint16_t *to, const uint16_t *from) {
    EMU_EACH_HALF(i) to[i] = from[i] & 0x7C00 ? from[i] : from[i] & 0x8000;
}

// Clamping after rounding gives what clamping before it would.
EMU_FAST(halves_with_flags) {
    _Alignas(64) uint16_t flushed[3][2 * EMU_LANES];
    unsigned count = modifiers->mode == EMU_FMA ? 3 : 2, flags = modifiers->flags;
    void *halves[] = {operand[0], operand[1], operand[2], operand[count]};
    for (unsigned k = 0; flags & EMU_FTZ && k < count; k++) flush_halves(halves[k + 1] = flushed[k], operand[k + 1]);
    const emu_fast *plain = emu_intrinsic(EMU_FORM_ADD_HALVES + modifiers->mode, level);
    (plain ? plain[level].handler : plain_halves)(modifiers, halves, active);
    int16_t *d = operand[0];
    if (flags & EMU_SAT) EMU_EACH_HALF(i) d[i] = (int16_t)(d[i] == 0x7FFF ? 0 : GH_MIN(d[i], 0x3C00));
    if (flags & (EMU_SAT | EMU_RELU)) EMU_EACH_HALF(i) d[i] = (int16_t)GH_MAX(d[i], 0);
    if (flags & EMU_FTZ) flush_halves(operand[0], operand[0]);
}

// Extremes and signs need no arithmetic, so they work on the bits of any type up to f32.

// Halves are moved to the top of the word, where they order as floats do.
GH_INLINE uint32_t extreme_bits(uint32_t a, uint32_t b, uint32_t infinity, bool least, bool keeps_nan) {
    bool a_is_nan = (int32_t)(a & INT32_MAX) > (int32_t)infinity,
         b_is_nan = (int32_t)(b & INT32_MAX) > (int32_t)infinity;
    bool is_less = (int32_t)(a ^ (uint32_t)((int32_t)a >> 31) >> 1) < (int32_t)(b ^ (uint32_t)((int32_t)b >> 31) >> 1);
    uint32_t chosen = gh_select_bits(b_is_nan | (!a_is_nan & (is_less == least)), a, b);
    return gh_select_bits((a_is_nan & b_is_nan) | (keeps_nan & (a_is_nan | b_is_nan)), EMU_F32_NAN, chosen);
}

EMU_FAST(any_extreme) {
    const emu_float_bits format = emu_float_bits_of(modifiers);
    uint32_t flags = modifiers->flags, kept = flags & EMU_MAGNITUDES ? INT32_MAX : UINT32_MAX;
    uint32_t signs = flags & EMU_XOR_SIGNS ? EMU_F32_SIGN : 0, d[EMU_LANES] = {0};
    bool least = modifiers->mode == EMU_MIN, keeps_nan = flags & EMU_KEEPS_NAN;
    const uint32_t *a = operand[1], *b = operand[2];
    for (unsigned part = 0; part < format.parts; part++) {
        EMU_EACH_LANE (i) {
            uint32_t x = emu_top_aligned(format, a[i], part), y = emu_top_aligned(format, b[i], part);
            uint32_t chosen = extreme_bits(x & kept, y & kept, format.infinity, least, keeps_nan);
            chosen = gh_select_bits(chosen == EMU_F32_NAN, chosen, chosen ^ ((x ^ y) & signs));
            d[i] |= chosen >> format.spare_bits << 16 * part;
        }
    }
    if (flags & EMU_THREE_SOURCES) {
        const uint32_t *c = operand[3];
        EMU_EACH_LANE (i)
            d[i] = extreme_bits(d[i], emu_top_aligned(format, c[i], 0) & kept, format.infinity, least, keeps_nan);
    }
    memcpy(operand[0], d, sizeof d);
}

// The same in 16-bit lanes, without flags.
GH_INLINE void extreme_halves(const emu_modifiers *modifiers, void *const *operand, bool least) {
    int16_t *d = operand[0], infinity = modifiers->type == PTX_F16 ? 0x7C00 : 0x7F80;
    const int16_t *a = operand[1], *b = operand[2];
    bool is_single = emu_signature_of(modifiers).results[0] == modifiers->type;
    EMU_EACH_HALF(i) {
        int16_t x = a[i], y = b[i], x_size = (int16_t)(x & INT16_MAX), y_size = (int16_t)(y & INT16_MAX);
        int16_t x_key = (int16_t)(x < 0 ? ~x_size : x), y_key = (int16_t)(y < 0 ? ~y_size : y);
        int16_t chosen = (int16_t)((least ? x_key < y_key : x_key > y_key) ? x : y);
        int16_t if_x_is_nan = (int16_t)(y_size > infinity ? INT16_MAX : y);
        chosen = (int16_t)(y_size > infinity ? x : chosen);
        d[i] = (int16_t)(x_size > infinity ? if_x_is_nan : chosen);
    }
    if (is_single)
        EMU_EACH_LANE (i) ((uint32_t *)d)[i] &= 0xFFFF;
}

// clang-format off
EMU_THREADED(min_halves) { extreme_halves(modifiers, operand, true); }
EMU_THREADED(max_halves) { extreme_halves(modifiers, operand, false); }
EMU_UNARY(abs_f32, uint32_t, uint32_t, a & ~EMU_F32_SIGN)
EMU_UNARY(neg_f32, uint32_t, uint32_t, a ^ EMU_F32_SIGN)
EMU_UNARY(abs_f32_ftz, uint32_t, uint32_t, emu_flush_f32(a, true) & ~EMU_F32_SIGN)
EMU_UNARY(neg_f32_ftz, uint32_t, uint32_t, emu_flush_f32(a, true) ^ EMU_F32_SIGN)
// clang-format on

EMU_THREADED(sign_of_halves) {
    uint32_t *d = operand[0], kept = emu_signature_of(modifiers).results[0] == modifiers->type ? 0xFFFF : UINT32_MAX;
    uint32_t flipped = modifiers->mode == EMU_NEG ? 0x80008000 : 0;
    if (modifiers->mode == EMU_ABS) kept &= 0x7FFF7FFF;
    bool flush = modifiers->flags & EMU_FTZ;
    const uint32_t *a = operand[1];
    EMU_EACH_LANE (i) d[i] = (a[i] ^ flipped) & kept;
    if (flush) flush_halves(operand[0], operand[0]);
}

static const emu_fast *for_f32(const emu_modifiers *modifiers, ptx_type type) {
    static const emu_fast *const plain[][2] = {
        [EMU_ADD] = {add_f32, add_f32_ftz}, [EMU_SUB] = {sub_f32, sub_f32_ftz},   [EMU_MUL] = {mul_f32, mul_f32_ftz},
        [EMU_FMA] = {fma_f32, fma_f32_ftz}, [EMU_DIV] = {div_f32, div_f32_ftz},   [EMU_MIN] = {min_f32, min_f32_ftz},
        [EMU_MAX] = {max_f32, max_f32_ftz}, [EMU_ABS] = {abs_f32, abs_f32_ftz},   [EMU_NEG] = {neg_f32, neg_f32_ftz},
        [EMU_RCP] = {rcp_f32, rcp_f32_ftz}, [EMU_SQRT] = {sqrt_f32, sqrt_f32_ftz}};
    bool is_plain = type == PTX_F32 && modifiers->source_type == PTX_F32 && !(modifiers->flags & ~EMU_FTZ);
    if (is_plain && modifiers->rounding == GH_ROUND_NEAREST_EVEN) return plain[modifiers->mode][modifiers->flags != 0];
    if (is_plain && modifiers->mode == EMU_FMA && !modifiers->flags) return fma_f32_directed;
    if (modifiers->mode != EMU_MIN && modifiers->mode != EMU_MAX) return any_f32;
    return (modifiers->flags & ~EMU_FTZ) == EMU_KEEPS_NAN ? extreme_or_nan_f32 : any_extreme;
}

static const emu_fast *for_f64(const emu_modifiers *modifiers) {
    static const emu_fast *const nearest[EMU_SQRT + 1] = {
        [EMU_ADD] = add_f64, [EMU_SUB] = sub_f64, [EMU_MUL] = mul_f64, [EMU_FMA] = fma_f64,
        [EMU_MIN] = min_f64, [EMU_MAX] = max_f64, [EMU_ABS] = abs_f64, [EMU_NEG] = neg_f64};
    return modifiers->rounding == GH_ROUND_NEAREST_EVEN && nearest[modifiers->mode] ? nearest[modifiers->mode]
                                                                                    : any_f64;
}

static const emu_fast *for_halves(const emu_modifiers *modifiers) {
    switch (modifiers->mode) {
    case EMU_MIN: return modifiers->flags ? any_extreme : min_halves;
    case EMU_MAX: return modifiers->flags ? any_extreme : max_halves;
    case EMU_ABS:
    case EMU_NEG: return sign_of_halves;
    default: return modifiers->flags ? halves_with_flags : baseline_halves;
    }
}

void emu_computes_float(emu_decoder *decoder, const emu_modifiers *modifiers, ptx_type type, emu_handler *general) {
    const emu_fast *fast = modifiers->type == PTX_F32   ? for_f32(modifiers, type)
                           : modifiers->type == PTX_F64 ? for_f64(modifiers)
                                                        : for_halves(modifiers);
    emu_computes_either(decoder, fast, general);
    if ((fast == any_f32 || fast == fma_f32_directed) && type == PTX_F32 && modifiers->source_type == PTX_F32)
        emu_prefers_form(decoder, EMU_FORM_ROUNDED_F32);
    if (fast == baseline_halves) emu_prefers_form(decoder, EMU_FORM_ADD_HALVES + modifiers->mode);
}
