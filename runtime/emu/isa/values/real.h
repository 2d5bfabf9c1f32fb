// What the floating-point instructions share: their modifiers, and the way from bits to a value and back.
#pragma once

#include <math.h>

#include "runtime/data/minifloat.h"
#include "runtime/emu/isa/values/scalar.h"

#define EMU_F16_TYPES (EMU_TYPE(PTX_F16) | EMU_TYPE(PTX_F16X2))
#define EMU_HALF_TYPES (EMU_F16_TYPES | EMU_TYPE(PTX_BF16) | EMU_TYPE(PTX_BF16X2))
#define EMU_REAL_TYPES (EMU_TYPE(PTX_F32) | EMU_TYPE(PTX_F64))

#define EMU_F32_NAN UINT32_C(0x7FFFFFFF)
#define EMU_F32_SIGN UINT32_C(0x80000000)

// In the modifiers' `flags`. Their `type` and `source_type` are those of one element, and their `rounding` is a
// gh_rounding.
enum {
    EMU_FLUSH_SOURCES = 1,
    EMU_FLUSH_RESULT = 2,
    EMU_FTZ = EMU_FLUSH_SOURCES | EMU_FLUSH_RESULT,
    EMU_SAT = 4,
    EMU_RELU = 8,
    EMU_SATFINITE = 16,
    EMU_FIRST_OWN_FLAG = 32,
};

// Whether any of the instruction's modifiers is a float type.
bool emu_names_float(const emu_decoder *decoder);
// Takes a type, with .ftz if that is f32 or f16, and puts its element type in the modifiers.
ptx_type emu_take_real_type(emu_decoder *decoder, emu_modifiers *modifiers, emu_types allowed);
// Takes .rn, .rz, .rm or .rp, and returns whether one was there.
bool emu_take_rounding(emu_decoder *decoder, emu_modifiers *modifiers);

// Between these two, the host rounds as the modifiers say.
void emu_begin_rounding(const emu_modifiers *modifiers);
void emu_end_rounding(const emu_modifiers *modifiers);

// Keeps the compiler from moving what reads or writes an array across a change of rounding.
#define EMU_KEEP_IN_PLACE(array) __asm__ volatile("" : : "r"(array) : "memory")

// The same for a fast handler, whose loops call no library function from AVX2 on. The second takes what the first
// gives.
GH_INLINE unsigned emu_round_vectors(gh_rounding rounding, GH_UNUSED gh_vector_level level) {
    if (rounding == GH_ROUND_NEAREST_EVEN) return 0;
#ifdef __x86_64__
    if (level != GH_BASELINE) {
        _mm_setcsr(_MM_MASK_MASK | _MM_EXCEPT_MASK |
                   (rounding == GH_ROUND_UP     ? _MM_ROUND_UP
                    : rounding == GH_ROUND_DOWN ? _MM_ROUND_DOWN
                                                : _MM_ROUND_TOWARD_ZERO));
        EMU_KEEP_IN_PLACE(0);
        return rounding;
    }
#endif
    emu_begin_rounding(&(emu_modifiers){.rounding = (uint8_t)rounding});
    return rounding;
}

GH_INLINE void emu_restore_vectors(unsigned changed, GH_UNUSED gh_vector_level level) {
    if (!changed) return;
#ifdef __x86_64__
    if (level != GH_BASELINE) {
        EMU_KEEP_IN_PLACE(0);
        _mm_setcsr(_MM_MASK_MASK | _MM_EXCEPT_MASK);
        return;
    }
#endif
    emu_end_rounding(&(emu_modifiers){.rounding = (uint8_t)changed});
}

// Exact.
double emu_real_value(ptx_type type, uint64_t bits);
// A source of the modifiers' `source_type`, after .ftz.
double emu_real_source(const emu_modifiers *modifiers, uint64_t bits);
// A result of the modifiers' `type`: rounded, clamped and flushed as it says, and canonical if it is a NaN below f64.
uint64_t emu_real_result(const emu_modifiers *modifiers, double value);

static inline uint64_t emu_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double emu_double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// These have no branches, for vectorised handlers.

GH_INLINE uint32_t emu_flush_f32(uint32_t bits, bool flush) {
    return bits & ~(-(uint32_t)(flush & !(bits & 0x7F800000)) >> 1);
}

GH_INLINE float emu_f32_source(uint32_t bits, bool flush) { return gh_float_from_bits(emu_flush_f32(bits, flush)); }

GH_INLINE uint32_t emu_f32_result(float value, bool flush) {
    uint32_t flushed = emu_flush_f32(gh_float_bits(value), flush);
    return isnan(value) ? EMU_F32_NAN : flushed;
}

GH_INLINE uint32_t emu_saturate_f32(float value) {
    float raised = value > 0 ? value : 0;
    return gh_float_bits(raised < 1 ? raised : 1);
}

// The modifiers' `source_type`, up to f32, for handlers that work on its bits at the top of a word.
typedef struct emu_float_bits {
    uint32_t spare_bits, parts; // below an element there; how many elements a lane has
    uint32_t infinity, normal;  // a value with none of the bits of `normal` is flushed
} emu_float_bits;

GH_INLINE emu_float_bits emu_float_bits_of(const emu_modifiers *modifiers) {
    uint32_t infinity = modifiers->source_type == PTX_F16 ? 0x7C000000 : 0x7F800000;
    return (emu_float_bits){modifiers->source_type == PTX_F32 ? 0 : 16,
                            emu_signature_of(modifiers).sources[0] == modifiers->source_type ? 1 : 2, infinity,
                            modifiers->flags & EMU_FLUSH_SOURCES ? infinity : UINT32_MAX};
}

GH_INLINE uint32_t emu_top_aligned(emu_float_bits format, uint32_t word, unsigned part) {
    uint32_t bits = word >> 16 * part << format.spare_bits;
    return bits & ~(-(uint32_t) !(bits & format.normal) >> 1);
}

GH_INLINE float emu_half_value(uint32_t bits, bool is_bf16) {
    return is_bf16 ? gh_bf16_to_float((uint16_t)bits) : gh_f16_to_float((uint16_t)bits);
}

GH_INLINE uint32_t emu_half_bits(float value, bool is_bf16) {
    return is_bf16 ? gh_bf16_from_float(value) : gh_f16_from_float(value);
}
