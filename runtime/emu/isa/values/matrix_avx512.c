// Products of f16 or bf16 into f32, as in matrix_avx2.c, but one vector of doubles holds a whole row of a tile.
#include "runtime/emu/isa/values/matrix_fast.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "runtime/emu/fast.h"

#define HELPER GH_FOR_AVX512 GH_INLINE
#define EACH(i, count) _Pragma("GCC unroll 8") for (size_t i = 0; i < (count); i++)

enum { MAX_REGISTERS = 8 }; // of A, B or C

// Thirty-two halves become four vectors.
HELPER void widen(__m512i halves, bool is_bf16, __m512d *out) {
    EACH(i, 2) {
        __m256i some = i ? _mm512_extracti64x4_epi64(halves, 1) : _mm512_castsi512_si256(halves);
        __m512 floats = is_bf16 ? (__m512)_mm512_slli_epi32(_mm512_cvtepu16_epi32(some), 16) : _mm512_cvtph_ps(some);
        out[2 * i] = _mm512_cvtps_pd(_mm512_castps512_ps256(floats));
        out[2 * i + 1] = _mm512_cvtps_pd(_mm512_extractf32x8_ps(floats, 1));
    }
}

// Vector 4e + t gets element e of word t of the columns 0, 2, 4, 6, 1, 3, 5 and 7.
HELPER void widen_columns(const __m512i *from, bool is_bf16, __m512d *out) {
    _Alignas(64) static const uint16_t places[] = {0, 16, 32, 48, 8,  24, 40, 56, 2, 18, 34, 50, 10, 26, 42, 58,
                                                   4, 20, 36, 52, 12, 28, 44, 60, 6, 22, 38, 54, 14, 30, 46, 62};
    EACH(e, 2) {
        __m512i order = *(const __m512i *)places | _mm512_set1_epi16((short)e);
        widen(_mm512_permutex2var_epi16(from[0], order, from[1]), is_bf16, out + 4 * e);
    }
}

HELPER void write_rows(const __m512d *sums, __m512 *even, __m512 *odd) {
    EACH(i, 2) {
        __m512 pairs[2];
        EACH(k, 2) {
            __m512 both = _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(sums[4 * i + 2 * k])),
                                             _mm512_cvtpd_ps(sums[4 * i + 2 * k + 1]), 1);
            pairs[k] = (__m512)_mm512_mask_set1_epi32((__m512i)both, _mm512_cmp_ps_mask(both, both, _CMP_UNORD_Q),
                                                      (int)EMU_F32_NAN);
        }
        even[i] = _mm512_shuffle_f32x4(pairs[0], pairs[1], 0x88);
        odd[i] = _mm512_shuffle_f32x4(pairs[0], pairs[1], 0xDD);
    }
}

HELPER void multiply(const emu_modifiers *modifiers, void *const *operand, bool is_bf16) {
    const emu_product p = emu_product_of(modifiers);
    size_t row_tiles = p.m / 8, column_tiles = p.n / 8, steps = p.depth / 2;
    __m512d a[MAX_REGISTERS][8], b[MAX_REGISTERS][8];
    __m512 c[MAX_REGISTERS][2];
    for (size_t i = 0; i < row_tiles * steps; i++)
        EACH(k, 2) widen(((const __m512i *)operand[p.first_a + i])[k], is_bf16, a[i] + 4 * k);
    for (size_t i = 0; i < column_tiles * steps; i++) widen_columns(operand[p.first_b + i], is_bf16, b[i]);
    for (size_t i = 0; i < 2 * row_tiles * column_tiles; i++)
        EACH(k, 2) c[i][k] = ((const __m512 *)operand[p.first_c + i])[k];
    for (size_t across = 0, tile = 0; across < column_tiles; across++) {
        for (size_t down = 0; down < row_tiles; down++, tile++) {
            const float *even = (const float *)c[2 * tile], *odd = (const float *)c[2 * tile + 1];
            __m512d sums[8];
            EACH(row, 8) sums[row] = _mm512_cvtps_pd(_mm256_loadu2_m128(odd + 4 * row, even + 4 * row));
            for (size_t step = 0; step < steps; step++) {
                const double *x = (const double *)a[step * row_tiles + down];
                const __m512d *y = b[across * steps + step];
                EACH(j, 8)
                EACH(row, 8)
                sums[row] = _mm512_fmadd_pd(_mm512_set1_pd(x[8 * row + j % 4 * 2 + j / 4]), y[j], sums[row]);
            }
            write_rows(sums, operand[2 * tile], operand[2 * tile + 1]);
        }
    }
}

GH_FOR_AVX512 static void multiply_halves(const emu_modifiers *modifiers, void *const *operand,
                                          GH_UNUSED emu_lanes active) {
    if (emu_product_of(modifiers).a_type == PTX_BF16)
        multiply(modifiers, operand, true);
    else
        multiply(modifiers, operand, false);
}

const emu_fast *emu_avx512_product(const emu_modifiers *modifiers) {
    static const emu_fast halves[GH_VECTOR_LEVELS] = {[GH_AVX512] = {multiply_halves, NULL}};
    ptx_type factors = emu_product_of(modifiers).a_type;
    bool suits =
        (factors == PTX_F16 || factors == PTX_BF16) && modifiers->type == PTX_F32 && modifiers->source_type == PTX_F32;
    return suits ? halves : NULL;
}
#else
const emu_fast *emu_avx512_product(GH_UNUSED const emu_modifiers *modifiers) { return NULL; }
#endif
