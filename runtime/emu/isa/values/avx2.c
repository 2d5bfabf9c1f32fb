#include "runtime/emu/isa/values/intrinsics.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "runtime/emu/fast.h"

typedef __m256i ints;
typedef __m256 floats;
typedef __m128i half_ints;

#define HELPER GH_FOR_AVX2 GH_INLINE
#define HANDLER EMU_THREADED_AVX2
#define OP(name) _mm256_##name

HELPER ints repeated(__m128i block) { return _mm256_broadcastsi128_si256(block); }

HELPER ints joined(half_ints low, half_ints high) { return _mm256_set_m128i(high, low); }

HELPER half_ints low_halves(ints lanes) {
    lanes &= _mm256_set1_epi32(0xFFFF);
    return _mm_packus_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
}

// As emu_fma_to_odd. A float holds the product exactly. So of the two differences below, that with the larger term
// taken from the sum is what rounding lost, and the other is 0 or has the same sign.
HELPER __m256 fma_to_odd(__m256 a, __m256 b, __m256 c, bool may_overflow) {
    __m256 sum = _mm256_fmadd_ps(a, b, c);
    __m256 lost = _mm256_fmsub_ps(a, b, sum - c) + (c - _mm256_fnmadd_ps(a, b, sum));
    __m256i is_inexact = (__m256i)_mm256_cmp_ps(lost, _mm256_setzero_ps(), _CMP_NEQ_OQ);
    if (may_overflow)
        is_inexact &= ~_mm256_cmpeq_epi32((__m256i)lost & _mm256_set1_epi32(0x7FFFFFFF), _mm256_set1_epi32(0x7F800000));
    __m256i overshot = _mm256_srai_epi32((__m256i)lost ^ (__m256i)sum, 31) & is_inexact;
    return (__m256)(_mm256_add_epi32((__m256i)sum, overshot) | _mm256_srli_epi32(is_inexact, 31));
}

#include "runtime/emu/isa/values/any_width.h"

const emu_fast *const emu_avx2_forms[EMU_INTRINSIC_FORMS] = {COMMON_FORMS};
#endif
