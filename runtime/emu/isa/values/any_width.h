// The handlers of intrinsics.h, for vectors of either width. A register is best written in the widest that there are:
// a load stalls if it spans two recent stores.
//
// avx2.c and avx512.c include this, after they have defined:
// - the types `ints`, `floats` and `half_ints`, which is half as wide;
// - HELPER, HANDLER(name), and OP(name) for an intrinsic;
// - repeated(), joined(), low_halves() and fma_to_odd().
#pragma once

#include "runtime/emu/isa/values/real.h"
#include "runtime/emu/isa/values/values.h"

typedef int8_t chars __attribute__((vector_size(sizeof(ints))));
typedef int16_t shorts __attribute__((vector_size(sizeof(ints))));
typedef int32_t words __attribute__((vector_size(sizeof(ints))));

#define UNROLLED _Pragma("GCC unroll 8")
// Loops over the vectors of a 32-bit register, and over those of a 64-bit one.
#define EACH_NARROW(i) UNROLLED for (size_t i = 0; i < EMU_SLOT_BYTES / sizeof(ints); i++)
#define EACH_WIDE(i) UNROLLED for (size_t i = 0; i < EMU_SLOT_BYTES / sizeof(half_ints); i++)

#define OPERANDS \
    ints *d = operand[0]; \
    const ints *a = operand[1]

HELPER ints all(uint32_t word) { return OP(set1_epi32)((int)word); }

// `mask` is the result of a comparison.
#define CHOOSE(mask, yes, no) (((ints)(mask) & (yes)) | (~(ints)(mask) & (no)))

// Vector number `i` of a 32-bit register's lanes, extended to 64 bits.
HELPER ints widened(const void *lanes, size_t i) { return OP(cvtepu32_epi64)(((const half_ints *)lanes)[i]); }

#define SHIFT(name, each, count, intrinsic) \
    HANDLER(name) { \
        OPERANDS, *b = operand[2]; \
        each(i) d[i] = intrinsic(a[i], count); \
    }

SHIFT(shl_32, EACH_NARROW, b[i], OP(sllv_epi32))
SHIFT(shr_u32, EACH_NARROW, b[i], OP(srlv_epi32))
SHIFT(shr_s32, EACH_NARROW, b[i], OP(srav_epi32))
SHIFT(shl_64, EACH_WIDE, widened(b, i), OP(sllv_epi64))
SHIFT(shr_u64, EACH_WIDE, widened(b, i), OP(srlv_epi64))

HELPER void multiply_wide(void *const *operand, bool is_signed, bool adds) {
    OPERANDS, *b = operand[2], *c = operand[adds ? 3 : 2];
    EACH_WIDE(i) {
        ints x = widened(a, i), y = widened(b, i);
        ints product = is_signed ? OP(mul_epi32)(x, y) : OP(mul_epu32)(x, y);
        d[i] = adds ? OP(add_epi64)(product, c[i]) : product;
    }
}

// clang-format off
HANDLER(mul_wide_s32) { multiply_wide(operand, true, false); }
HANDLER(mul_wide_u32) { multiply_wide(operand, false, false); }
HANDLER(mad_wide_s32) { multiply_wide(operand, true, true); }
HANDLER(mad_wide_u32) { multiply_wide(operand, false, true); }
// clang-format on

// The odd bytes, each extended to 16 bits.
HELPER ints odd_bytes(ints bytes, bool is_signed) {
    return is_signed ? OP(srai_epi16)(bytes, 8) : OP(srli_epi16)(bytes, 8);
}

HELPER void dot_of_bytes(void *const *operand, bool a_is_signed, bool b_is_signed) {
    OPERANDS, *b = operand[2], *c = operand[3];
    EACH_NARROW(i) {
        ints odd = OP(madd_epi16)(odd_bytes(a[i], a_is_signed), odd_bytes(b[i], b_is_signed));
        ints even = OP(madd_epi16)(odd_bytes(OP(slli_epi16)(a[i], 8), a_is_signed),
                                   odd_bytes(OP(slli_epi16)(b[i], 8), b_is_signed));
        d[i] = OP(add_epi32)(OP(add_epi32)(odd, even), c[i]);
    }
}

HANDLER(dot_4) {
    if (modifiers->type == PTX_S32 && modifiers->source_type == PTX_S32)
        dot_of_bytes(operand, true, true);
    else
        dot_of_bytes(operand, modifiers->type == PTX_S32, modifiers->source_type == PTX_S32);
}

// Each digit of the control is given a byte of its own, whose top bit is then made each of its upper bits in turn.
HANDLER(prmt) {
    OPERANDS, *b = operand[2], *c = operand[3];
    const ints own_word = repeated(_mm_setr_epi32(0, 0x04040404, 0x08080808, 0x0C0C0C0C));
    EACH_NARROW(i) {
        ints pairs = OP(shuffle_epi8)(c[i], own_word | all(0x01010000));
        ints digits = (pairs & all(0x000F000F)) | (OP(srli_epi16)(pairs, 4) & all(0x0F000F00));
        ints places = (digits & all(0x03030303)) | own_word;
        ints bytes = CHOOSE((chars)OP(slli_epi16)(digits, 5) < 0, OP(shuffle_epi8)(b[i], places),
                            OP(shuffle_epi8)(a[i], places));
        d[i] = CHOOSE((chars)OP(slli_epi16)(digits, 4) < 0, (ints)((chars)bytes < 0), bytes);
    }
}

// Halves.

HELPER floats floats_of_halves(const ints *halves, size_t part, bool is_bf16) {
    if (!is_bf16) return OP(cvtph_ps)(((const half_ints *)halves)[part]);
    return part ? (floats)(*halves & all(0xFFFF0000)) : (floats)OP(slli_epi32)(*halves, 16);
}

HELPER words is_nan(floats values) { return (words)((ints)values & all(INT32_MAX)) > 0x7F800000; }

HELPER ints with_canonical_nans(ints halves) {
    return CHOOSE((shorts)(halves & all(0x7FFF7FFF)) > 0x7C00, all(0x7FFF7FFF), halves);
}

HELPER half_ints f16_of(floats values) { return OP(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT); }

// In the upper half of each word.
HELPER ints bf16_of(floats values) {
    ints bits = (ints)values, half_way = OP(add_epi32)(OP(srli_epi32)(bits, 16) & all(1), all(0x7FFF));
    return CHOOSE(is_nan(values), all(EMU_F32_NAN), OP(add_epi32)(bits, half_way));
}

HELPER ints halves_of_floats(floats first, floats second, bool is_bf16) {
    if (is_bf16) return OP(srli_epi32)(bf16_of(first), 16) | (bf16_of(second) & all(0xFFFF0000));
    return with_canonical_nans(joined(f16_of(first), f16_of(second)));
}

HELPER void compute_halves(void *const *operand, emu_arithmetic operation, bool is_bf16, uint32_t kept) {
    OPERANDS, *b = operand[2], *c = operand[operation == EMU_FMA ? 3 : 2];
    EACH_NARROW(i) {
        floats results[2];
        UNROLLED for (size_t part = 0; part < 2; part++) {
            floats x = floats_of_halves(a + i, part, is_bf16), y = floats_of_halves(b + i, part, is_bf16);
            results[part] = operation == EMU_ADD   ? OP(add_ps)(x, y)
                            : operation == EMU_SUB ? OP(sub_ps)(x, y)
                            : operation == EMU_MUL ? OP(mul_ps)(x, y)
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
HANDLER(add_halves) { each_half(modifiers, operand, EMU_ADD); }
HANDLER(sub_halves) { each_half(modifiers, operand, EMU_SUB); }
HANDLER(mul_halves) { each_half(modifiers, operand, EMU_MUL); }
HANDLER(fma_halves) { each_half(modifiers, operand, EMU_FMA); }
// clang-format on

HANDLER(f32_from_f16) {
    OPERANDS;
    EACH_NARROW(i) {
        floats values = OP(cvtph_ps)(low_halves(a[i]));
        d[i] = CHOOSE(is_nan(values), all(EMU_F32_NAN), (ints)values);
    }
}

HELPER ints f16_words(ints values) { return OP(cvtepu16_epi32)(f16_of((floats)values)); }

HANDLER(f16_from_f32) {
    OPERANDS;
    EACH_NARROW(i) d[i] = with_canonical_nans(f16_words(a[i]));
}

HANDLER(f16x2_from_f32) {
    OPERANDS, *b = operand[2];
    EACH_NARROW(i) d[i] = with_canonical_nans(OP(slli_epi32)(f16_words(a[i]), 16) | f16_words(b[i]));
}

// In the order of emu_intrinsic_form.
#define COMMON_FORMS \
    shl_32, shr_u32, shr_s32, shl_64, shr_u64, mul_wide_s32, mul_wide_u32, mad_wide_s32, mad_wide_u32, dot_4, prmt, \
        add_halves, sub_halves, mul_halves, fma_halves, f32_from_f16, f16_from_f32, f16x2_from_f32
