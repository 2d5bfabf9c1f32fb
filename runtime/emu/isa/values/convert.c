// Conversions between types.
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/real.h"
#include "runtime/emu/isa/values/values.h"

#define NARROW_PAIR_TYPES \
    (EMU_TYPE(PTX_E4M3X2) | EMU_TYPE(PTX_E5M2X2) | EMU_TYPE(PTX_E2M3X2) | EMU_TYPE(PTX_E3M2X2) | \
     EMU_TYPE(PTX_E2M1X2) | EMU_TYPE(PTX_UE8M0X2))
#define SOURCE_TYPES \
    (EMU_INTEGER_TYPES | EMU_TYPE(PTX_U8) | EMU_TYPE(PTX_S8) | EMU_REAL_TYPES | EMU_HALF_TYPES | NARROW_PAIR_TYPES)

enum { TO_INTEGRAL = EMU_FIRST_OWN_FLAG };

GH_INLINE int32_t truncate_to_s32(float a) {
    int32_t within = (int32_t)(fabsf(a) < 0x1p31F ? a : 0);
    return a >= 0x1p31F ? INT32_MAX : a <= -0x1p31F ? INT32_MIN : within;
}

// The integer that resize() keeps, or that cvt.pack makes. It lies in the modifiers' `detail`, after the signature.
typedef struct field {
    uint8_t bits;
    bool is_signed;
} field;

_Static_assert(sizeof(emu_signature) + sizeof(field) <= sizeof(((emu_modifiers *)0)->detail),
               "the modifiers hold both");

GH_INLINE field field_of(const emu_modifiers *modifiers) {
    return *(const field *)((const char *)modifiers->detail + sizeof(emu_signature));
}

static void set_field(emu_modifiers *modifiers, field value) {
    memcpy((char *)modifiers->detail + sizeof(emu_signature), &value, sizeof value);
}

// Between integers of at most 32 bits.
GH_INLINE uint32_t resize(const emu_modifiers *modifiers, uint32_t a) {
    field kept = field_of(modifiers);
    uint32_t sign = (uint32_t)kept.is_signed << (kept.bits - 1);
    return ((a & UINT32_MAX >> (32 - kept.bits)) ^ sign) - sign;
}

GH_INLINE uint32_t saturate_f32(uint32_t bits, bool flush) {
    float a = emu_f32_source(bits, flush);
    return gh_float_bits(a > 0 ? GH_MIN(a, 1.0F) : 0);
}

// The hardware rounds by adding to the bits, and only masks those of a NaN, which can make it an infinity.
GH_INLINE uint32_t round_to_tf32(uint32_t a) {
    bool is_finite = (a & 0x7F800000) != 0x7F800000;
    return (a + (is_finite ? 0x1000 : 0)) & 0xFFFFE000;
}

// clang-format off
EMU_UNARY(widen_signed, int64_t, int32_t, a)
EMU_UNARY(widen_unsigned, uint64_t, uint32_t, a)
EMU_UNARY(narrow_long, uint32_t, uint64_t, a)
EMU_UNARY(resize_word, uint32_t, uint32_t, resize(modifiers, a))
EMU_UNARY(f32_from_s32, float, int32_t, a)
EMU_UNARY(f32_from_u32, float, uint32_t, a)
EMU_UNARY(s32_from_f32, int32_t, float, truncate_to_s32(a))
EMU_UNARY(s32_nearest_f32, int32_t, float, truncate_to_s32(rintf(a)))
EMU_UNARY(f32_nearest, uint32_t, float, emu_f32_result(rintf(a), false))
EMU_UNARY(f32_truncated, uint32_t, float, emu_f32_result(truncf(a), false))
EMU_UNARY(f64_from_f32, double, uint32_t, emu_f32_source(a, modifiers->flags))
EMU_UNARY(f32_from_f64, uint32_t, double, emu_f32_result((float)a, modifiers->flags))
EMU_UNARY(f32_from_f16, uint32_t, uint32_t, emu_f32_result(emu_half_value(a, false), false))
EMU_UNARY(f32_from_bf16, uint32_t, uint32_t, a << 16)
EMU_UNARY(f16_from_f32, uint32_t, float, emu_half_bits(a, false))
EMU_UNARY(bf16_from_f32, uint32_t, float, emu_half_bits(a, true))
EMU_BINARY(f16x2_from_f32, uint32_t, float, float, emu_half_bits(a, false) << 16 | emu_half_bits(b, false))
EMU_BINARY(bf16x2_from_f32, uint32_t, float, float, emu_half_bits(a, true) << 16 | emu_half_bits(b, true))
EMU_UNARY(f32_saturated, uint32_t, uint32_t, saturate_f32(a, modifiers->flags & EMU_FTZ))
EMU_UNARY(tf32_from_f32, uint32_t, uint32_t, round_to_tf32(a))
// clang-format on

static const struct fast_conversion {
    uint8_t to, from, rounding;
    uint32_t flags, optional_flags;
    const emu_fast *handlers;
} fast_conversions[] = {
    {PTX_F32, PTX_S32, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_s32},
    {PTX_F32, PTX_U32, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_u32},
    {PTX_S32, PTX_F32, GH_ROUND_TOWARD_ZERO, TO_INTEGRAL, EMU_FTZ | EMU_SAT, s32_from_f32},
    {PTX_S32, PTX_F32, GH_ROUND_NEAREST_EVEN, TO_INTEGRAL, EMU_FTZ | EMU_SAT, s32_nearest_f32},
    {PTX_F32, PTX_F32, GH_ROUND_NEAREST_EVEN, TO_INTEGRAL, EMU_FTZ, f32_nearest},
    {PTX_F32, PTX_F32, GH_ROUND_TOWARD_ZERO, TO_INTEGRAL, EMU_FTZ, f32_truncated},
    {PTX_F64, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f64_from_f32},
    {PTX_F32, PTX_F64, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_f64},
    {PTX_F32, PTX_F16, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f32_from_f16},
    {PTX_F32, PTX_BF16, GH_ROUND_NEAREST_EVEN, 0, 0, f32_from_bf16},
    {PTX_F16, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, EMU_FTZ, f16_from_f32},
    {PTX_BF16, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, 0, bf16_from_f32},
    {PTX_F16X2, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, 0, f16x2_from_f32},
    {PTX_BF16X2, PTX_F32, GH_ROUND_NEAREST_EVEN, 0, 0, bf16x2_from_f32},
    {PTX_F32, PTX_F32, GH_ROUND_NEAREST_EVEN, EMU_SAT, EMU_FTZ, f32_saturated},
    {PTX_TF32, PTX_F32, GH_ROUND_NEAREST_AWAY, 0, 0, tf32_from_f32},
};

static const emu_fast *fast_conversion(const emu_modifiers *modifiers, ptx_type to, ptx_type from) {
    for (const struct fast_conversion *c = fast_conversions; c < fast_conversions + GH_COUNT(fast_conversions); c++)
        if (c->to == to && c->from == from && c->rounding == modifiers->rounding &&
            (modifiers->flags & ~c->optional_flags) == c->flags)
            return c->handlers;
    return NULL;
}

EMU_SCALAR(between_integers) {
    if (!(modifiers->flags & EMU_SAT)) return in->a;
    emu_s128 value = in->is_signed ? (emu_s128)(int64_t)in->a : (emu_s128)in->a;
    return (uint64_t)emu_clamp(value, ptx_type_bits(modifiers->type), ptx_type_is_signed(modifiers->type));
}

EMU_SCALAR_FLOW(between_integers_flow) { return modifiers->flags & EMU_SAT ? UINT64_MAX : undefined->a; }

static const emu_fast *fast_between_integers(emu_modifiers *modifiers, ptx_type to, ptx_type from) {
    unsigned to_bits = ptx_type_bits(to), from_bits = ptx_type_bits(from);
    if (to_bits == 64 && from_bits == 32) return from == PTX_S32 ? widen_signed : widen_unsigned;
    if (to_bits == 32 && from_bits == 64) return narrow_long;
    if (to_bits == 64 || from_bits == 64 || (to_bits < 32 && ptx_type_is_signed(to) != ptx_type_is_signed(from)))
        return NULL;
    set_field(modifiers, (field){(uint8_t)GH_MIN(to_bits, from_bits), ptx_type_is_signed(from)});
    return resize_word;
}

static void decode_between_integers(emu_decoder *decoder, emu_modifiers *modifiers, ptx_type to, ptx_type from) {
    emu_declare(decoder, modifiers, (emu_signature){{to}, {from}});
    emu_computes_either(decoder, modifiers->flags ? NULL : fast_between_integers(modifiers, to, from),
                        between_integers);
    emu_flows(decoder, between_integers_flow);
    if (!modifiers->flags && ptx_type_bits(to) >= ptx_type_bits(from)) emu_plays(decoder, EMU_COPY, from);
}

EMU_SCALAR(from_integer) {
    bool negative = in->is_signed && (int64_t)in->a < 0;
    uint64_t size = negative ? -in->a : in->a;
    // Bits that a double cannot hold are folded into one, so that only the final rounding loses anything.
    if (modifiers->type != PTX_F64 && size >> 53) size = (size & ~UINT64_C(0x7FF)) | (size & 0x7FF ? 0x800 : 0);
    double high = (double)(int64_t)(size >> 32) * 0x1p32, low = (double)(int64_t)(size & UINT32_MAX);
    return emu_real_result(modifiers, negative ? -high - low : high + low);
}

EMU_SCALAR(to_integer) {
    unsigned bits = ptx_type_bits(modifiers->type);
    double value = nearbyint(emu_real_source(modifiers, in->a));
    if (isnan(value)) return bits == 64 || modifiers->source_type == PTX_F64 ? UINT64_C(1) << (bits - 1) : 0;
    emu_s128 whole = fabs(value) < 0x1p63 ? (int64_t)value : (emu_s128)copysign(GH_MIN(fabs(value), 0x1p64), value);
    return (uint64_t)emu_clamp(whole, bits, ptx_type_is_signed(modifiers->type));
}

EMU_SCALAR(between_floats) {
    double value = emu_real_source(modifiers, in->a);
    return emu_real_result(modifiers, modifiers->flags & TO_INTEGRAL ? nearbyint(value) : value);
}

// a goes to the upper half.
EMU_SCALAR(pair_of_floats) {
    return emu_real_result(modifiers, emu_real_source(modifiers, in->a)) << ptx_type_bits(modifiers->type) |
           emu_real_result(modifiers, emu_real_source(modifiers, in->b));
}

EMU_SCALAR_FLOW(pair_flow) {
    uint64_t half = emu_low_bits(ptx_type_bits(modifiers->type));
    return (undefined->a ? ~half : 0) | (undefined->b ? half : 0);
}

static bool may_omit_rounding(ptx_type to, ptx_type from) {
    return ptx_type_is_float(from) && to != PTX_TF32 && ptx_type_bits(to) >= ptx_type_bits(from);
}

static void take_float_rounding(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type to = modifiers->type, from = modifiers->source_type;
    unsigned place = to == from || !ptx_type_is_float(to) ? emu_take_choice(decoder, "rni rzi rmi rpi") : 0;
    if (place) {
        modifiers->rounding = (uint8_t)(place - 1);
        modifiers->flags |= TO_INTEGRAL;
    } else if (to == PTX_TF32 && emu_take(decoder, "rna")) {
        modifiers->rounding = GH_ROUND_NEAREST_AWAY;
    } else if (!ptx_type_is_float(to) || (!emu_take_rounding(decoder, modifiers) && !may_omit_rounding(to, from))) {
        emu_reject(decoder, "it needs a rounding modifier that suits its types");
    }
}

static void take_float_modifiers(emu_decoder *decoder, emu_modifiers *modifiers) {
    take_float_rounding(decoder, modifiers);
    uint32_t flushes = (modifiers->source_type == PTX_F32 ? EMU_FLUSH_SOURCES : 0) |
                       (modifiers->type == PTX_F32 ? EMU_FLUSH_RESULT : 0);
    if (flushes) modifiers->flags |= emu_take_flag(decoder, "ftz", flushes);
    if (ptx_type_is_float(modifiers->type) && !(EMU_TYPE(modifiers->type) & EMU_REAL_TYPES))
        modifiers->flags |=
            emu_take_flag(decoder, "relu", EMU_RELU) | emu_take_flag(decoder, "satfinite", EMU_SATFINITE);
}

static void decode_with_float(emu_decoder *decoder, emu_modifiers *modifiers, ptx_type to, ptx_type from) {
    take_float_modifiers(decoder, modifiers);
    emu_handler *general = !ptx_type_is_float(from) ? from_integer
                           : ptx_type_is_float(to)  ? between_floats
                                                    : to_integer;
    if (emu_is_packed(to) && from == PTX_F32) {
        ptx_type both = ptx_type_bits(to) == 32 ? PTX_B32 : ptx_type_bits(to) == 16 ? PTX_B16 : PTX_B8;
        emu_declare(decoder, modifiers, (emu_signature){{both}, {from, from}});
        emu_flows(decoder, pair_flow);
        general = pair_of_floats;
    } else {
        if (emu_is_packed(to) != emu_is_packed(from)) emu_refuse(decoder, "only one of its types is packed");
        emu_declare(decoder, modifiers, (emu_signature){{to}, {from}});
    }
    emu_computes_either(decoder, fast_conversion(modifiers, to, from), general);
}

static void decode_cvt(emu_decoder *decoder, emu_modifiers *modifiers) {
    if (emu_take(decoder, "rs")) emu_refuse(decoder, "stochastic rounding is not supported");
    ptx_type to = emu_take_type(decoder, SOURCE_TYPES | EMU_TYPE(PTX_TF32)),
             from = emu_take_type(decoder, SOURCE_TYPES);
    modifiers->type = emu_element_type(to);
    modifiers->source_type = emu_element_type(from);
    modifiers->flags = emu_take_flag(decoder, "sat", EMU_SAT);
    if (ptx_type_is_float(to) || ptx_type_is_float(from))
        decode_with_float(decoder, modifiers, to, from);
    else
        decode_between_integers(decoder, modifiers, to, from);
}

static uint64_t pack_fields(const emu_modifiers *modifiers, uint64_t a, uint64_t b, uint64_t c) {
    unsigned bits = field_of(modifiers).bits;
    return (c << bits | (a & emu_low_bits(bits))) << bits | (b & emu_low_bits(bits));
}

EMU_SCALAR(pack) {
    field to = field_of(modifiers);
    return pack_fields(modifiers, (uint64_t)emu_clamp((int64_t)in->a, to.bits, to.is_signed),
                       (uint64_t)emu_clamp((int64_t)in->b, to.bits, to.is_signed), in->c);
}

EMU_SCALAR_FLOW(pack_flow) {
    return pack_fields(modifiers, emu_all_if(undefined->a), emu_all_if(undefined->b), undefined->c);
}

static void decode_pack(emu_decoder *decoder, emu_modifiers *modifiers) {
    emu_require_choice(decoder, "sat");
    unsigned place = emu_require_choice(decoder, "u2 s2 u4 s4 u8 s8 u16 s16");
    set_field(modifiers, (field){(uint8_t)(2 << place / 2), place % 2});
    ptx_type from = emu_take_type(decoder, EMU_TYPE(PTX_S32));
    ptx_type rest = field_of(modifiers).bits < 16 ? emu_take_type(decoder, EMU_TYPE(PTX_B32)) : PTX_NO_TYPE;
    emu_declare(decoder, modifiers, (emu_signature){{PTX_U32}, {from, from, rest}});
    emu_computes(decoder, pack);
    emu_flows(decoder, pack_flow);
}

static const emu_opcode rows[] = {
    {"cvt", decode_cvt,
     "integers, f16, bf16, tf32, f32, f64, and pairs of e4m3, e5m2, e2m3, e3m2, e2m1 and ue8m0; every rounding but "
     "`.rs`; `.ftz`, `.sat`, `.relu`, "
     "`.satfinite`"},
    {"cvt.pack", decode_pack, "2 to 16 bits"},
    {0},
};

const emu_opcode_group emu_convert_group = {"Conversion", rows};
