#include "runtime/data/minifloat.h"

#include <math.h>

enum { E8M0_BIAS = 127, E8M0_NAN = 0xFF };

typedef struct layout {
    int exponent_bits, fraction_bits;
    uint32_t largest; // finite magnitude; the next one is infinity, or NaN in f8e4m3, if there is a next one
} layout;

static layout layout_of(gh_type type) {
    switch (type) {
    case GH_F16: return (layout){5, 10, 0x7BFF};
    case GH_BF16: return (layout){8, 7, 0x7F7F};
    case GH_F8E4M3: return (layout){4, 3, 0x7E};
    case GH_F6E2M3: return (layout){2, 3, 0x1F};
    case GH_F6E3M2: return (layout){3, 2, 0x1F};
    case GH_F4E2M1: return (layout){2, 1, 0x7};
    default: return (layout){5, 2, 0x7B};
    }
}

static uint32_t sign_bit(layout format) { return 1U << (format.exponent_bits + format.fraction_bits); }

static int lowest_exponent(layout format) { return 2 - (1 << (format.exponent_bits - 1)); }

static bool truncates(gh_rounding rounding, bool negative) {
    return rounding == GH_ROUND_TOWARD_ZERO || rounding == (negative ? GH_ROUND_UP : GH_ROUND_DOWN);
}

static uint64_t shift_and_round(uint64_t magnitude, int shift, gh_rounding rounding, bool negative) {
    uint64_t kept = magnitude >> shift, half = UINT64_C(1) << (shift - 1), rest = magnitude & (2 * half - 1);
    if (rounding == GH_ROUND_NEAREST_EVEN) return kept + (rest + (kept & 1) > half);
    if (rounding == GH_ROUND_NEAREST_AWAY) return kept + (rest >= half);
    return kept + (rest != 0 && !truncates(rounding, negative));
}

// The bits of a finite value's magnitude, as if the exponent had no upper limit.
static uint64_t round_magnitude(layout format, double value, gh_rounding rounding) {
    enum { FRACTION_BITS = 52, BIAS = 1023 };
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int biased = (int)(bits >> FRACTION_BITS & 0x7FF);
    uint64_t one = UINT64_C(1) << FRACTION_BITS, significand = (bits & (one - 1)) | (biased ? one : 0);
    int above_lowest = biased - BIAS - lowest_exponent(format);
    int shift = FRACTION_BITS - format.fraction_bits + (above_lowest < 0 ? -above_lowest : 0);
    uint64_t rounded = shift_and_round(significand, shift < 63 ? shift : 63, rounding, signbit(value));
    // The leading one of a normal value, and any carry from rounding, add to the exponent.
    return rounded + (above_lowest > 0 ? (uint64_t)above_lowest << format.fraction_bits : 0);
}

static uint32_t encode(layout format, double value, gh_rounding rounding, bool saturate) {
    if (isnan(value)) return sign_bit(format) - 1;
    uint32_t sign = signbit(value) ? sign_bit(format) : 0;
    saturate |= format.largest == sign_bit(format) - 1;
    if (isinf(value)) return sign | (format.largest + !saturate);
    uint64_t magnitude = round_magnitude(format, value, rounding);
    if (magnitude <= format.largest) return sign | (uint32_t)magnitude;
    return sign | (format.largest + !(saturate || truncates(rounding, sign)));
}

static uint16_t encode_exponent(double value, gh_rounding rounding, bool saturate) {
    if (isnan(value)) return E8M0_NAN;
    int exponent;
    double significand = 2 * frexp(fmin(fmax(fabs(value), 0x1p-127), 0x1p128), &exponent);
    bool goes_up = rounding == GH_ROUND_UP ? significand > 1 : !truncates(rounding, false) && significand >= 1.5;
    int biased = exponent - 1 + goes_up + E8M0_BIAS;
    return (uint16_t)(biased < E8M0_NAN ? biased : E8M0_NAN - saturate);
}

uint16_t gh_minifloat_encode(gh_type type, double value, gh_rounding rounding, bool saturate) {
    if (type == GH_F8E8M0) return encode_exponent(value, rounding, saturate);
    return (uint16_t)encode(layout_of(type), value, rounding, saturate);
}

uint32_t gh_tf32_encode(double value, gh_rounding rounding, bool saturate) {
    return encode((layout){8, 10, 0x3FBFF}, value, rounding, saturate) << 13;
}

double gh_minifloat_decode(gh_type type, uint16_t bits) {
    switch (type) {
    case GH_F16: return gh_f16_to_float(bits);
    case GH_BF16: return gh_bf16_to_float(bits);
    case GH_F8E4M3: return gh_e4m3_to_float(bits);
    case GH_F8E8M0: return bits == E8M0_NAN ? NAN : ldexp(1, bits - E8M0_BIAS);
    case GH_F6E2M3: return gh_finite_to_float(bits, 2, 3);
    case GH_F6E3M2: return gh_finite_to_float(bits, 3, 2);
    case GH_F4E2M1: return gh_finite_to_float(bits, 2, 1);
    default: return gh_f16_to_float((uint16_t)(bits << 8));
    }
}
