// Integer products and dot products.
#include "runtime/emu/isa/values/carry.h"
#include "runtime/emu/isa/values/float.h"
#include "runtime/emu/isa/values/intrinsics.h"
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/real.h"

// The part of a product that is kept, in `modifiers->mode`.
enum { LOW, HIGH, WIDE };

GH_INLINE uint32_t byte_of(uint32_t word, unsigned index, uint32_t sign) {
    return ((word >> 8 * index & 0xFF) ^ sign) - sign;
}

GH_INLINE uint32_t dot_of_bytes(const emu_modifiers *modifiers, uint32_t a, uint32_t b) {
    uint32_t a_sign = modifiers->type == PTX_S32 ? 0x80 : 0, b_sign = modifiers->source_type == PTX_S32 ? 0x80 : 0,
             sum = 0;
    for (unsigned i = 0; i < 4; i++) sum += byte_of(a, i, a_sign) * byte_of(b, i, b_sign);
    return sum;
}

GH_INLINE uint32_t dot_of_halves(const emu_modifiers *modifiers, uint32_t a, uint32_t b) {
    uint32_t a_sign = modifiers->type == PTX_S32 ? 0x8000 : 0, b_sign = modifiers->source_type == PTX_S32 ? 0x80 : 0;
    b >>= modifiers->mode == HIGH ? 16 : 0;
    return (((a & 0xFFFF) ^ a_sign) - a_sign) * byte_of(b, 0, b_sign) +
           ((a >> 16 ^ a_sign) - a_sign) * byte_of(b, 1, b_sign);
}

// clang-format off
EMU_BINARY(mul_32, uint32_t, uint32_t, uint32_t, (a * b))
EMU_BINARY(mul_64, uint64_t, uint64_t, uint64_t, (a * b))
EMU_BINARY(mul_high_s32, int32_t, int32_t, int32_t, (int64_t)a * b >> 32)
EMU_BINARY(mul_high_u32, uint32_t, uint32_t, uint32_t, (uint64_t)a * b >> 32)
EMU_BINARY(mul_wide_s32, int64_t, int32_t, int32_t, (int64_t)a * b)
EMU_BINARY(mul_wide_u32, uint64_t, uint32_t, uint32_t, (uint64_t)a * b)
EMU_TERNARY(mad_32, uint32_t, uint32_t, uint32_t, (a * b) + c)
EMU_TERNARY(mad_64, uint64_t, uint64_t, uint64_t, (a * b) + c)
EMU_TERNARY(mad_wide_s32, uint64_t, int32_t, uint64_t, (uint64_t)((int64_t)a * b) + c)
EMU_TERNARY(mad_wide_u32, uint64_t, uint32_t, uint64_t, (uint64_t)a * b + c)
EMU_TERNARY(dot_4, uint32_t, uint32_t, uint32_t, dot_of_bytes(modifiers, a, b) + c)
EMU_TERNARY(dot_2_words, uint32_t, uint32_t, uint32_t, dot_of_halves(modifiers, a, b) + c)
// clang-format on

// The addend, or zeros if there is none.
GH_INLINE const void *addend_of(const emu_modifiers *modifiers, void *const *operand) {
    static const uint64_t zeros[EMU_LANES];
    return emu_signature_of(modifiers).sources[2] ? operand[3] : zeros;
}

EMU_THREADED(product_16) {
    const emu_modifiers copy = *modifiers;
    uint32_t *d = operand[0], shift = copy.mode == HIGH ? 16 : 0;
    const uint32_t *a = operand[1], *b = operand[2], *c = addend_of(&copy, operand);
    EMU_EACH_LANE (i) {
        uint32_t sum = ((uint32_t)emu_short(&copy, a[i]) * (uint32_t)emu_short(&copy, b[i]) >> shift) + c[i];
        d[i] = copy.mode == WIDE ? sum : (uint32_t)emu_short(&copy, sum);
    }
}

GH_INLINE void add_to_products(const emu_modifiers *modifiers, void *const *operand, const uint32_t *products) {
    uint32_t *d = operand[0];
    const uint32_t *c = addend_of(modifiers, operand);
    if (modifiers->flags & EMU_SAT) {
        EMU_EACH_LANE (i) d[i] = (uint32_t)emu_saturated_sum((int32_t)products[i], (int32_t)c[i]);
    } else {
        EMU_EACH_LANE (i) d[i] = products[i] + c[i];
    }
}

EMU_FAST(mad_high_32) {
    _Alignas(64) uint32_t products[EMU_LANES];
    emu_high_words(operand[1], operand[2], emu_signature_of(modifiers).sources[0] == PTX_S32, products);
    add_to_products(modifiers, operand, products);
}

EMU_FAST(product_high_64) {
    _Alignas(64) uint64_t products[EMU_LANES];
    emu_high_longs(operand[1], operand[2], emu_signature_of(modifiers).sources[0] == PTX_S64, products);
    uint64_t *d = operand[0];
    const uint64_t *c = addend_of(modifiers, operand);
    EMU_EACH_LANE (i) d[i] = products[i] + c[i];
}

// With each factor moved up by 8 bits, the upper word of the product is what .hi wants.
EMU_FAST(product_24_words) {
    _Alignas(64) uint32_t x[EMU_LANES], y[EMU_LANES], products[EMU_LANES];
    const uint32_t *a = operand[1], *b = operand[2];
    uint32_t sign = emu_signature_of(modifiers).sources[0] == PTX_S32 ? 0x800000 : 0;
    if (modifiers->mode == HIGH) {
        EMU_EACH_LANE (i) {
            x[i] = a[i] << 8;
            y[i] = b[i] << 8;
        }
        emu_high_words(x, y, sign, products);
    } else {
        EMU_EACH_LANE (i) products[i] = (((a[i] & 0xFFFFFF) ^ sign) - sign) * (((b[i] & 0xFFFFFF) ^ sign) - sign);
    }
    add_to_products(modifiers, operand, products);
}

static uint64_t add_to_product(const emu_modifiers *modifiers, uint64_t product, uint64_t c) {
    return modifiers->flags & EMU_SAT ? (uint64_t)emu_clamp((int64_t)(product + c), 32, true) : product + c;
}

EMU_SCALAR(product) {
    return add_to_product(modifiers, modifiers->mode == HIGH ? emu_high_product(in) : in->a * in->b, in->c);
}

// A defined factor of zero decides the product, and a power of two only shifts the other's bits.
static uint64_t scaled_flow(uint64_t undefined, uint64_t factor) {
    uint64_t lowest = factor & -factor, shifted = undefined * lowest;
    return factor == lowest ? shifted : shifted | -shifted;
}

EMU_SCALAR_FLOW(product_flow) {
    uint64_t either = undefined->a | undefined->b;
    uint64_t mask = undefined->a && undefined->b ? either | -either : scaled_flow(either, undefined->a ? in->b : in->a);
    bool has_zero = !(in->a | undefined->a) || !(in->b | undefined->b);
    if (modifiers->mode == HIGH) return emu_all_if((either && !has_zero) || undefined->c);
    return emu_sum_flow(in->a * in->b, mask, in->c, undefined->c);
}

static const emu_fast *fast_product(ptx_type type, unsigned part, bool adds) {
    if (ptx_type_bits(type) == 16) return product_16;
    if (part == LOW) return adds ? emu_by_width(type, NULL, mad_32, mad_64) : emu_by_width(type, NULL, mul_32, mul_64);
    if (ptx_type_bits(type) == 64) return product_high_64;
    if (part == HIGH && adds) return mad_high_32;
    if (part == HIGH) return type == PTX_S32 ? mul_high_s32 : mul_high_u32;
    if (adds) return type == PTX_S32 ? mad_wide_s32 : mad_wide_u32;
    return type == PTX_S32 ? mul_wide_s32 : mul_wide_u32;
}

static void declare_product(emu_decoder *decoder, emu_modifiers *modifiers, ptx_type type, bool adds) {
    ptx_type result = modifiers->mode == WIDE ? type + 1 : type;
    if (adds && modifiers->mode == HIGH && type == PTX_S32) modifiers->flags = emu_take_flag(decoder, "sat", EMU_SAT);
    emu_declare(decoder, modifiers, (emu_signature){{result}, {type, type, adds ? result : PTX_NO_TYPE}});
}

static void decode_product(emu_decoder *decoder, emu_modifiers *modifiers, bool adds) {
    modifiers->mode = (uint8_t)emu_require_choice(decoder, "lo hi wide");
    ptx_type type = emu_take_type(decoder, EMU_INTEGER_TYPES & ~(modifiers->mode == WIDE ? EMU_LONG_TYPES : 0));
    declare_product(decoder, modifiers, type, adds);
    emu_computes_either(decoder, fast_product(type, modifiers->mode, adds), product);
    if (modifiers->mode == WIDE && ptx_type_bits(type) == 32)
        emu_prefers_form(decoder, (adds ? EMU_FORM_MAD_WIDE_S32 : EMU_FORM_MUL_WIDE_S32) + (type == PTX_U32));
    emu_flows(decoder, product_flow);
    if (modifiers->mode != HIGH) emu_plays(decoder, EMU_PRODUCT, type);
}

static void decode_mul(emu_decoder *decoder, emu_modifiers *modifiers) {
    if (emu_names_float(decoder))
        emu_decode_float(decoder, modifiers, EMU_MUL);
    else
        decode_product(decoder, modifiers, false);
}

static void decode_mad(emu_decoder *decoder, emu_modifiers *modifiers) {
    if (emu_names_float(decoder))
        emu_decode_float(decoder, modifiers, EMU_FMA);
    else if (emu_take(decoder, "cc"))
        emu_decode_carry_out(decoder, modifiers, EMU_FMA);
    else
        decode_product(decoder, modifiers, true);
}

EMU_SCALAR(product_24) {
    int64_t whole = (int64_t)(emu_extend(in->a, 24, in->is_signed) * emu_extend(in->b, 24, in->is_signed));
    return add_to_product(modifiers, (uint64_t)(modifiers->mode == HIGH ? whole >> 16 : whole), in->c);
}

EMU_SCALAR_FLOW(product_24_flow) { return emu_all_if((undefined->a | undefined->b) & 0xFFFFFF || undefined->c); }

static void decode_product_24(emu_decoder *decoder, emu_modifiers *modifiers, bool adds) {
    modifiers->mode = (uint8_t)emu_require_choice(decoder, "lo hi");
    declare_product(decoder, modifiers, emu_take_type(decoder, EMU_WORD_TYPES), adds);
    emu_computes_either(decoder, product_24_words, product_24);
    emu_flows(decoder, product_24_flow);
}

static void decode_mul24(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_product_24(decoder, modifiers, false);
}

static void decode_mad24(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_product_24(decoder, modifiers, true);
}

// The modifiers' `type` is a's and their `source_type` is b's. a has `count` parts, which meet as many bytes of b.
static uint64_t part_of_a(const emu_modifiers *modifiers, uint64_t a, unsigned count, unsigned i) {
    return emu_extend(a >> 32 / count * i, 32 / count, modifiers->type == PTX_S32);
}

static uint64_t part_of_b(const emu_modifiers *modifiers, uint64_t b, unsigned i) {
    return emu_extend(b >> 8 * (modifiers->mode == HIGH ? i + 2 : i), 8, modifiers->source_type == PTX_S32);
}

EMU_SCALAR(dot_2) {
    return in->c + part_of_a(modifiers, in->a, 2, 0) * part_of_b(modifiers, in->b, 0) +
           part_of_a(modifiers, in->a, 2, 1) * part_of_b(modifiers, in->b, 1);
}

static uint64_t dot_flow(const emu_modifiers *modifiers, const emu_scalars *in, const emu_scalars *undefined,
                         unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        bool may_count =
            part_of_a(modifiers, in->a | undefined->a, count, i) && part_of_b(modifiers, in->b | undefined->b, i);
        if (may_count && (part_of_a(modifiers, undefined->a, count, i) || part_of_b(modifiers, undefined->b, i)))
            return UINT64_MAX;
    }
    return emu_all_if(undefined->c);
}

EMU_SCALAR_FLOW(dot_2_flow) { return dot_flow(modifiers, in, undefined, 2); }

EMU_SCALAR_FLOW(dot_4_flow) { return dot_flow(modifiers, in, undefined, 4); }

static void declare_dot(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->type = emu_take_type(decoder, EMU_WORD_TYPES);
    modifiers->source_type = emu_take_type(decoder, EMU_WORD_TYPES);
    emu_declare_uniform(decoder, modifiers, PTX_B32, 3);
}

static void decode_dp4a(emu_decoder *decoder, emu_modifiers *modifiers) {
    declare_dot(decoder, modifiers);
    emu_computes_either(decoder, dot_4, NULL);
    emu_prefers_form(decoder, EMU_FORM_DOT_4);
    emu_flows(decoder, dot_4_flow);
}

static void decode_dp2a(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = (uint8_t)emu_require_choice(decoder, "lo hi");
    declare_dot(decoder, modifiers);
    emu_computes_either(decoder, dot_2_words, dot_2);
    emu_flows(decoder, dot_2_flow);
}

static const emu_opcode rows[] = {
    {"mul", decode_mul, "integers, `.lo`, `.hi`, `.wide`; floats, packed too; every rounding, `.ftz`, `.sat`"},
    {"mad", decode_mad, "integers, `.lo`, `.hi`, `.wide`, `.sat`, `.cc`; floats as `fma`"},
    {"mul24", decode_mul24, "`.lo`, `.hi`"},
    {"mad24", decode_mad24, "`.lo`, `.hi`, `.sat`"},
    {"dp4a", decode_dp4a, "signed and unsigned"},
    {"dp2a", decode_dp2a, "signed and unsigned, `.lo`, `.hi`"},
    {0},
};

const emu_opcode_group emu_multiply_group = {"Products", rows};
