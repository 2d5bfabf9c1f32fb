// Fast handlers that are one expression of the sources a, b and c, and of `modifiers`.
//
// They work on a copy of the modifiers, which the compiler then knows that storing a result cannot change.
#pragma once

#include "runtime/emu/fast.h"
#include "runtime/emu/isa/values/scalar.h"

// A loop over the 16-bit halves of all lanes.
#define EMU_EACH_HALF(i) EMU_INDEPENDENT_ITERATIONS for (unsigned i = 0; i < 2 * EMU_LANES; i++)

// The low 16 bits, extended as the type of the first source says.
GH_INLINE int32_t emu_short(const emu_modifiers *modifiers, uint32_t word) {
    int32_t sign = emu_signature_of(modifiers).sources[0] == PTX_S16 ? 0x8000 : 0;
    return (int32_t)((word & 0xFFFF) ^ (uint32_t)sign) - sign;
}

// Safe for any count.
GH_INLINE uint32_t emu_shift_left(uint32_t word, uint32_t count) {
    return word << (count & 31) & -(uint32_t)(count < 32);
}

GH_INLINE uint32_t emu_shift_right(uint32_t word, uint32_t count) {
    return word >> (count & 31) & -(uint32_t)(count < 32);
}

GH_INLINE int32_t emu_saturated_sum(int32_t a, int32_t b) {
    uint32_t sum = (uint32_t)a + (uint32_t)b;
    return (int32_t)((sum ^ (uint32_t)a) & (sum ^ (uint32_t)b)) < 0 ? a >> 31 ^ INT32_MAX : (int32_t)sum;
}

// The upper halves of all lanes' products. A negative factor read as unsigned adds the other factor to that half.
GH_INLINE void emu_high_words(const uint32_t *a, const uint32_t *b, bool is_signed, uint32_t *out) {
    EMU_EACH_LANE (i) {
        uint32_t excess = ((int32_t)a[i] < 0 ? b[i] : 0) + ((int32_t)b[i] < 0 ? a[i] : 0);
        out[i] = (uint32_t)((uint64_t)a[i] * b[i] >> 32) - (excess & -(uint32_t)is_signed);
    }
}

GH_INLINE void emu_high_longs(const uint64_t *a, const uint64_t *b, bool is_signed, uint64_t *out) {
    if (is_signed) {
        EMU_EACH_LANE (i) out[i] = (uint64_t)((emu_s128)(int64_t)a[i] * (int64_t)b[i] >> 64);
    } else {
        EMU_EACH_LANE (i) out[i] = (uint64_t)((emu_u128)a[i] * b[i] >> 64);
    }
}

#define EMU_UNARY(name, result_type, a_type, expression) \
    EMU_THREADED(name) { \
        const emu_modifiers copy = *modifiers; \
        modifiers = &copy; \
        void *results = operand[0]; \
        const a_type *as = operand[1]; \
        EMU_EACH_LANE (i) { \
            a_type a = as[i]; \
            ((result_type *)results)[i] = (result_type)(expression); \
        } \
    }

#define EMU_BINARY(name, result_type, a_type, b_type, expression) \
    EMU_THREADED(name) { \
        const emu_modifiers copy = *modifiers; \
        modifiers = &copy; \
        void *results = operand[0]; \
        const a_type *as = operand[1]; \
        const b_type *bs = operand[2]; \
        EMU_EACH_LANE (i) { \
            a_type a = as[i]; \
            b_type b = bs[i]; \
            ((result_type *)results)[i] = (result_type)(expression); \
        } \
    }

#define EMU_TERNARY(name, result_type, ab_type, c_type, expression) \
    EMU_THREADED(name) { \
        const emu_modifiers copy = *modifiers; \
        modifiers = &copy; \
        void *results = operand[0]; \
        const ab_type *as = operand[1], *bs = operand[2]; \
        const c_type *cs = operand[3]; \
        EMU_EACH_LANE (i) { \
            ab_type a = as[i], b = bs[i]; \
            c_type c = cs[i]; \
            ((result_type *)results)[i] = (result_type)(expression); \
        } \
    }

// For 16-bit integers: the sources have been extended, and the result is.
#define EMU_SHORTS(name, expression) \
    GH_INLINE uint32_t name##_of(GH_UNUSED const emu_modifiers *modifiers, int32_t a, int32_t b) { \
        return (uint32_t)(expression); \
    } \
    EMU_BINARY(name, int32_t, uint32_t, uint32_t, \
               emu_short(modifiers, name##_of(modifiers, emu_short(modifiers, a), emu_short(modifiers, b))))
