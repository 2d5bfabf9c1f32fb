// Floats narrower than f32, held as their bits: f16, bf16, tf32, and those of 8, 6 and 4 bits.
//
// As on a GPU, any NaN converts to the positive NaN with every other bit set. Nothing here depends on the host's
// rounding mode, except gh_f16_from_float, which needs the default one.
#pragma once

#include <stdint.h>
#include <string.h>

#include "runtime/base/type.h"

typedef enum gh_rounding {
    GH_ROUND_NEAREST_EVEN,
    GH_ROUND_TOWARD_ZERO,
    GH_ROUND_DOWN,
    GH_ROUND_UP,
    GH_ROUND_NEAREST_AWAY
} gh_rounding;

// `type` is any float type under 32 bits. With `saturate`, infinities and values that overflow become the
// largest finite value of their sign. f8e4m3 has no infinity, and gives NaN where another type would give one.
// So does f8e8m0, a power of two, which also drops the sign and takes its least value for zero. The types under 8 bits
// have no NaN either, and always saturate.
uint16_t gh_minifloat_encode(gh_type type, double value, gh_rounding rounding, bool saturate);
// Exact.
double gh_minifloat_decode(gh_type type, uint16_t bits);
// The bits of an f32 whose lowest 13 are zero.
uint32_t gh_tf32_encode(double value, gh_rounding rounding, bool saturate);

static inline uint32_t gh_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float gh_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// The quick paths round to nearest even and do not saturate. They have no branches, so loops over them vectorise.

static inline uint32_t gh_select_bits(bool condition, uint32_t if_true, uint32_t if_false) {
    uint32_t mask = 0U - condition;
    return (if_true & mask) | (if_false & ~mask);
}

static inline float gh_bf16_to_float(uint16_t bits) { return gh_float_from_bits((uint32_t)bits << 16); }

static inline uint16_t gh_bf16_from_float(float value) {
    uint32_t bits = gh_float_bits(value);
    uint32_t rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    return (uint16_t)gh_select_bits((bits & 0x7FFFFFFF) > 0x7F800000, 0x7FFF, rounded);
}

static inline float gh_f16_to_float(uint16_t bits) {
    const uint32_t rebias = (127 - 15) << 23;
    uint32_t magnitude = bits & 0x7FFFU;
    uint32_t normal = (magnitude << 13) + gh_select_bits(magnitude >= 0x7C00, 2 * rebias, rebias);
    uint32_t subnormal = gh_float_bits((float)(int32_t)magnitude * 0x1p-24F);
    return gh_float_from_bits((bits & 0x8000U) << 16 | gh_select_bits(magnitude < 0x400, subnormal, normal));
}

// These two read only the low bits. They move them into an f16, whose exponent has a greater bias.
static inline float gh_finite_to_float(uint32_t bits, unsigned exponent_bits, unsigned fraction_bits) {
    unsigned width = exponent_bits + fraction_bits;
    uint32_t half = (bits >> width & 1) << 15 | (bits & ((1U << width) - 1)) << (10 - fraction_bits);
    return gh_f16_to_float((uint16_t)half) * (float)(1 << (16 - (1 << (exponent_bits - 1))));
}

static inline float gh_e4m3_to_float(uint32_t bits) {
    uint32_t finite = gh_float_bits(gh_finite_to_float(bits, 4, 3));
    return gh_float_from_bits(gh_select_bits((bits & 0x7F) == 0x7F, 0x7FC00000, finite));
}

static inline uint16_t gh_f16_from_float(float value) {
    const uint32_t rebias = (127 - 15) << 23;
    uint32_t bits = gh_float_bits(value), magnitude = bits & 0x7FFFFFFF;
    uint32_t normal = (magnitude - rebias + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    // Floats beside 0.5 are as far apart as f16's subnormals, so the addition does the rounding.
    uint32_t subnormal = gh_float_bits(gh_float_from_bits(magnitude) + 0.5F) - gh_float_bits(0.5F);
    uint32_t finite = gh_select_bits(magnitude < gh_float_bits(0x1p-14F), subnormal, normal);
    uint32_t result = (bits >> 16 & 0x8000) | gh_select_bits(magnitude >= gh_float_bits(0x1p16F), 0x7C00, finite);
    return (uint16_t)gh_select_bits(magnitude > 0x7F800000, 0x7FFF, result);
}
