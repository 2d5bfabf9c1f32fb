// A warp's addresses and values in the vectors of AVX2, for the direct actions of isa/effects. Only for x86-64.
//
// In each function the element's `size` and the `count` of a lane's elements are constants.
#pragma once

#include <immintrin.h>

#include "runtime/emu/access/access.h"

// With a sanitizer's checks in each of sixty copies, they would take over a minute to compile.
#ifdef __SANITIZE_ADDRESS__
#define EMU_AVX2 GH_FOR_AVX2 static inline
#else
#define EMU_AVX2 GH_FOR_AVX2 GH_INLINE
#endif

// A 32-bit register is four vectors, each a quarter of the warp.
enum { EMU_QUARTERS = 4, EMU_QUARTER_LANES = 8, EMU_MAX_ELEMENTS = 4 };

#define EMU_EACH_QUARTER(q) _Pragma("GCC unroll 4") for (size_t q = 0; q < EMU_QUARTERS; q++)

// An access's addresses, which agree in their high halves.
typedef struct emu_survey {
    __m256i low[EMU_QUARTERS]; // before the displacement, and only for listing; an idle lane has the first active one's
    uint32_t least;            // of those
    uint32_t length;           // from the lowest byte to the highest
    uint64_t address;          // the lowest
    emu_pattern pattern;
} emu_survey;

EMU_AVX2 __m256i emu_quarter_mask(emu_lanes lanes, size_t quarter) {
    __m256i bits = ((const __m256i *)emu_lane_bits)[quarter];
    return _mm256_cmpeq_epi32(_mm256_set1_epi32((int)lanes) & bits, bits);
}

EMU_AVX2 bool emu_is_zero(__m256i v) { return _mm256_testz_si256(v, v); }

// The even or odd words of two vectors, with the middle pairs exchanged.
#define EMU_MIXED_WORDS(a, b, is_odd) ((__m256i)_mm256_shuffle_ps((__m256)(a), (__m256)(b), (is_odd) ? 0xDD : 0x88))

EMU_AVX2 __m256i emu_unmix(__m256i v) { return _mm256_permute4x64_epi64(v, 0xD8); }

EMU_AVX2 uint32_t emu_least_of(__m256i v) {
    __m128i least = _mm_min_epu32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
    least = _mm_min_epu32(least, _mm_shuffle_epi32(least, 0x4E));
    return (uint32_t)_mm_cvtsi128_si32(_mm_min_epu32(least, _mm_shuffle_epi32(least, 0xB1)));
}

// Sets `low`. Returns false if the high halves differ.
EMU_AVX2 bool emu_take_low_halves(emu_survey *s, const __m256i *base, bool is_wide, uint64_t first, emu_lanes lanes) {
    __m256i far = _mm256_setzero_si256(), high = _mm256_set1_epi32((int)(first >> 32));
    EMU_EACH_QUARTER(q) s->low[q] = is_wide ? emu_unmix(EMU_MIXED_WORDS(base[2 * q], base[2 * q + 1], false)) : base[q];
    if (lanes == EMU_ALL_LANES) {
        if (!is_wide) return true;
        EMU_EACH_QUARTER(q) far |= EMU_MIXED_WORDS(base[2 * q], base[2 * q + 1], true) ^ high;
        return emu_is_zero(far);
    }
    EMU_EACH_QUARTER(q) {
        __m256i mask = emu_quarter_mask(lanes, q);
        s->low[q] = _mm256_blendv_epi8(_mm256_set1_epi32((int)first), s->low[q], mask);
        if (is_wide) far |= (emu_unmix(EMU_MIXED_WORDS(base[2 * q], base[2 * q + 1], true)) ^ high) & mask;
    }
    return emu_is_zero(far);
}

// Each of a quarter's lanes has its number times `stride`.
EMU_AVX2 __m256i emu_steps(size_t quarter, int stride) {
    int at = (int)quarter * EMU_QUARTER_LANES * stride;
    return _mm256_setr_epi32(at, at + stride, at + 2 * stride, at + 3 * stride, at + 4 * stride, at + 5 * stride,
                             at + 6 * stride, at + 7 * stride);
}

// Whether each of the 32 addresses is `stride` after the one before.
EMU_AVX2 bool emu_has_stride(const __m256i *base, bool is_wide, int stride) {
    __m256i gaps = _mm256_setzero_si256();
    if (is_wide) {
        __m256i first = _mm256_set1_epi64x(*(const int64_t *)base);
        _Pragma("GCC unroll 8") for (int k = 0; k < 2 * EMU_QUARTERS; k++) {
            int64_t at = (int64_t)4 * k * stride, step = stride;
            gaps |= _mm256_sub_epi64(base[k], first) ^ _mm256_setr_epi64x(at, at + step, at + 2 * step, at + 3 * step);
        }
        return emu_is_zero(gaps);
    }
    EMU_EACH_QUARTER(q) gaps |= _mm256_sub_epi32(base[q], _mm256_set1_epi32(*(const int *)base)) ^ emu_steps(q, stride);
    return emu_is_zero(gaps);
}

EMU_AVX2 bool emu_is_partly_dense(const emu_survey *s, uint32_t first, emu_lanes lanes, uint32_t bytes) {
    if ((lanes + (lanes & -lanes)) & lanes || first > UINT32_MAX - bytes * EMU_LANES) return false;
    __m256i gaps = _mm256_setzero_si256(), lane_0 = _mm256_set1_epi32((int)(first - emu_first_lane(lanes) * bytes));
    EMU_EACH_QUARTER(q)
    gaps |= (_mm256_sub_epi32(s->low[q], lane_0) ^ emu_steps(q, (int)bytes)) & emu_quarter_mask(lanes, q);
    return emu_is_zero(gaps);
}

// For all but a whole warp that is uniform or dense. `least` has the first lane's low half so far.
EMU_AVX2 bool emu_survey_lanes(emu_survey *s, emu_lanes lanes, uint32_t bytes) {
    __m256i varying = _mm256_setzero_si256();
    EMU_EACH_QUARTER(q) varying |= s->low[q] ^ _mm256_set1_epi32((int)s->least);
    if (lanes != EMU_ALL_LANES && emu_is_zero(varying)) return true;
    if (lanes != EMU_ALL_LANES && emu_is_partly_dense(s, s->least, lanes, bytes)) {
        s->pattern = EMU_DENSE;
        s->length = (uint32_t)__builtin_popcount(lanes) * bytes;
        return true;
    }
    const __m256i *low = s->low;
    s->least = emu_least_of(_mm256_min_epu32(_mm256_min_epu32(low[0], low[1]), _mm256_min_epu32(low[2], low[3])));
    uint32_t most =
        ~emu_least_of(~_mm256_max_epu32(_mm256_max_epu32(low[0], low[1]), _mm256_max_epu32(low[2], low[3])));
    s->pattern = EMU_SCATTERED;
    s->length = most - s->least + bytes;
    return most - s->least <= INT32_MAX && _mm256_testz_si256(varying, _mm256_set1_epi32((int)bytes - 1));
}

// Returns false if the addresses are misaligned or far apart. Each lane accesses `bytes`.
EMU_AVX2 bool emu_take_survey(emu_survey *s, const emu_frame *frame, emu_operand base, int64_t displacement,
                              emu_lanes lanes, uint32_t bytes) {
    const void *values = emu_lanes_of(frame, base);
    bool is_wide = emu_is_wide(base), is_whole = lanes == EMU_ALL_LANES;
    uint64_t first = emu_get_lane(values, base, emu_first_lane(lanes));
    uint64_t rise = emu_get_lane(values, base, EMU_LANES - 1) - first;
    *s = (emu_survey){.least = (uint32_t)first, .length = bytes, .pattern = EMU_UNIFORM};
    if (is_whole && rise == (uint64_t)(EMU_LANES - 1) * bytes && emu_has_stride(values, is_wide, (int)bytes)) {
        s->pattern = EMU_DENSE;
        s->length = EMU_LANES * bytes;
    } else if (!is_whole || rise || !emu_has_stride(values, is_wide, 0)) {
        if (!emu_take_low_halves(s, values, is_wide, first, lanes) || !emu_survey_lanes(s, lanes, bytes)) return false;
    }
    s->address = (first >> 32 << 32 | s->least) + (uint64_t)displacement;
    if (!is_wide) s->address = (uint32_t)s->address;
    return s->address % bytes == 0;
}

EMU_AVX2 void emu_list_survey(const emu_survey *s, emu_places *places) {
    __m256i shift = _mm256_set1_epi32((int)(places->lowest - s->least));
    EMU_EACH_QUARTER(q) _mm256_storeu_si256((__m256i *)places->at + q, _mm256_add_epi32(s->low[q], shift));
}

// Puts the lowest address at `place`. It leaves `at` unset if the lanes are uniform, or all are there and dense.
EMU_AVX2 void emu_place_survey(const emu_survey *s, uint32_t place, emu_lanes lanes, uint32_t bytes, emu_places *out) {
    out->lowest = place;
    out->end = place + s->length;
    out->lanes = lanes;
    out->size = (uint8_t)bytes;
    out->pattern = (uint8_t)s->pattern;
    if (s->pattern == EMU_SCATTERED || (s->pattern == EMU_DENSE && lanes != EMU_ALL_LANES)) emu_list_survey(s, out);
}

// Loading. `to` has a register for each element, and `sign` is the bit to extend a narrow one from, or 0.

EMU_AVX2 uint32_t emu_narrow_at(const uint8_t *from, uint32_t size) {
    return size == 1 ? *from : size == 2 ? *(const uint16_t *)from : *(const uint32_t *)from;
}

EMU_AVX2 __m256i emu_signed(__m256i v, uint32_t size, uint32_t sign) {
    return size < 4 ? _mm256_sub_epi32(v ^ _mm256_set1_epi32((int)sign), _mm256_set1_epi32((int)sign)) : v;
}

EMU_AVX2 void emu_load_uniform(void *const *to, const uint8_t *from, uint32_t size, uint32_t count, uint32_t sign) {
    for (uint32_t i = 0; i < count; i++, from += size) {
        __m256i v = size == 8 ? _mm256_set1_epi64x(*(const int64_t *)from)
                              : emu_signed(_mm256_set1_epi32((int)emu_narrow_at(from, size)), size, sign);
        for (size_t k = 0; k < (size == 8 ? 2 : 1) * EMU_QUARTERS; k++) ((__m256i *)to[i])[k] = v;
    }
}

// Transposes the 4 x 4 words in each half of four vectors.
EMU_AVX2 void emu_transpose(__m256i *v) {
    __m256i a = _mm256_unpacklo_epi32(v[0], v[1]), b = _mm256_unpackhi_epi32(v[0], v[1]);
    __m256i c = _mm256_unpacklo_epi32(v[2], v[3]), d = _mm256_unpackhi_epi32(v[2], v[3]);
    v[0] = _mm256_unpacklo_epi64(a, c);
    v[1] = _mm256_unpackhi_epi64(a, c);
    v[2] = _mm256_unpacklo_epi64(b, d);
    v[3] = _mm256_unpackhi_epi64(b, d);
}

// `at` is NULL, as a constant, if the lanes lie one after another.
EMU_AVX2 const uint8_t *emu_lane_at(const uint8_t *from, const uint32_t *at, size_t lane, uint32_t bytes) {
    return from + (at ? at[lane] : lane * bytes);
}

EMU_AVX2 __m256i emu_two_lanes(const uint8_t *from, const uint32_t *at, size_t low, size_t high) {
    return _mm256_loadu2_m128i((const __m128i *)emu_lane_at(from, at, high, 16),
                               (const __m128i *)emu_lane_at(from, at, low, 16));
}

EMU_AVX2 __m256i emu_four_lanes(const uint8_t *from, const uint32_t *at, size_t lane) {
    if (!at) return _mm256_loadu_si256((const __m256i *)(from + 8 * lane));
    return _mm256_setr_epi64x(*(const int64_t *)(from + at[lane]), *(const int64_t *)(from + at[lane + 1]),
                              *(const int64_t *)(from + at[lane + 2]), *(const int64_t *)(from + at[lane + 3]));
}

// Each lane's bytes, up to four, in a word.
EMU_AVX2 __m256i emu_eight_lanes(const uint8_t *from, const uint32_t *at, size_t lane, uint32_t bytes) {
    if (!at && bytes == 1) return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(from + lane)));
    if (!at && bytes == 2) return _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(from + 2 * lane)));
    if (!at) return _mm256_loadu_si256((const __m256i *)(from + 4 * lane));
    at += lane;
    return _mm256_setr_epi32((int)emu_narrow_at(from + at[0], bytes), (int)emu_narrow_at(from + at[1], bytes),
                             (int)emu_narrow_at(from + at[2], bytes), (int)emu_narrow_at(from + at[3], bytes),
                             (int)emu_narrow_at(from + at[4], bytes), (int)emu_narrow_at(from + at[5], bytes),
                             (int)emu_narrow_at(from + at[6], bytes), (int)emu_narrow_at(from + at[7], bytes));
}

// Word i of each of a quarter's lanes goes to `words[i]`.
EMU_AVX2 void emu_load_words(__m256i *words, const uint8_t *from, const uint32_t *at, size_t lane, uint32_t bytes) {
    if (bytes == 16) {
        for (size_t i = 0; i < 4; i++) words[i] = emu_two_lanes(from, at, lane + i, lane + i + 4);
        emu_transpose(words);
    } else if (bytes == 8) {
        __m256i a = emu_four_lanes(from, at, lane), b = emu_four_lanes(from, at, lane + 4);
        words[0] = emu_unmix(EMU_MIXED_WORDS(a, b, false));
        words[1] = emu_unmix(EMU_MIXED_WORDS(a, b, true));
    } else {
        words[0] = emu_eight_lanes(from, at, lane, bytes);
    }
}

EMU_AVX2 void emu_load_lanes(void *const *to, const uint8_t *from, const uint32_t *at, uint32_t size, uint32_t count,
                             uint32_t sign) {
    if (size == 8) {
        for (size_t k = 0; k < 2 * EMU_QUARTERS; k++) {
            if (count == 1) ((__m256i *)to[0])[k] = emu_four_lanes(from, at, 4 * k);
            if (count == 1) continue;
            __m256i a = emu_two_lanes(from, at, 4 * k, 4 * k + 2), b = emu_two_lanes(from, at, 4 * k + 1, 4 * k + 3);
            ((__m256i *)to[0])[k] = _mm256_unpacklo_epi64(a, b);
            ((__m256i *)to[1])[k] = _mm256_unpackhi_epi64(a, b);
        }
        return;
    }
    EMU_EACH_QUARTER(q) {
        __m256i words[4];
        emu_load_words(words, from, at, q * EMU_QUARTER_LANES, size * count);
        for (uint32_t i = 0; i < count; i++) {
            __m256i v = _mm256_srli_epi32(words[i * size / 4], (int)(i * size % 4 * 8));
            if (size < 4 && count > 1) v &= _mm256_set1_epi32((int)emu_low_bits(8 * size));
            ((__m256i *)to[i])[q] = emu_signed(v, size, sign);
        }
    }
}

// Storing.

// Lays the registers out one lane after another.
EMU_AVX2 void emu_pack_lanes(uint8_t *restrict to, void *const *from, uint32_t size, uint32_t count) {
    if (size == 4 && count == 4) {
        EMU_EACH_QUARTER(q) {
            __m256i v[4];
            for (size_t i = 0; i < 4; i++) v[i] = ((const __m256i *)from[i])[q];
            emu_transpose(v);
            __m128i *lanes = (__m128i *)to + q * EMU_QUARTER_LANES;
            for (size_t i = 0; i < 4; i++) _mm256_storeu2_m128i(lanes + i + 4, lanes + i, v[i]);
        }
        return;
    }
    EMU_EACH_LANE (lane) {
        for (size_t i = 0; i < count; i++) {
            size_t element = (size_t)lane * count + i;
            if (size == 1) to[element] = (uint8_t)((const uint32_t *)from[i])[lane];
            if (size == 2) ((uint16_t *)to)[element] = (uint16_t)((const uint32_t *)from[i])[lane];
            if (size == 4) ((uint32_t *)to)[element] = ((const uint32_t *)from[i])[lane];
            if (size == 8) ((uint64_t *)to)[element] = ((const uint64_t *)from[i])[lane];
        }
    }
}
