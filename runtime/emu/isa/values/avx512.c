#include "runtime/emu/isa/values/intrinsics.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "runtime/emu/fast.h"

typedef __m512i ints;
typedef __m512 floats;
typedef __m256i half_ints;

#define HELPER GH_FOR_AVX512 GH_INLINE
#define HANDLER EMU_THREADED_AVX512
#define OP(name) _mm512_##name

HELPER ints repeated(__m128i block) { return _mm512_broadcast_i32x4(block); }

HELPER ints joined(half_ints low, half_ints high) { return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1); }

HELPER half_ints low_halves(ints lanes) { return _mm512_cvtepi32_epi16(lanes); }

// As emu_fma_to_odd: the floats on either side of the true sum are one and the same, or one of them is odd.
HELPER floats fma_to_odd(floats a, floats b, floats c, GH_UNUSED bool may_overflow) {
    floats down = _mm512_fmadd_round_ps(a, b, c, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    floats up = _mm512_fmadd_round_ps(a, b, c, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
    return _mm512_mask_mov_ps(up, _mm512_test_epi32_mask((ints)down, _mm512_set1_epi32(1)), down);
}

#include "runtime/emu/isa/values/any_width.h"

// These instructions name their own rounding, which saves two changes of the processor's.
#define ROUNDED(name, ...) \
    (rounding == GH_ROUND_NEAREST_EVEN ? OP(name)(__VA_ARGS__, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC) \
     : rounding == GH_ROUND_DOWN       ? OP(name)(__VA_ARGS__, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC) \
     : rounding == GH_ROUND_UP         ? OP(name)(__VA_ARGS__, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC) \
                                       : OP(name)(__VA_ARGS__, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC))

HELPER floats flushed(floats values, bool flush) {
    if (!flush) return values;
    return _mm512_mask_and_ps(values, _mm512_testn_epi32_mask((ints)values, all(0x7F800000)), values,
                              (floats)all(EMU_F32_SIGN));
}

HELPER floats rounded(emu_arithmetic operation, gh_rounding rounding, void *const *operand, size_t i, bool flush) {
#define SOURCE(number) flushed(((const floats *)operand[number])[i], flush)
    switch (operation) {
    case EMU_ADD: return ROUNDED(add_round_ps, SOURCE(1), SOURCE(2));
    case EMU_SUB: return ROUNDED(sub_round_ps, SOURCE(1), SOURCE(2));
    case EMU_MUL: return ROUNDED(mul_round_ps, SOURCE(1), SOURCE(2));
    case EMU_FMA: return ROUNDED(fmadd_round_ps, SOURCE(1), SOURCE(2), SOURCE(3));
    case EMU_DIV: return ROUNDED(div_round_ps, SOURCE(1), SOURCE(2));
    case EMU_RCP: return ROUNDED(div_round_ps, _mm512_set1_ps(1), SOURCE(1));
    default: return ROUNDED(sqrt_round_ps, SOURCE(1));
    }
#undef SOURCE
}

HANDLER(rounded_f32) {
    const emu_modifiers given = *modifiers;
    bool flush = given.flags & EMU_FTZ;
    EACH_NARROW(i) {
        floats result = flushed(rounded(given.mode, given.rounding, operand, i, flush), flush);
        // Of a NaN and a number, or of two zeros, the maximum is the second.
        if (given.flags & EMU_SAT)
            result = _mm512_min_ps(_mm512_max_ps(result, _mm512_setzero_ps()), _mm512_set1_ps(1));
        ((ints *)operand[0])[i] = CHOOSE(is_nan(result), all(EMU_F32_NAN), (ints)result);
    }
}

const emu_fast *const emu_avx512_forms[EMU_INTRINSIC_FORMS] = {COMMON_FORMS, rounded_f32};
#endif
