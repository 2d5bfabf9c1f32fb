#include "runtime/emu/isa/effects/shuffle.h"
#include "runtime/base/memory.h"

#ifdef __x86_64__
#include <immintrin.h>

#define HELPER GH_FOR_AVX2 GH_INLINE
#define EACH_VECTOR(i) _Pragma("GCC unroll 4") for (unsigned i = 0; i < 4; i++)

HELPER __m256i all(uint32_t word) { return _mm256_set1_epi32((int)word); }

// The lanes that a vector's own would read, were they in range.
HELPER __m256i move(emu_shuffle_mode mode, const uint32_t *a, unsigned vector, uint32_t step) {
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    if (mode == EMU_BUTTERFLY)
        return _mm256_permutevar8x32_epi32(((const __m256i *)a)[vector ^ step / 8], lanes ^ all(step));
    uint32_t first = (mode == EMU_UP ? 8 * vector - step : 8 * vector + step) % EMU_LANES;
    __m256i places = _mm256_add_epi32(lanes, all(first % 8)), is_second = _mm256_cmpgt_epi32(places, all(7));
    const __m256i *from = (const __m256i *)a;
    return _mm256_blendv_epi8(_mm256_permutevar8x32_epi32(from[first / 8], places),
                              _mm256_permutevar8x32_epi32(from[(first / 8 + 1) % 4], places), is_second);
}

HELPER __m256i gather(const uint32_t *a, __m256i source) {
    __m256 from[4], is_odd = (__m256)_mm256_slli_epi32(source, 28);
    EACH_VECTOR(i) from[i] = _mm256_permutevar8x32_ps(((const __m256 *)a)[i], source);
    return (__m256i)_mm256_blendv_ps(_mm256_blendv_ps(from[0], from[1], is_odd),
                                     _mm256_blendv_ps(from[2], from[3], is_odd), (__m256)_mm256_slli_epi32(source, 27));
}

HELPER void shuffle(emu_shuffle_mode mode, uint32_t *d, uint32_t *in_range, const uint32_t *a, uint32_t b, uint32_t c) {
    uint32_t step = b & 31, segment = c >> 8 & 31;
    __m256i results[4];
    // One segment with no limit: each lane of these two modes is in range.
    if ((c & 0x1F1F) == 31 && (mode == EMU_BUTTERFLY || mode == EMU_INDEX)) {
        EACH_VECTOR(i) results[i] = mode == EMU_INDEX ? all(a[step]) : move(mode, a, i, step);
        EACH_VECTOR(i)((__m256i *)in_range)[i] = all(1);
    } else {
        EACH_VECTOR(i) {
            __m256i lane = _mm256_add_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), all(8 * i));
            __m256i first = lane & all(segment), last = first | all(c & 31 & ~segment);
            __m256i source = mode == EMU_UP          ? _mm256_sub_epi32(lane, all(step))
                             : mode == EMU_DOWN      ? _mm256_add_epi32(lane, all(step))
                             : mode == EMU_BUTTERFLY ? _mm256_xor_si256(lane, all(step))
                                                     : _mm256_or_si256(first, all(step & ~segment));
            __m256i is_out = mode == EMU_UP ? _mm256_cmpgt_epi32(last, source) : _mm256_cmpgt_epi32(source, last);
            __m256i moved = mode == EMU_INDEX ? gather(a, source) : move(mode, a, i, step);
            results[i] = _mm256_blendv_epi8(moved, ((const __m256i *)a)[i], is_out);
            ((__m256i *)in_range)[i] = _mm256_add_epi32(is_out, all(1));
        }
    }
    EACH_VECTOR(i)((__m256i *)d)[i] = results[i];
}

// AVX-512 can permute a whole register.
GH_FOR_AVX512 GH_INLINE void shuffle_wide(emu_shuffle_mode mode, uint32_t *d, uint32_t *in_range, const uint32_t *a,
                                          uint32_t b, uint32_t c) {
    typedef int32_t words __attribute__((vector_size(64)));
    const __m512i low = ((const __m512i *)a)[0], high = ((const __m512i *)a)[1];
    int32_t step = (int32_t)(b & 31), segment = (int32_t)(c >> 8 & 31);
    _Pragma("GCC unroll 2") for (int32_t i = 0; i < 2; i++) {
        words lane = (words){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + 16 * i;
        words first = lane & segment, last = first | ((int32_t)(c & 31) & ~segment);
        words source = mode == EMU_UP          ? lane - step
                       : mode == EMU_DOWN      ? lane + step
                       : mode == EMU_BUTTERFLY ? lane ^ step
                                               : first | (step & ~segment);
        words is_in = mode == EMU_UP ? source >= last : source <= last;
        ((__m512i *)d)[i] = _mm512_permutex2var_epi32(low, (__m512i)((is_in & source) | (~is_in & lane)), high);
        ((words *)in_range)[i] = -is_in;
    }
}

#define SHUFFLER(name, mode) \
    GH_FOR_AVX2 static void name(uint32_t *d, uint32_t *in_range, const uint32_t *a, uint32_t b, uint32_t c) { \
        shuffle(mode, d, in_range, a, b, c); \
    } \
    GH_FOR_AVX512 static void name##_wide(uint32_t *d, uint32_t *in_range, const uint32_t *a, uint32_t b, \
                                          uint32_t c) { \
        shuffle_wide(mode, d, in_range, a, b, c); \
    }

SHUFFLER(up, EMU_UP)
SHUFFLER(down, EMU_DOWN)
SHUFFLER(butterfly, EMU_BUTTERFLY)
SHUFFLER(by_index, EMU_INDEX)

emu_shuffler *emu_shuffler_for(emu_shuffle_mode mode, gh_vector_level level) {
    static emu_shuffler *const shufflers[GH_VECTOR_LEVELS][EMU_INDEX + 1] = {
        [GH_AVX2] = {NULL, up, down, butterfly, by_index},
        [GH_AVX512] = {NULL, up_wide, down_wide, butterfly_wide, by_index_wide}};
    return shufflers[level][mode];
}
#else
emu_shuffler *emu_shuffler_for(GH_UNUSED emu_shuffle_mode mode, GH_UNUSED gh_vector_level level) { return NULL; }
#endif
