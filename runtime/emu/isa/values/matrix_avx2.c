// Each sum takes its terms in the order that matrix.c does, so the two round alike.
//
// Four consecutive lanes of a register of C hold the even columns of one row, or the odd ones. B is transposed into
// that order of columns, and then nothing else has to move between lanes.
#include "runtime/emu/isa/values/matrix_fast.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "runtime/emu/fast.h"

#define HELPER GH_FOR_AVX2 GH_INLINE
#define EACH(i, count) _Pragma("GCC unroll 8") for (size_t i = 0; i < (count); i++)

enum { MAX_FLOATS = 16, MAX_PAIRS = 64, MAX_SUMS = 8 }; // of one lane: in A or B, and in C

typedef __m256d lane_doubles[EMU_LANES / 4];

HELPER __m256i all(uint32_t word) { return _mm256_set1_epi32((int)word); }

// With `transposes`, vector t gets word t of the columns 0, 2, 4, 6, 1, 3, 5 and 7.
HELPER void load_register(const __m256i *from, bool transposes, __m256i *out) {
    EACH(i, 4) out[i] = from[i];
    if (!transposes) return;
    __m256i low[] = {_mm256_unpacklo_epi32(out[0], out[1]), _mm256_unpacklo_epi32(out[2], out[3])};
    __m256i high[] = {_mm256_unpackhi_epi32(out[0], out[1]), _mm256_unpackhi_epi32(out[2], out[3])};
    out[0] = _mm256_unpacklo_epi64(low[0], low[1]);
    out[1] = _mm256_unpackhi_epi64(low[0], low[1]);
    out[2] = _mm256_unpacklo_epi64(high[0], high[1]);
    out[3] = _mm256_unpackhi_epi64(high[0], high[1]);
}

// Floats.

HELPER void widen(__m256 floats, __m256d *first, __m256d *second) {
    *first = _mm256_cvtps_pd(_mm256_castps256_ps128(floats));
    *second = _mm256_cvtps_pd(_mm256_extractf128_ps(floats, 1));
}

HELPER void widen_pairs(__m256i pairs, float scale, __m256d *low, __m256d *high) {
    const __m128i order = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    __m256i sorted = _mm256_shuffle_epi8(pairs, _mm256_set_m128i(order, order));
    EACH(i, 2) {
        __m256 floats = _mm256_cvtph_ps(i ? _mm256_extracti128_si256(sorted, 1) : _mm256_castsi256_si128(sorted));
        widen(scale == 1 ? floats : _mm256_mul_ps(floats, _mm256_set1_ps(scale)), low + i, high + i);
    }
}

// From the upper byte of each half, to an f16 that is 256 times too small.
HELPER __m256i halves_of_e4m3(__m256i bytes) {
    __m256i size = bytes & all(0x7F007F00), is_nan = _mm256_cmpeq_epi16(size, all(0x7F007F00));
    return (bytes & all(0x80008000)) | _mm256_srli_epi16(size, 1) | is_nan;
}

// Element e of the eight words goes to out[e][at] and the vector after it.
HELPER void widen_words(__m256i words, ptx_type type, lane_doubles *out, size_t at) {
    if (type == PTX_F16) {
        widen_pairs(words, 1, out[0] + at, out[1] + at);
    } else if (type == PTX_BF16) {
        widen((__m256)_mm256_slli_epi32(words, 16), out[0] + at, out[0] + at + 1);
        widen((__m256)(words & all(0xFFFF0000)), out[1] + at, out[1] + at + 1);
    } else if (type == PTX_TF32) {
        widen((__m256)(words & all(0xFFFFE000)), out[0] + at, out[0] + at + 1);
    } else {
        EACH(odd, 2) {
            __m256i bytes = odd ? _mm256_and_si256(words, all(0xFF00FF00)) : _mm256_slli_epi16(words, 8);
            if (type == PTX_E5M2) widen_pairs(bytes, 1, out[odd] + at, out[odd + 2] + at);
            if (type == PTX_E4M3) widen_pairs(halves_of_e4m3(bytes), 256, out[odd] + at, out[odd + 2] + at);
        }
    }
}

// The elements in a register, as a power of two.
HELPER unsigned packing_shift(ptx_type type) {
    return type == PTX_F16 || type == PTX_BF16 ? 1 : type == PTX_E4M3 || type == PTX_E5M2 ? 2 : 0;
}

HELPER void unpack_as(void *const *registers, ptx_type type, size_t elements, bool transposes, lane_doubles *out) {
    for (size_t element = 0; element < elements; element += 1U << packing_shift(type), registers++) {
        if (type == PTX_F64) {
            const double *from = *registers;
            EACH(i, 8) {
                const double *first = transposes ? from + i / 2 + i % 2 * 4 : from + 4 * i;
                size_t step = transposes ? 8 : 1;
                out[element][i] = (__m256d){first[0], first[step], first[2 * step], first[3 * step]};
            }
        } else if (type == PTX_F32) {
            EACH(i, 8) out[element][i] = _mm256_cvtps_pd(((const __m128 *)*registers)[i]);
        } else {
            __m256i words[4];
            load_register(*registers, transposes, words);
            EACH(i, 4) widen_words(words[i], type, out + element, 2 * i);
        }
    }
}

HELPER void unpack(void *const *registers, ptx_type type, size_t elements, bool transposes, lane_doubles *out) {
    switch (type) {
    case PTX_F16: unpack_as(registers, PTX_F16, elements, transposes, out); break;
    case PTX_BF16: unpack_as(registers, PTX_BF16, elements, transposes, out); break;
    case PTX_TF32: unpack_as(registers, PTX_TF32, elements, transposes, out); break;
    case PTX_E4M3: unpack_as(registers, PTX_E4M3, elements, transposes, out); break;
    case PTX_E5M2: unpack_as(registers, PTX_E5M2, elements, transposes, out); break;
    case PTX_F32: unpack_as(registers, PTX_F32, elements, transposes, out); break;
    default: unpack_as(registers, PTX_F64, elements, transposes, out); break;
    }
}

HELPER __m256 floats_of(__m256d first, __m256d second) {
    return _mm256_set_m128(_mm256_cvtpd_ps(second), _mm256_cvtpd_ps(first));
}

// Folds the bits that a float lacks into the lowest that it has, so that only the rounding to f16 loses anything.
HELPER __m256d to_odd(__m256d sums) {
    const __m256i lacking = _mm256_set1_epi64x((1 << 29) - 1);
    return (__m256d)(((__m256i)sums | _mm256_add_epi64((__m256i)sums & lacking, lacking)) & ~lacking);
}

HELPER __m256 with_canonical_nans(__m256 floats) {
    return _mm256_blendv_ps(floats, (__m256)all(EMU_F32_NAN), _mm256_cmp_ps(floats, floats, _CMP_UNORD_Q));
}

// Writes four rows of a tile, from `row` on. Their sums are by row, and then by even and odd columns.
HELPER void write_rows(ptx_type type, void *const *results, size_t tile, size_t row, __m256d (*sums)[2]) {
    EACH(i, 2) {
        __m256i halves[2];
        EACH(odd, 2) {
            __m256d first = sums[2 * i][odd], second = sums[2 * i + 1][odd];
            if (type == PTX_F32) {
                ((__m256 *)results[2 * tile + odd])[row / 2 + i] = with_canonical_nans(floats_of(first, second));
            } else if (type == PTX_F64) {
                ((__m256d *)results[2 * tile + odd])[row + 2 * i] = first;
                ((__m256d *)results[2 * tile + odd])[row + 2 * i + 1] = second;
            }
            if (type != PTX_F16) continue;
            __m256 floats = with_canonical_nans(floats_of(to_odd(first), to_odd(second)));
            halves[odd] = _mm256_cvtepu16_epi32(_mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
        }
        if (type == PTX_F16) ((__m256i *)results[tile])[row / 2 + i] = halves[0] | _mm256_slli_epi32(halves[1], 16);
    }
}

GH_FOR_AVX2 static void multiply_floats(const emu_modifiers *modifiers, void *const *operand,
                                        GH_UNUSED emu_lanes active) {
    const emu_product p = emu_product_of(modifiers);
    size_t row_tiles = p.m / 8, column_tiles = p.n / 8, shift = packing_shift(p.a_type), packing = 1U << shift;
    lane_doubles a[MAX_FLOATS], b[MAX_FLOATS], c[MAX_SUMS];
    unpack(operand + p.first_a, p.a_type, row_tiles * p.depth, false, a);
    unpack(operand + p.first_b, p.b_type, column_tiles * p.depth, true, b);
    unpack(operand + p.first_c, modifiers->source_type, 2 * row_tiles * column_tiles, false, c);
    unsigned saved = emu_round_vectors(modifiers->rounding, GH_AVX2);
    for (size_t across = 0, tile = 0; across < column_tiles; across++) {
        for (size_t down = 0; down < row_tiles; down++, tile++) {
            for (size_t row = 0; row < 8; row += 4) {
                __m256d sums[4][2];
                EACH(i, 4) EACH(odd, 2) sums[i][odd] = c[2 * tile + odd][row + i];
                for (size_t j = 0; j < p.depth; j++) {
                    const double *x =
                        (const double *)(a[(((j >> shift) * row_tiles + down) << shift) + (j & (packing - 1))] + row);
                    const __m256d *y = b[across * p.depth + j];
                    EACH(t, 4)
                    EACH(i, 4)
                    EACH(odd, 2)
                    sums[i][odd] = _mm256_fmadd_pd(_mm256_set1_pd(x[4 * i + t]), y[2 * t + odd], sums[i][odd]);
                }
                write_rows(modifiers->type, operand, tile, row, sums);
            }
        }
    }
    emu_restore_vectors(saved, GH_AVX2);
}

// Integers, which are exact in any order. Each word becomes pairs of 16-bit elements.

HELPER void spread(void *const *registers, ptx_type type, size_t count, bool transposes, __m256i (*out)[4]) {
    unsigned bits = ptx_type_bits(type);
    __m128i down = _mm_cvtsi32_si128((int)(16 - bits));
    for (size_t number = 0; number < count; number++) {
        __m256i words[4];
        load_register(registers[number], transposes, words);
        for (unsigned up = 0; up < 16; up += bits, out++) {
            EACH(i, 4) {
                __m256i top = _mm256_sll_epi16(words[i], _mm_cvtsi32_si128((int)up));
                (*out)[i] = ptx_type_is_signed(type) ? _mm256_sra_epi16(top, down) : _mm256_srl_epi16(top, down);
            }
        }
    }
}

HELPER __m256i add_sums(__m256i a, __m256i b, bool saturates) {
    __m256i sum = _mm256_add_epi32(a, b), limit = _mm256_srai_epi32(a, 31) ^ all(INT32_MAX);
    if (!saturates) return sum;
    return (__m256i)_mm256_blendv_ps((__m256)sum, (__m256)limit, (__m256)((sum ^ a) & (sum ^ b)));
}

HELPER void add_terms(const int32_t *x, const __m256i *y, bool counts_differences, __m256i *sums) {
    EACH(t, 4) EACH(row, 8) {
        __m256i pair = _mm256_set1_epi32(x[4 * row + t]);
        sums[row] = _mm256_add_epi32(sums[row], counts_differences ? _mm256_madd_epi16(pair ^ y[t], all(0x10001))
                                                                   : _mm256_madd_epi16(pair, y[t]));
        // Without this, the compiler adds up all of a row's products first, and runs out of registers.
        __asm__("" : "+x"(sums[row]));
    }
}

GH_FOR_AVX2 static void multiply_integers(const emu_modifiers *modifiers, void *const *operand,
                                          GH_UNUSED emu_lanes active) {
    const emu_product p = emu_product_of(modifiers);
    size_t row_tiles = p.m / 8, column_tiles = p.n / 8, pairs = 16 / ptx_type_bits(p.a_type),
           steps = p.depth / (2 * pairs);
    __m256i a[MAX_PAIRS][4], b[MAX_PAIRS / 2][4], c[MAX_SUMS][4];
    spread(operand + p.first_a, p.a_type, row_tiles * steps, false, a);
    spread(operand + p.first_b, p.b_type, column_tiles * steps, true, b);
    for (size_t i = 0; i < 2 * row_tiles * column_tiles; i++) load_register(operand[p.first_c + i], false, c[i]);
    for (size_t across = 0, tile = 0; across < column_tiles; across++) {
        for (size_t down = 0; down < row_tiles; down++, tile++) {
            __m256i sums[8];
            EACH(row, 8) sums[row] = _mm256_setzero_si256();
            for (size_t step = 0; step < steps; step++) {
                for (size_t pair = 0; pair < pairs; pair++) {
                    const int32_t *x = (const int32_t *)a[(step * row_tiles + down) * pairs + pair];
                    const __m256i *y = b[(across * steps + step) * pairs + pair];
                    if (modifiers->flags & EMU_COUNTS_DIFFERENCES)
                        add_terms(x, y, true, sums);
                    else
                        add_terms(x, y, false, sums);
                }
            }
            EACH(i, 4) {
                __m256i both[] = {_mm256_permute2x128_si256(sums[2 * i], sums[2 * i + 1], 0x20),
                                  _mm256_permute2x128_si256(sums[2 * i], sums[2 * i + 1], 0x31)};
                EACH(odd, 2)
                ((__m256i *)operand[2 * tile + odd])[i] =
                    add_sums(c[2 * tile + odd][i], both[odd], modifiers->flags & EMU_SATFINITE);
            }
        }
    }
}

const emu_fast *emu_avx2_product(const emu_modifiers *modifiers) {
    static const emu_fast floats[] = {{NULL, NULL}, {multiply_floats, NULL}, {multiply_floats, NULL}};
    static const emu_fast integers[] = {{NULL, NULL}, {multiply_integers, NULL}, {multiply_integers, NULL}};
    return modifiers->type == PTX_S32 ? integers : floats;
}
#else
const emu_fast *emu_avx2_product(GH_UNUSED const emu_modifiers *modifiers) { return NULL; }
#endif
