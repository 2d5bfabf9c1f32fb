// Runs of marks, for the fast paths. Each `count` is a power of two, and should be a constant.
#pragma once

#include "runtime/base/simd.h"
#include "runtime/emu/memory/origins.h"

// Loops that the compiler takes for rare are not vectorised, so the vectors are spelt out.
enum { EMU_MARKS_AT_ONCE = 16 };
typedef emu_mark emu_marks __attribute__((vector_size(EMU_MARKS_AT_ONCE * sizeof(emu_mark)), aligned(2)));
typedef uint64_t emu_mark_words __attribute__((vector_size(sizeof(emu_marks))));

GH_INLINE bool emu_any_mark(const emu_mark *marks, uint32_t count) {
    if (count < EMU_MARKS_AT_ONCE) {
        uint64_t words[2] = {0};
        memcpy(words, marks, count * sizeof *marks);
        return words[0] | words[1];
    }
    emu_marks any = {0};
    _Pragma("GCC unroll 8") for (uint32_t i = 0; i < count; i += EMU_MARKS_AT_ONCE) any |=
        *(const emu_marks *)(marks + i);
    emu_mark_words words = (emu_mark_words)any;
    return words[0] | words[1] | words[2] | words[3];
}

// The same for `count` marks at each of `place_count` places.
GH_INLINE bool emu_any_mark_at(const emu_mark *marks, const uint32_t *at, uint32_t place_count, uint32_t count) {
    emu_marks wide = {0};
    uint64_t any = 0;
    _Pragma("GCC unroll 32") for (uint32_t i = 0; i < place_count; i++) {
        for (uint32_t k = 0; k + EMU_MARKS_AT_ONCE <= count; k += EMU_MARKS_AT_ONCE)
            wide |= *(const emu_marks *)(marks + at[i] + k);
        uint64_t words[2] = {0};
        if (count < EMU_MARKS_AT_ONCE) memcpy(words, marks + at[i], count * sizeof *marks);
        any |= words[0] | words[1];
    }
    emu_mark_words words = (emu_mark_words)wide;
    return any | words[0] | words[1] | words[2] | words[3];
}

GH_INLINE void emu_clear_marks(emu_mark *marks, uint32_t count) {
    if (count < EMU_MARKS_AT_ONCE) memcpy(marks, (uint64_t[2]){0}, count * sizeof *marks);
    _Pragma("GCC unroll 8") for (uint32_t i = 0; i + EMU_MARKS_AT_ONCE <= count; i += EMU_MARKS_AT_ONCE) {
        // It keeps the loop from becoming a string instruction, which is slow to start.
        __asm__("" : "+r"(marks));
        *(emu_marks *)(marks + i) = (emu_marks){0};
    }
}

// How many are not EMU_DEFINED.
GH_INLINE uint16_t emu_count_marks(const emu_mark *marks, uint32_t count) {
    const uint64_t ones = UINT64_C(0x0001000100010001), low_bits = 0x7FFF * ones;
    uint64_t sums = 0; // four of 16 bits
    if (count < EMU_MARKS_AT_ONCE) {
        uint64_t words[2] = {0};
        memcpy(words, marks, count * sizeof *marks);
        for (int i = 0; i < 2; i++) sums += (((words[i] & low_bits) + low_bits) | words[i]) >> 15 & ones;
    } else {
        emu_marks set = {0};
        _Pragma("GCC unroll 8") for (uint32_t i = 0; i < count; i += EMU_MARKS_AT_ONCE) {
            emu_marks some = *(const emu_marks *)(marks + i);
            set += (some | -some) >> 15;
        }
        emu_mark_words words = (emu_mark_words)set;
        sums = words[0] + words[1] + words[2] + words[3];
    }
    return (uint16_t)(sums * ones >> 48);
}
