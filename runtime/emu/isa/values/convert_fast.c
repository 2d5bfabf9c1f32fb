// The commonest conversions have a handler each. Any other goes in stages: its source becomes floats or doubles,
// exactly or rounded to odd, and those are rounded to its result.
#include "runtime/emu/isa/values/convert_fast.h"
#include "runtime/emu/isa/values/intrinsics.h"
#include "runtime/emu/isa/values/lanewise.h"

GH_INLINE int32_t truncate_to_s32(float a) {
    int32_t within = (int32_t)(fabsf(a) < 0x1p31F ? a : 0);
    return a >= 0x1p31F ? INT32_MAX : a <= -0x1p31F ? INT32_MIN : within;
}

// The upper half of the range is converted as if it were the lower.
GH_INLINE uint32_t truncate_to_u32(float a) {
    float raised = a > 0 ? a : 0;
    bool is_upper = raised >= 0x1p31F;
    return (uint32_t)truncate_to_s32(raised - (is_upper ? 0x1p31F : 0)) | (uint32_t)is_upper << 31;
}

// The hardware rounds by adding to the bits, and only masks those of a NaN, which can make it an infinity.
GH_INLINE uint32_t round_to_tf32(uint32_t a) {
    bool is_finite = (a & 0x7F800000) != 0x7F800000;
    return (a + (is_finite ? 0x1000 : 0)) & 0xFFFFE000;
}

GH_INLINE uint32_t f16_of_e4m3(uint32_t byte) {
    uint32_t size = byte & 0x7F, subnormal = (gh_float_bits((float)(int32_t)size) >> 13) - ((127 - 15 + 9) << 10);
    uint32_t finite = gh_select_bits(size < 8, subnormal & -(uint32_t)(size != 0), (size << 7) + ((15 - 7) << 10));
    return gh_select_bits(size == 0x7F, 0x7FFF, (byte & 0x80) << 8 | finite);
}

GH_INLINE uint32_t f16_of_e5m2(uint32_t byte) {
    return gh_select_bits((byte & 0x7F) > 0x7C, 0x7FFF, (byte & 0xFF) << 8);
}

// clang-format off
EMU_UNARY(f32_from_s32, float, int32_t, a)
EMU_UNARY(f32_from_u32, float, uint32_t, a)
EMU_UNARY(s32_from_f32, int32_t, float, truncate_to_s32(a))
EMU_UNARY(s32_nearest_f32, int32_t, float, truncate_to_s32(rintf(a)))
EMU_UNARY(f32_nearest, uint32_t, float, emu_f32_result(rintf(a), false))
EMU_UNARY(f32_truncated, uint32_t, float, emu_f32_result(truncf(a), false))
EMU_UNARY(f32_floor, uint32_t, uint32_t, emu_f32_result(floorf(emu_f32_source(a, modifiers->flags & EMU_FTZ)), false))
EMU_UNARY(f32_ceiling, uint32_t, uint32_t, emu_f32_result(ceilf(emu_f32_source(a, modifiers->flags & EMU_FTZ)), false))
EMU_UNARY(s32_floor_f32, int32_t, uint32_t, truncate_to_s32(floorf(emu_f32_source(a, modifiers->flags & EMU_FTZ))))
EMU_UNARY(u32_from_f32, uint32_t, float, truncate_to_u32(a))
EMU_UNARY(f32_from_s64, float, int64_t, a)
EMU_UNARY(f32_from_u64, float, uint64_t, a)
EMU_UNARY(f64_from_s32, double, int32_t, a)
EMU_UNARY(f64_from_f32, double, uint32_t, emu_f32_source(a, modifiers->flags))
EMU_UNARY(f32_from_f64, uint32_t, double, emu_f32_result((float)a, modifiers->flags))
EMU_UNARY(f32_from_f16, uint32_t, uint32_t, emu_f32_result(emu_half_value(a, false), false))
EMU_UNARY(f32_from_bf16, uint32_t, uint32_t, a << 16)
EMU_UNARY(f16_from_f32, uint32_t, float, emu_half_bits(a, false))
EMU_UNARY(bf16_from_f32, uint32_t, float, emu_half_bits(a, true))
EMU_BINARY(f16x2_from_f32, uint32_t, float, float, emu_half_bits(a, false) << 16 | emu_half_bits(b, false))
EMU_BINARY(bf16x2_from_f32, uint32_t, float, float, emu_half_bits(a, true) << 16 | emu_half_bits(b, true))
EMU_UNARY(f32_saturated, uint32_t, uint32_t, emu_saturate_f32(emu_f32_source(a, modifiers->flags & EMU_FTZ)))
EMU_UNARY(tf32_from_f32, uint32_t, uint32_t, round_to_tf32(a))
EMU_UNARY(f16x2_from_e4m3x2, uint32_t, uint32_t, f16_of_e4m3(a >> 8) << 16 | f16_of_e4m3(a))
EMU_UNARY(f16x2_from_e5m2x2, uint32_t, uint32_t, f16_of_e5m2(a >> 8) << 16 | f16_of_e5m2(a))
// clang-format on

static const struct fast_conversion {
    uint8_t to, from, rounding;
    uint32_t flags, optional_flags;
    const emu_fast *handlers;
} fast_conversions[] = {
    {PTX_F32, PTX_S32, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_s32},
    {PTX_F32, PTX_U32, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_u32},
    {PTX_S32, PTX_F32, GH_ROUND_TOWARD_ZERO, EMU_TO_INTEGRAL, EMU_FTZ | EMU_SAT, s32_from_f32},
    {PTX_S32, PTX_F32, GH_ROUND_NEAREST_EVEN, EMU_TO_INTEGRAL, EMU_FTZ | EMU_SAT, s32_nearest_f32},
    {PTX_F32, PTX_F32, GH_ROUND_NEAREST_EVEN, EMU_TO_INTEGRAL, EMU_FTZ, f32_nearest},
    {PTX_F32, PTX_F32, GH_ROUND_TOWARD_ZERO, EMU_TO_INTEGRAL, EMU_FTZ, f32_truncated},
    {PTX_F32, PTX_F32, GH_ROUND_DOWN, EMU_TO_INTEGRAL, EMU_FTZ, f32_floor},
    {PTX_F32, PTX_F32, GH_ROUND_UP, EMU_TO_INTEGRAL, EMU_FTZ, f32_ceiling},
    {PTX_S32, PTX_F32, GH_ROUND_DOWN, EMU_TO_INTEGRAL, EMU_FTZ | EMU_SAT, s32_floor_f32},
    {PTX_U32, PTX_F32, GH_ROUND_TOWARD_ZERO, EMU_TO_INTEGRAL, EMU_FTZ | EMU_SAT, u32_from_f32},
    {PTX_F32, PTX_S64, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_s64},
    {PTX_F32, PTX_U64, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_u64},
    {PTX_F64, PTX_S32, GH_ROUND_NEAREST_EVEN, 0, 0, f64_from_s32},
    {PTX_F64, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f64_from_f32},
    {PTX_F32, PTX_F64, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_f64},
    {PTX_F32, PTX_F16, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_f16},
    {PTX_F32, PTX_BF16, GH_ROUND_NEAREST_EVEN, 0, 0, f32_from_bf16},
    {PTX_F16, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f16_from_f32},
    {PTX_BF16, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, 0, bf16_from_f32},
    {PTX_F16X2, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, 0, f16x2_from_f32},
    {PTX_BF16X2, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, 0, bf16x2_from_f32},
    {PTX_F32, PTX_F32, GH_ROUND_NEAREST_EVEN, EMU_SAT, EMU_FTZ, f32_saturated},
    {PTX_F16X2, PTX_E4M3X2, GH_ROUND_NEAREST_EVEN, 0, 0, f16x2_from_e4m3x2},
    {PTX_F16X2, PTX_E5M2X2, GH_ROUND_NEAREST_EVEN, 0, 0, f16x2_from_e5m2x2},
    {PTX_TF32, PTX_F32, GH_ROUND_NEAREST_AWAY, 0, 0, tf32_from_f32},
};

static const emu_fast *fast_conversion(const emu_modifiers *modifiers, ptx_type to, ptx_type from) {
    for (const struct fast_conversion *c = fast_conversions; c < fast_conversions + GH_COUNT(fast_conversions); c++)
        if (c->to == to && c->from == from && c->rounding == modifiers->rounding &&
            (modifiers->flags & ~c->optional_flags) == c->flags)
            return c->handlers;
    return NULL;
}

GH_INLINE bool fits_float(ptx_type type) {
    return type != PTX_F64 && type != PTX_U32 && type != PTX_U64 && type != PTX_S32 && type != PTX_S64;
}

// `words` has each element at bit `shift`.
GH_INLINE void read_floats(const emu_modifiers *modifiers, const uint32_t *words, unsigned shift, float *out) {
    bool flush = modifiers->flags & EMU_FLUSH_SOURCES;
    switch (modifiers->source_type) {
    case PTX_F32:
        EMU_EACH_LANE (i) out[i] = emu_f32_source(words[i], flush);
        break;
    case PTX_F16:
        EMU_EACH_LANE (i) out[i] = emu_half_value(words[i] >> shift, false);
        break;
    case PTX_BF16:
        EMU_EACH_LANE (i) out[i] = emu_half_value(words[i] >> shift, true);
        break;
    case PTX_E5M2:
        EMU_EACH_LANE (i) out[i] = emu_half_value(words[i] >> shift << 8, false);
        break;
    case PTX_E4M3:
        EMU_EACH_LANE (i) out[i] = gh_e4m3_to_float(words[i] >> shift);
        break;
    case PTX_E3M2:
        EMU_EACH_LANE (i) out[i] = gh_finite_to_float(words[i] >> shift, 3, 2);
        break;
    case PTX_E2M3:
        EMU_EACH_LANE (i) out[i] = gh_finite_to_float(words[i] >> shift, 2, 3);
        break;
    case PTX_E2M1:
        EMU_EACH_LANE (i) out[i] = gh_finite_to_float(words[i] >> shift, 2, 1);
        break;
    case PTX_UE8M0:
        EMU_EACH_LANE (i) {
            uint32_t exponent = words[i] >> shift & 0xFF;
            out[i] =
                gh_float_from_bits(exponent << 23 | gh_select_bits((exponent == 0) | (exponent == 0xFF), 1 << 22, 0));
        }
        break;
    default: {
        uint32_t mask = (1U << ptx_type_bits(modifiers->source_type)) - 1;
        uint32_t sign = ptx_type_is_signed(modifiers->source_type) ? mask / 2 + 1 : 0;
        EMU_EACH_LANE (i) out[i] = (float)(int32_t)(((words[i] & mask) ^ sign) - sign);
    }
    }
}

// Exact in every rounding mode, and never -0.
GH_INLINE double double_of_word(uint64_t word) {
    return fabs(emu_double_from_bits(word | emu_double_bits(0x1p52)) - 0x1p52);
}

// Bits that a double cannot hold are folded into one, unless it is the result.
GH_INLINE double double_of_long(uint64_t bits, bool is_signed, bool is_result) {
    uint64_t sign = is_signed ? bits & UINT64_C(1) << 63 : 0, size = sign ? -bits : bits;
    uint64_t folded = (size | ((size & 0x7FF) + 0x7FF)) & ~UINT64_C(0x7FF);
    size = !is_result & (size >> 53 != 0) ? folded : size;
    double high = double_of_word(size >> 32) * 0x1p32, low = double_of_word(size & UINT32_MAX);
    return emu_double_from_bits(emu_double_bits(high) | sign) + emu_double_from_bits(emu_double_bits(low) | sign);
}

GH_INLINE void read_doubles(const emu_modifiers *modifiers, const void *lanes, double *out) {
    const uint32_t *words = lanes;
    bool is_signed = modifiers->source_type == PTX_S64, is_result = modifiers->type == PTX_F64;
    switch (modifiers->source_type) {
    case PTX_F64:
        EMU_EACH_LANE (i) out[i] = ((const double *)lanes)[i];
        break;
    case PTX_S32:
        EMU_EACH_LANE (i) out[i] = (int32_t)words[i];
        break;
    case PTX_U32:
        EMU_EACH_LANE (i) out[i] = double_of_word(words[i]);
        break;
    default:
        EMU_EACH_LANE (i) out[i] = double_of_long(((const uint64_t *)lanes)[i], is_signed, is_result);
        break;
    }
}

GH_INLINE float float_to_odd(double value) {
    float nearest = (float)value;
    uint32_t bits = gh_float_bits(nearest), overshot = fabs((double)nearest) > fabs(value);
    return gh_float_from_bits(gh_select_bits(islessgreater((double)nearest, value), (bits - overshot) | 1, bits));
}

#define ROUND_TO_INTEGRAL(values, rounding, suffix) \
    switch (rounding) { \
    case GH_ROUND_NEAREST_EVEN: \
        EMU_EACH_LANE (i) (values)[i] = rint##suffix((values)[i]); \
        break; \
    case GH_ROUND_TOWARD_ZERO: \
        EMU_EACH_LANE (i) (values)[i] = trunc##suffix((values)[i]); \
        break; \
    case GH_ROUND_DOWN: \
        EMU_EACH_LANE (i) (values)[i] = floor##suffix((values)[i]); \
        break; \
    default: \
        EMU_EACH_LANE (i) (values)[i] = ceil##suffix((values)[i]); \
        break; \
    }

// A float narrower than f32.
typedef struct format {
    int32_t exponent_bits, fraction_bits;
    int32_t largest; // finite magnitude
} format;

static const format formats[PTX_TYPE_COUNT] = {
    [PTX_F16] = {5, 10, 0x7BFF}, [PTX_BF16] = {8, 7, 0x7F7F}, [PTX_TF32] = {8, 10, 0x3FBFF}, [PTX_E4M3] = {4, 3, 0x7E},
    [PTX_E5M2] = {5, 2, 0x7B},   [PTX_E2M3] = {2, 3, 0x1F},   [PTX_E3M2] = {3, 2, 0x1F},     [PTX_E2M1] = {2, 1, 0x7}};

// As gh_minifloat_encode. `lost` has the bits that are shifted out; adding some of them first does the rounding.
GH_INLINE void encode(const emu_modifiers *modifiers, const float *values, uint32_t *out) {
    const format to = formats[modifiers->type];
    int32_t sign_bit = 1 << (to.exponent_bits + to.fraction_bits), lowest = 129 - (1 << (to.exponent_bits - 1));
    int32_t beyond = to.largest + !(modifiers->flags & EMU_SATFINITE || to.largest == sign_bit - 1);
    gh_rounding rounding = modifiers->rounding;
    int32_t is_nearest = -(rounding == GH_ROUND_NEAREST_EVEN || rounding == GH_ROUND_NEAREST_AWAY);
    int32_t ties_away = rounding == GH_ROUND_NEAREST_AWAY;
    int32_t grows_up = -(rounding == GH_ROUND_UP), grows_down = -(rounding == GH_ROUND_DOWN);
    EMU_EACH_LANE (i) {
        int32_t bits = (int32_t)gh_float_bits(values[i]), size = bits & INT32_MAX, is_negative = bits >> 31;
        int32_t grows = (is_negative & grows_down) | (~is_negative & grows_up);
        int32_t exponent = GH_MIN(GH_MAX(size >> 23, 1), lowest), rebased = size - ((exponent - 1) << 23);
        int32_t shift = GH_MIN(23 - to.fraction_bits + lowest - exponent, 26), lost = (1 << shift) - 1;
        int32_t to_nearest = (lost >> 1) + ((rebased >> shift & 1) | ties_away);
        int32_t rounded =
            (int32_t)(((uint32_t)rebased + (uint32_t)((to_nearest & is_nearest) | (lost & grows))) >> shift);
        int32_t limit = (is_nearest | grows | -(size == 0x7F800000)) ? beyond : to.largest;
        out[i] = (uint32_t)(size > 0x7F800000 ? sign_bit - 1 : GH_MIN(rounded, limit) | (is_negative & sign_bit));
    }
}

GH_INLINE void encode_exponents(const emu_modifiers *modifiers, const float *values, uint32_t *out) {
    int32_t added = modifiers->rounding == GH_ROUND_UP             ? 0x7FFFFF
                    : modifiers->rounding == GH_ROUND_NEAREST_EVEN ? 0x400000
                                                                   : 0;
    int32_t limit = modifiers->flags & EMU_SATFINITE ? 0xFE : 0xFF;
    EMU_EACH_LANE (i) {
        int32_t size = (int32_t)(gh_float_bits(values[i]) & INT32_MAX),
                bounded = GH_MIN(GH_MAX(size, 0x400000), 0x7F800000);
        int32_t normalised = bounded < 0x800000 ? (bounded & 0x3FFFFF) << 1 : bounded,
                exponent = (normalised + added) >> 23;
        out[i] = (uint32_t)(size > 0x7F800000 ? 0xFF : GH_MIN(exponent, limit));
    }
}

// To a float type up to f32.
GH_INLINE void write_floats(const emu_modifiers *modifiers, float *values, uint32_t *out) {
    uint32_t flags = modifiers->flags;
    if (flags & EMU_TO_INTEGRAL) ROUND_TO_INTEGRAL(values, modifiers->rounding, f)
    if (flags & EMU_SAT)
        EMU_EACH_LANE (i) values[i] = gh_float_from_bits(emu_saturate_f32(values[i]));
    if (flags & EMU_RELU)
        EMU_EACH_LANE (i) values[i] = values[i] <= 0 ? 0 : values[i];
    if (modifiers->type == PTX_F32) {
        EMU_EACH_LANE (i) out[i] = emu_f32_result(values[i], flags & EMU_FLUSH_RESULT);
    } else if (modifiers->type == PTX_UE8M0) {
        encode_exponents(modifiers, values, out);
    } else {
        encode(modifiers, values, out);
        if (modifiers->type == PTX_TF32)
            EMU_EACH_LANE (i) out[i] <<= 13;
    }
}

GH_INLINE void read_any_as_doubles(const emu_modifiers *modifiers, const void *lanes, double *out) {
    if (!fits_float(modifiers->source_type)) {
        read_doubles(modifiers, lanes, out);
        return;
    }
    _Alignas(64) float values[EMU_LANES];
    read_floats(modifiers, lanes, 0, values);
    EMU_EACH_LANE (i) out[i] = values[i];
}

// From a type that a float holds, to any float up to f32. Of two sources, the first goes to the upper half.
EMU_FAST(between_floats) {
    emu_signature types = emu_signature_of(modifiers);
    unsigned parts = types.results[0] == modifiers->type ? 1 : 2;
    _Alignas(64) float values[EMU_LANES];
    _Alignas(64) uint32_t results[2][EMU_LANES];
    for (unsigned part = 0; part < parts; part++) {
        unsigned shift = part && !types.sources[1] ? ptx_type_bits(modifiers->source_type) : 0;
        read_floats(modifiers, operand[types.sources[1] ? 2 - part : 1], shift, values);
        write_floats(modifiers, values, parts == 1 ? operand[0] : results[part]);
    }
    if (parts == 1) return;
    uint32_t *d = operand[0], bits = ptx_type_bits(modifiers->type);
    EMU_EACH_LANE (i) d[i] = results[0][i] | results[1][i] << bits;
}

EMU_FAST(narrowing) {
    _Alignas(64) double wide[EMU_LANES];
    _Alignas(64) float values[EMU_LANES];
    read_doubles(modifiers, operand[1], wide);
    if (modifiers->type == PTX_F32) {
        unsigned saved = emu_round_vectors(modifiers->rounding, level);
        EMU_EACH_LANE (i) values[i] = (float)wide[i];
        EMU_KEEP_IN_PLACE(values);
        emu_restore_vectors(saved, level);
    } else {
        EMU_EACH_LANE (i) values[i] = float_to_odd(wide[i]);
    }
    write_floats(modifiers, values, operand[0]);
}

EMU_FAST(to_f64) {
    double *d = operand[0];
    bool rounds = modifiers->source_type == PTX_S64 || modifiers->source_type == PTX_U64;
    unsigned saved = rounds ? emu_round_vectors(modifiers->rounding, level) : 0;
    read_any_as_doubles(modifiers, operand[1], d);
    if (rounds) emu_restore_vectors(saved, level);
    if (modifiers->flags & EMU_TO_INTEGRAL) ROUND_TO_INTEGRAL(d, modifiers->rounding, )
    if (modifiers->flags & EMU_SAT)
        EMU_EACH_LANE (i) d[i] = d[i] > 0 ? GH_MIN(d[i], 1.0) : 0.0;
}

// For an integer under 2^51 in size, which this addition leaves in the lowest bits.
GH_INLINE uint64_t integer_of(double value) { return emu_double_bits(value + 0x1.8p52) - emu_double_bits(0x1.8p52); }

EMU_FAST(to_integer) {
    _Alignas(64) double values[EMU_LANES];
    read_any_as_doubles(modifiers, operand[1], values);
    ROUND_TO_INTEGRAL(values, modifiers->rounding, )
    unsigned bits = ptx_type_bits(modifiers->type);
    bool is_signed = ptx_type_is_signed(modifiers->type);
    uint64_t most = emu_low_bits(bits - is_signed);
    double half_range = (double)(UINT64_C(1) << (bits - 1)), lowest = is_signed ? -half_range : 0,
           highest = (double)most;
    double for_nan = bits < 64 && modifiers->source_type != PTX_F64 ? 0 : is_signed ? lowest : half_range;
    EMU_EACH_LANE (i) {
        double raised = values[i] < lowest ? lowest : values[i], bounded = raised > highest ? highest : raised;
        values[i] = isnan(bounded) ? for_nan : bounded;
    }
    if (bits < 64) {
        uint32_t *d = operand[0];
        EMU_EACH_LANE (i) d[i] = (uint32_t)integer_of(values[i]);
        return;
    }
    uint64_t *d = operand[0];
    EMU_EACH_LANE (i) {
        double high = trunc(values[i] * 0x1p-32);
        d[i] = values[i] == highest ? most : (integer_of(high) << 32) + integer_of(values[i] - high * 0x1p32);
    }
}

static const emu_fast *any_conversion(const emu_modifiers *modifiers) {
    if (!ptx_type_is_float(modifiers->type)) return to_integer;
    if (modifiers->type == PTX_F64) return to_f64;
    return fits_float(modifiers->source_type) ? between_floats : narrowing;
}

void emu_computes_conversion(emu_decoder *decoder, const emu_modifiers *modifiers, ptx_type to, ptx_type from,
                             emu_handler *general) {
    const emu_fast *own = fast_conversion(modifiers, to, from);
    // These two treat a NaN as the hardware does, and the general handler does not.
    bool is_definition = own == f32_from_bf16 || own == tf32_from_f32;
    emu_computes_either(decoder, own ? own : any_conversion(modifiers), is_definition ? NULL : general);
    if (own == f32_from_f16) emu_prefers_form(decoder, EMU_FORM_F32_FROM_F16);
    if (own == f16_from_f32) emu_prefers_form(decoder, EMU_FORM_F16_FROM_F32);
    if (own == f16x2_from_f32) emu_prefers_form(decoder, EMU_FORM_F16X2_FROM_F32);
}
