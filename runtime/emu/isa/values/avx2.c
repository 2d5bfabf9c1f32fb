#include "runtime/emu/isa/values/avx2.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "runtime/emu/fast.h"
#include "runtime/emu/isa/values/real.h"
#include "runtime/emu/isa/values/values.h"

#define HELPER GH_FOR_AVX2 GH_INLINE
#define UNROLLED _Pragma("GCC unroll 8")
// Loops over the vectors of a 32-bit register, and over those of a 64-bit one.
#define EACH_OF_4(i) UNROLLED for (size_t i = 0; i < 4; i++)
#define EACH_OF_8(i) UNROLLED for (size_t i = 0; i < 8; i++)

#define OPERANDS \
    __m256i *d = operand[0]; \
    const __m256i *a = operand[1]

HELPER __m256i all(uint32_t word) { return _mm256_set1_epi32((int)word); }

// Vector number `i` of a 32-bit register's lanes, extended to 64 bits.
HELPER __m256i widened(const void *words, size_t i) { return _mm256_cvtepu32_epi64(((const __m128i *)words)[i]); }

#define SHIFT(name, each, count, intrinsic) \
    EMU_THREADED_AVX2(name) { \
        OPERANDS, *b = operand[2]; \
        each(i) d[i] = intrinsic(a[i], count); \
    }

SHIFT(shl_32, EACH_OF_4, b[i], _mm256_sllv_epi32)
SHIFT(shr_u32, EACH_OF_4, b[i], _mm256_srlv_epi32)
SHIFT(shr_s32, EACH_OF_4, b[i], _mm256_srav_epi32)
SHIFT(shl_64, EACH_OF_8, widened(b, i), _mm256_sllv_epi64)
SHIFT(shr_u64, EACH_OF_8, widened(b, i), _mm256_srlv_epi64)

HELPER void multiply_wide(void *const *operand, bool is_signed, bool adds) {
    OPERANDS, *b = operand[2], *c = operand[adds ? 3 : 2];
    EACH_OF_8(i) {
        __m256i x = widened(a, i), y = widened(b, i);
        __m256i product = is_signed ? _mm256_mul_epi32(x, y) : _mm256_mul_epu32(x, y);
        d[i] = adds ? _mm256_add_epi64(product, c[i]) : product;
    }
}

// clang-format off
EMU_THREADED_AVX2(mul_wide_s32) { multiply_wide(operand, true, false); }
EMU_THREADED_AVX2(mul_wide_u32) { multiply_wide(operand, false, false); }
EMU_THREADED_AVX2(mad_wide_s32) { multiply_wide(operand, true, true); }
EMU_THREADED_AVX2(mad_wide_u32) { multiply_wide(operand, false, true); }
// clang-format on

// The odd bytes, each extended to 16 bits.
HELPER __m256i odd_bytes(__m256i bytes, bool is_signed) {
    return is_signed ? _mm256_srai_epi16(bytes, 8) : _mm256_srli_epi16(bytes, 8);
}

HELPER void dot_of_bytes(void *const *operand, bool a_is_signed, bool b_is_signed) {
    OPERANDS, *b = operand[2], *c = operand[3];
    EACH_OF_4(i) {
        __m256i odd = _mm256_madd_epi16(odd_bytes(a[i], a_is_signed), odd_bytes(b[i], b_is_signed));
        __m256i even = _mm256_madd_epi16(odd_bytes(_mm256_slli_epi16(a[i], 8), a_is_signed),
                                         odd_bytes(_mm256_slli_epi16(b[i], 8), b_is_signed));
        d[i] = _mm256_add_epi32(_mm256_add_epi32(odd, even), c[i]);
    }
}

EMU_THREADED_AVX2(dot_4) {
    if (modifiers->type == PTX_S32 && modifiers->source_type == PTX_S32)
        dot_of_bytes(operand, true, true);
    else
        dot_of_bytes(operand, modifiers->type == PTX_S32, modifiers->source_type == PTX_S32);
}

// A blend of bytes looks at their top bits, so each digit of the control is shifted there in turn.
EMU_THREADED_AVX2(prmt) {
    OPERANDS, *b = operand[2], *c = operand[3];
    const __m256i own_word =
        _mm256_setr_epi32(0, 0x04040404, 0x08080808, 0x0C0C0C0C, 0, 0x04040404, 0x08080808, 0x0C0C0C0C);
    EACH_OF_4(i) {
        __m256i pairs = _mm256_shuffle_epi8(c[i], own_word | all(0x01010000));
        __m256i digits = (pairs & all(0x000F000F)) | (_mm256_srli_epi16(pairs, 4) & all(0x0F000F00));
        __m256i places = (digits & all(0x03030303)) | own_word;
        __m256i bytes = _mm256_blendv_epi8(_mm256_shuffle_epi8(a[i], places), _mm256_shuffle_epi8(b[i], places),
                                           _mm256_slli_epi16(digits, 5));
        d[i] = _mm256_blendv_epi8(bytes, _mm256_cmpgt_epi8(all(0), bytes), _mm256_slli_epi16(digits, 4));
    }
}

// Halves.

HELPER __m256 floats_of_halves(const __m256i *halves, size_t part, bool is_bf16) {
    if (!is_bf16) return _mm256_cvtph_ps(((const __m128i *)halves)[part]);
    return (__m256)(part ? _mm256_and_si256(*halves, all(0xFFFF0000)) : _mm256_slli_epi32(*halves, 16));
}

HELPER __m256i with_canonical_nans(__m256i halves) {
    __m256i is_nan = _mm256_cmpgt_epi16(halves & all(0x7FFF7FFF), all(0x7C007C00));
    return _mm256_blendv_epi8(halves, all(0x7FFF7FFF), is_nan);
}

HELPER __m128i f16_of(__m256 floats) { return _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT); }

// In the upper half of each word.
HELPER __m256i bf16_of(__m256 floats) {
    __m256i bits = (__m256i)floats, half_way = _mm256_add_epi32(_mm256_srli_epi32(bits, 16) & all(1), all(0x7FFF));
    __m256i is_nan = (__m256i)_mm256_cmp_ps(floats, floats, _CMP_UNORD_Q);
    return _mm256_blendv_epi8(_mm256_add_epi32(bits, half_way), all(EMU_F32_NAN), is_nan);
}

HELPER __m256i halves_of_floats(__m256 first, __m256 second, bool is_bf16) {
    if (is_bf16) return _mm256_blend_epi16(_mm256_srli_epi32(bf16_of(first), 16), bf16_of(second), 0xAA);
    return with_canonical_nans(_mm256_set_m128i(f16_of(second), f16_of(first)));
}

// As emu_fma_to_odd. A float holds the product exactly. So of the two differences below, that with the larger term
// taken from the sum is what rounding lost, and the other is 0 or has the same sign.
HELPER __m256 fma_to_odd(__m256 a, __m256 b, __m256 c, bool may_overflow) {
    __m256 sum = _mm256_fmadd_ps(a, b, c);
    __m256 lost = _mm256_fmsub_ps(a, b, sum - c) + (c - _mm256_fnmadd_ps(a, b, sum));
    __m256i is_inexact = (__m256i)_mm256_cmp_ps(lost, _mm256_setzero_ps(), _CMP_NEQ_OQ);
    if (may_overflow) is_inexact &= ~_mm256_cmpeq_epi32((__m256i)lost & all(0x7FFFFFFF), all(0x7F800000));
    __m256i overshot = _mm256_srai_epi32((__m256i)lost ^ (__m256i)sum, 31) & is_inexact;
    return (__m256)(_mm256_add_epi32((__m256i)sum, overshot) | _mm256_srli_epi32(is_inexact, 31));
}

HELPER void compute_halves(void *const *operand, emu_arithmetic operation, bool is_bf16, uint32_t kept) {
    OPERANDS, *b = operand[2], *c = operand[operation == EMU_FMA ? 3 : 2];
    EACH_OF_4(i) {
        __m256 results[2];
        UNROLLED for (size_t part = 0; part < 2; part++) {
            __m256 x = floats_of_halves(a + i, part, is_bf16), y = floats_of_halves(b + i, part, is_bf16);
            results[part] = operation == EMU_ADD   ? _mm256_add_ps(x, y)
                            : operation == EMU_SUB ? _mm256_sub_ps(x, y)
                            : operation == EMU_MUL ? _mm256_mul_ps(x, y)
                                                   : fma_to_odd(x, y, floats_of_halves(c + i, part, is_bf16), is_bf16);
        }
        d[i] = halves_of_floats(results[0], results[1], is_bf16) & all(kept);
    }
}

HELPER void each_half(const emu_modifiers *modifiers, void *const *operand, emu_arithmetic operation) {
    uint32_t kept = emu_signature_of(modifiers).results[0] == modifiers->type ? 0xFFFF : UINT32_MAX;
    if (modifiers->type == PTX_BF16)
        compute_halves(operand, operation, true, kept);
    else
        compute_halves(operand, operation, false, kept);
}

// clang-format off
EMU_THREADED_AVX2(add_halves) { each_half(modifiers, operand, EMU_ADD); }
EMU_THREADED_AVX2(sub_halves) { each_half(modifiers, operand, EMU_SUB); }
EMU_THREADED_AVX2(mul_halves) { each_half(modifiers, operand, EMU_MUL); }
EMU_THREADED_AVX2(fma_halves) { each_half(modifiers, operand, EMU_FMA); }
// clang-format on

EMU_THREADED_AVX2(f32_from_f16) {
    OPERANDS;
    UNROLLED for (size_t i = 0; i < 4; i += 2) {
        __m256i halves =
            _mm256_permute4x64_epi64(_mm256_packus_epi32(a[i] & all(0xFFFF), a[i + 1] & all(0xFFFF)), 0xD8);
        __m256 both[] = {_mm256_cvtph_ps(_mm256_castsi256_si128(halves)),
                         _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1))};
        UNROLLED for (size_t k = 0; k < 2; k++) {
            __m256 is_nan = _mm256_cmp_ps(both[k], both[k], _CMP_UNORD_Q);
            d[i + k] = (__m256i)_mm256_blendv_ps(both[k], (__m256)all(EMU_F32_NAN), is_nan);
        }
    }
}

HELPER __m256i f16_words(__m256i floats) { return _mm256_cvtepu16_epi32(f16_of((__m256)floats)); }

EMU_THREADED_AVX2(f16_from_f32) {
    OPERANDS;
    EACH_OF_4(i) d[i] = with_canonical_nans(f16_words(a[i]));
}

EMU_THREADED_AVX2(f16x2_from_f32) {
    OPERANDS, *b = operand[2];
    EACH_OF_4(i) d[i] = with_canonical_nans(_mm256_slli_epi32(f16_words(a[i]), 16) | f16_words(b[i]));
}

const emu_fast *emu_avx2(emu_avx2_form form) {
    static const emu_fast *const handlers[EMU_AVX2_FORMS] = {
        shl_32, shr_u32, shr_s32,    shl_64,     shr_u64,    mul_wide_s32, mul_wide_u32, mad_wide_s32, mad_wide_u32,
        dot_4,  prmt,    add_halves, sub_halves, mul_halves, fma_halves,   f32_from_f16, f16_from_f32, f16x2_from_f32};
    return handlers[form];
}
#else
const emu_fast *emu_avx2(GH_UNUSED emu_avx2_form form) { return NULL; }
#endif
