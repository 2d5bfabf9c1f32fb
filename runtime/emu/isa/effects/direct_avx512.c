// The lean loads of words, in vectors as wide as those that will read their results.
#include "runtime/emu/isa/effects/direct.h"

#ifdef __x86_64__
#include "runtime/emu/isa/effects/admission.h"
#include "runtime/emu/isa/effects/load_store.h"

#define HELPER GH_FOR_AVX512 GH_INLINE
#define EACH(i, count) _Pragma("GCC unroll 4") for (size_t i = 0; i < (count); i++)

enum { VECTOR_WORDS = 16, TABLE_VECTORS = 4 };

typedef int32_t words __attribute__((vector_size(VECTOR_WORDS * 4)));

HELPER __m512i joined(__m256i low, __m256i high) { return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1); }

// Each lane gets the word that `places` names. Only the first two vectors count unless `is_long`.
HELPER __m512i look_up(const __m512i *table, words places, bool is_long) {
    __m512i found = _mm512_permutex2var_epi32(table[0], (__m512i)places, table[1]);
    if (!is_long) return found;
    __mmask16 is_beyond = _mm512_test_epi32_mask((__m512i)places, _mm512_set1_epi32(2 * VECTOR_WORDS));
    return _mm512_mask_mov_epi32(found, is_beyond, _mm512_permutex2var_epi32(table[2], (__m512i)places, table[3]));
}

HELPER void load_dense(__m512i *const *to, const __m512i_u *from, size_t count) {
    const words lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    EACH(half, 2) {
        __m512i table[TABLE_VECTORS];
        EACH(i, TABLE_VECTORS) table[i] = from[half * count + i % count];
        EACH(i, count)
        to[i][half] = count == 1 ? table[0] : look_up(table, lanes * (int32_t)count + (int32_t)i, count > 2);
    }
}

// For lanes that lie within a table's length of each other.
HELPER void load_near(__m512i *const *to, const uint8_t *from, const emu_survey *survey, size_t count) {
    uint64_t present = _bzhi_u64(UINT64_MAX, survey->length / 4);
    __m512i table[TABLE_VECTORS];
    EACH(i, TABLE_VECTORS)
    table[i] = _mm512_maskz_loadu_epi32((__mmask16)(present >> i * VECTOR_WORDS), (const __m512i_u *)from + i);
    EACH(half, 2) {
        __m512i low = joined(survey->low[2 * half], survey->low[2 * half + 1]);
        words places = (words)_mm512_sub_epi32(low, _mm512_set1_epi32((int)survey->least)) >> 2;
        EACH(i, count) to[i][half] = look_up(table, places + (int32_t)i, true);
    }
}

HELPER void load_far(__m512i *const *to, const uint8_t *from, const uint32_t *at, size_t count) {
    EACH(half, 2) {
        __m256i quarters[2][EMU_MAX_ELEMENTS];
        EACH(k, 2) emu_load_words(quarters[k], from, at, (2 * half + k) * EMU_QUARTER_LANES, 4 * (uint32_t)count);
        EACH(i, count) to[i][half] = joined(quarters[0][i], quarters[1][i]);
    }
}

HELPER bool load(emu_warp *warp, const emu_instruction *instruction, emu_lanes lanes, uint32_t count, ptx_space space) {
    const emu_operand *operands = instruction->operands;
    emu_places spare;
    emu_transfer t;
    emu_begin_transfer(&t, warp, instruction, EMU_ALL_LANES, EMU_READ, 4 * count);
    if (!emu_suits_lean_action(&t, space, operands[count], lanes))
        return emu_other_word_loads[count / 2](warp, instruction, lanes);
    if (!emu_admit(&t, space, operands[count], &spare, NULL)) return emu_load(warp, instruction, lanes);

    const uint8_t *lowest = t.bytes + t.places->lowest;
    __m512i *to[EMU_MAX_ELEMENTS];
    EACH(i, count) to[i] = (__m512i *)(warp->frame->banks[EMU_REGISTERS] + operands[i].offset);
    if (t.survey.pattern == EMU_DENSE) {
        load_dense(to, (const __m512i_u *)lowest, count);
    } else if (t.survey.pattern == EMU_UNIFORM) {
        EACH(i, count) to[i][0] = to[i][1] = _mm512_set1_epi32(((const int *)lowest)[i]);
    } else if (t.survey.length <= sizeof(__m512i[TABLE_VECTORS])) {
        load_near(to, lowest, &t.survey, count);
    } else {
        load_far(to, t.bytes, t.places->at, count);
    }
    if (t.locked) emu_page_unlock(t.locked);
    return true;
}

#define DEFINE_ACTION(name, count, space) \
    GH_FOR_AVX512 static bool name(emu_warp *warp, const emu_instruction *at, emu_lanes lanes) { \
        return load(warp, at, lanes, count, space); \
    }
#define DEFINE_BOTH(count) \
    DEFINE_ACTION(load_##count##_shared, count, PTX_SHARED) DEFINE_ACTION(load_##count##_global, count, PTX_GLOBAL)

DEFINE_BOTH(1)
DEFINE_BOTH(2)
DEFINE_BOTH(4)

emu_action *emu_avx512_load_for(const emu_memory_modifiers *memory) {
    static emu_action *const shared[] = {load_1_shared, load_2_shared, load_4_shared};
    static emu_action *const global[] = {load_1_global, load_2_global, load_4_global};
    if (ptx_type_size(memory->type) != 4 || memory->count > EMU_MAX_ELEMENTS) return NULL;
    return memory->space == PTX_SHARED   ? shared[memory->count / 2]
           : memory->space == PTX_GLOBAL ? global[memory->count / 2]
                                         : NULL;
}
#endif
