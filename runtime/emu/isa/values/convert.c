// Conversions between types.
#include "runtime/emu/isa/values/convert_fast.h"
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/real.h"
#include "runtime/emu/isa/values/values.h"

#define NARROW_PAIR_TYPES \
    (EMU_TYPE(PTX_E4M3X2) | EMU_TYPE(PTX_E5M2X2) | EMU_TYPE(PTX_E2M3X2) | EMU_TYPE(PTX_E3M2X2) | \
     EMU_TYPE(PTX_E2M1X2) | EMU_TYPE(PTX_UE8M0X2))
#define SOURCE_TYPES \
    (EMU_INTEGER_TYPES | EMU_TYPE(PTX_U8) | EMU_TYPE(PTX_S8) | EMU_REAL_TYPES | EMU_HALF_TYPES | NARROW_PAIR_TYPES)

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

// clang-format off
EMU_UNARY(widen_signed, int64_t, int32_t, a)
EMU_UNARY(widen_unsigned, uint64_t, uint32_t, a)
EMU_UNARY(narrow_long, uint32_t, uint64_t, a)
EMU_UNARY(resize_word, uint32_t, uint32_t, resize(modifiers, a))
// clang-format on

EMU_SCALAR(between_integers) {
    if (!(modifiers->flags & EMU_SAT)) return in->a;
    emu_s128 value = in->is_signed ? (emu_s128)(int64_t)in->a : (emu_s128)in->a;
    return (uint64_t)emu_clamp(value, ptx_type_bits(modifiers->type), ptx_type_is_signed(modifiers->type));
}

EMU_SCALAR_FLOW(between_integers_flow) { return modifiers->flags & EMU_SAT ? UINT64_MAX : undefined->a; }

// The bits and the sign of an integer type, as the constants that extend a value of it.
typedef struct extension {
    uint64_t mask, sign;
} extension;

GH_INLINE extension extension_of(ptx_type type) {
    uint64_t mask = emu_low_bits(8U << (type - PTX_U8) % 4);
    return (extension){mask, ptx_type_is_signed(type) ? mask / 2 + 1 : 0};
}

#define EXTEND(type, value, by) ((((value) & (type)(by).mask) ^ (type)(by).sign) - (type)(by).sign)

// Flipping the top bit makes unsigned values order as signed ones do.
#define CONVERT_INTEGERS(name, work, signed_work, from_type, to_type) \
    EMU_FAST(name) { \
        extension from = extension_of(modifiers->source_type), to = extension_of(modifiers->type); \
        work flip = from.sign ? 0 : ~((work)-1 >> 1), values[EMU_LANES]; \
        signed_work lowest = (signed_work)((work)-GH_MIN(from.sign, to.sign) ^ flip); \
        signed_work highest = (signed_work)((work)GH_MIN(from.mask - from.sign, to.mask - to.sign) ^ flip); \
        const from_type *a = operand[1]; \
        to_type *d = operand[0]; \
        EMU_EACH_LANE (i) values[i] = EXTEND(work, a[i], from); \
        if (modifiers->flags & EMU_SAT) { \
            EMU_EACH_LANE (i) { \
                signed_work raised = GH_MAX((signed_work)(values[i] ^ flip), lowest); \
                values[i] = (work)GH_MIN(raised, highest) ^ flip; \
            } \
        } \
        EMU_EACH_LANE (i) d[i] = EXTEND(to_type, (to_type)values[i], to); \
    }

CONVERT_INTEGERS(word_from_word, uint32_t, int32_t, uint32_t, uint32_t)
CONVERT_INTEGERS(long_from_word, uint64_t, int64_t, uint32_t, uint64_t)
CONVERT_INTEGERS(word_from_long, uint64_t, int64_t, uint64_t, uint32_t)
CONVERT_INTEGERS(long_from_long, uint64_t, int64_t, uint64_t, uint64_t)

static const emu_fast *fast_between_integers(emu_modifiers *modifiers, ptx_type to, ptx_type from) {
    unsigned to_bits = ptx_type_bits(to), from_bits = ptx_type_bits(from);
    const emu_fast *any = to_bits == 64 ? (from_bits == 64 ? long_from_long : long_from_word)
                                        : (from_bits == 64 ? word_from_long : word_from_word);
    if (modifiers->flags) return any;
    if (to_bits == 64 && from_bits == 32) return from == PTX_S32 ? widen_signed : widen_unsigned;
    if (to_bits == 32 && from_bits == 64) return narrow_long;
    if (to_bits == 64 || from_bits == 64 || (to_bits < 32 && ptx_type_is_signed(to) != ptx_type_is_signed(from)))
        return any;
    set_field(modifiers, (field){(uint8_t)GH_MIN(to_bits, from_bits), ptx_type_is_signed(from)});
    return resize_word;
}

static void decode_between_integers(emu_decoder *decoder, emu_modifiers *modifiers, ptx_type to, ptx_type from) {
    emu_declare(decoder, modifiers, (emu_signature){{to}, {from}});
    emu_computes_either(decoder, fast_between_integers(modifiers, to, from), between_integers);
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
    return emu_real_result(modifiers, modifiers->flags & EMU_TO_INTEGRAL ? nearbyint(value) : value);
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
        modifiers->flags |= EMU_TO_INTEGRAL;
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
    emu_computes_conversion(decoder, modifiers, to, from, general);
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

EMU_FAST(pack_words) {
    field to = field_of(modifiers);
    int32_t highest = (1 << (to.bits - to.is_signed)) - 1, lowest = to.is_signed ? ~highest : 0;
    uint32_t *d = operand[0], mask = (1U << to.bits) - 1, bits = to.bits;
    const int32_t *a = operand[1], *b = operand[2];
    const uint32_t *c = operand[bits < 16 ? 3 : 2];
    EMU_EACH_LANE (i) {
        int32_t x = GH_MAX(a[i], lowest), y = GH_MAX(b[i], lowest);
        d[i] = (c[i] << bits | ((uint32_t)GH_MIN(x, highest) & mask)) << bits | ((uint32_t)GH_MIN(y, highest) & mask);
    }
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
    emu_computes_either(decoder, pack_words, pack);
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
