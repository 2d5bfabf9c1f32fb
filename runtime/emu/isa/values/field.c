// Counting and finding bits, and moving fields of bits or bytes.
#include "runtime/data/minifloat.h"
#include "runtime/emu/isa/values/intrinsics.h"
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/scalar.h"
#include "runtime/emu/isa/values/values.h"

#define WIDE_BIT_TYPES (EMU_TYPE(PTX_B32) | EMU_TYPE(PTX_B64))

static const uint64_t not_found = UINT32_MAX;

static unsigned significant_bits(uint64_t value) { return value ? 64 - (unsigned)__builtin_clzll(value) : 0; }

// The exponent of a float, once a bit has been cleared so that rounding cannot carry into it.
GH_INLINE uint32_t word_length(uint32_t word) {
    int32_t length = (int32_t)(gh_float_bits((float)(int32_t)(word & ~(word >> 1))) >> 23) - 126;
    return (uint32_t)GH_MIN(GH_MAX(length, 0), 32);
}

GH_INLINE uint32_t long_length(uint64_t value) {
    uint32_t high = (uint32_t)(value >> 32);
    return word_length(high ? high : (uint32_t)value) + (high ? 32 : 0);
}

GH_INLINE uint32_t ones_in(uint32_t word) {
    word -= word >> 1 & 0x55555555;
    word = (word & 0x33333333) + (word >> 2 & 0x33333333);
    word = (word + (word >> 4)) & 0x0F0F0F0F;
    word += word >> 8;
    return (word + (word >> 16)) & 0x3F;
}

GH_INLINE bool has_sign(const emu_modifiers *modifiers) {
    ptx_type type = emu_signature_of(modifiers).sources[0];
    return (type == PTX_S32) | (type == PTX_S64);
}

GH_INLINE uint32_t place_found(const emu_modifiers *modifiers, uint32_t length, uint32_t bits) {
    return gh_select_bits(modifiers->mode, bits - length, length - 1) | -(uint32_t)!length;
}

// clang-format off
EMU_UNARY(popc_32, uint32_t, uint32_t, ones_in(a))
EMU_UNARY(popc_64, uint32_t, uint64_t, ones_in((uint32_t)a) + ones_in((uint32_t)(a >> 32)))
EMU_UNARY(clz_32, uint32_t, uint32_t, 32 - word_length(a))
EMU_UNARY(clz_64, uint32_t, uint64_t, 64 - long_length(a))
EMU_UNARY(bfind_32, uint32_t, uint32_t, place_found(modifiers, word_length(a ^ -(a >> 31 & has_sign(modifiers))), 32))
EMU_UNARY(bfind_64, uint32_t, uint64_t, place_found(modifiers, long_length(a ^ -(a >> 63 & has_sign(modifiers))), 64))
// clang-format on

static void decode_count(emu_decoder *decoder, emu_modifiers *modifiers, emu_types allowed, emu_handler *general,
                         const emu_fast *for_32, const emu_fast *for_64) {
    ptx_type type = emu_take_type(decoder, allowed);
    emu_declare(decoder, modifiers, (emu_signature){{PTX_U32}, {type}});
    emu_computes_either(decoder, emu_by_width(type, NULL, for_32, for_64), general);
}

EMU_SCALAR(count_ones) { return (uint64_t)__builtin_popcountll(in->a); }

static void decode_popc(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_count(decoder, modifiers, WIDE_BIT_TYPES, count_ones, popc_32, popc_64);
}

// Bits below the highest defined one that is found do not matter.
EMU_SCALAR_FLOW(highest_bit_flow) {
    uint64_t a = in->is_signed && (int64_t)in->a < 0 ? ~in->a : in->a;
    return emu_all_if(undefined->a > (a & ~undefined->a));
}

EMU_SCALAR(count_leading_zeros) { return in->bits - significant_bits(in->a); }

static void decode_clz(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_count(decoder, modifiers, WIDE_BIT_TYPES, count_leading_zeros, clz_32, clz_64);
    emu_flows(decoder, highest_bit_flow);
}

EMU_SCALAR(find_highest) {
    unsigned length = significant_bits(in->is_signed && (int64_t)in->a < 0 ? ~in->a : in->a);
    if (!length) return not_found;
    return modifiers->mode ? in->bits - length : length - 1;
}

static void decode_bfind(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = emu_take(decoder, "shiftamt");
    decode_count(decoder, modifiers, EMU_WORD_TYPES | EMU_LONG_TYPES, find_highest, bfind_32, bfind_64);
    emu_flows(decoder, highest_bit_flow);
}

EMU_SCALAR(find_nth) {
    int64_t offset = (int64_t)in->c, left = offset < 0 ? -offset : offset;
    if (!offset) return in->b < 32 && in->a >> in->b & 1 ? in->b : not_found;
    for (uint64_t place = in->b; place<32; place = offset> 0 ? place + 1 : place - 1)
        if (in->a >> place & 1 && --left == 0) return place;
    return not_found;
}

static void decode_fns(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_TYPE(PTX_B32));
    emu_declare(decoder, modifiers, (emu_signature){{type}, {type, PTX_U32, PTX_S32}});
    emu_computes(decoder, find_nth);
}

EMU_SCALAR(reverse) {
    uint64_t bits = __builtin_bswap64(in->a);
    bits = (bits & 0x0F0F0F0F0F0F0F0F) << 4 | (bits >> 4 & 0x0F0F0F0F0F0F0F0F);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    return bits >> (64 - in->bits);
}

GH_INLINE uint32_t reversed(uint32_t word) {
    word = __builtin_bswap32(word);
    word = (word & 0x0F0F0F0F) << 4 | (word >> 4 & 0x0F0F0F0F);
    word = (word & 0x33333333) << 2 | (word >> 2 & 0x33333333);
    return (word & 0x55555555) << 1 | (word >> 1 & 0x55555555);
}

EMU_UNARY(brev_32, uint32_t, uint32_t, reversed(a))
EMU_UNARY(brev_64, uint64_t, uint64_t, reverse_scalar(modifiers, &(emu_scalars){.a = a, .bits = 64}))

EMU_SCALAR_FLOW(reverse_flow) { return reverse_scalar(modifiers, undefined); }

static void decode_brev(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, WIDE_BIT_TYPES);
    emu_declare_uniform(decoder, modifiers, type, 1);
    emu_computes_either(decoder, emu_by_width(type, NULL, brev_32, brev_64), reverse);
    emu_flows(decoder, reverse_flow);
}

EMU_SCALAR(extract) {
    unsigned start = in->b & 0xFF, length = in->c & 0xFF;
    if (!length || (start > 63 && !in->is_signed)) return 0;
    uint64_t shifted = in->is_signed ? (uint64_t)((int64_t)in->a >> GH_MIN(start, 63U)) : in->a >> start;
    return emu_extend(shifted, GH_MIN(length, 64U), in->is_signed);
}

GH_INLINE uint32_t extract_word(uint32_t a, uint32_t start, uint32_t length) {
    uint32_t shifted = a >> (start & 31) & -(uint32_t)(start < 32);
    return shifted & (((UINT32_C(1) << (length & 31)) - 1) | -(uint32_t)(length > 31));
}

EMU_TERNARY(bfe_u32, uint32_t, uint32_t, uint32_t, extract_word(a, b & 0xFF, c & 0xFF))

// The low `length` bits of a word, extended.
GH_INLINE uint32_t extend_word(uint32_t word, uint32_t length, bool is_signed) {
    uint32_t mask = ~emu_shift_left(UINT32_MAX, length), sign = (mask ^ mask >> 1) & -(uint32_t)is_signed;
    return ((word & mask) ^ sign) - sign;
}

GH_INLINE uint64_t long_mask(uint64_t length) { return ~(UINT64_MAX << (length & 63)) | -(uint64_t)(length > 63); }

GH_INLINE uint64_t extract_long(uint64_t a, uint64_t start, uint64_t length, bool is_signed) {
    uint64_t fill = -(a >> 63 & is_signed), shifted = ((a ^ fill) >> (start & 63) & -(uint64_t)(start < 64)) ^ fill;
    uint64_t mask = long_mask(length), sign = (mask ^ mask >> 1) & -(uint64_t)is_signed;
    return ((shifted & mask) ^ sign) - sign;
}

EMU_TERNARY(bfe_s32, uint32_t, uint32_t, uint32_t,
            extend_word((uint32_t)((int32_t)a >> GH_MIN(b & 0xFF, 31U)), c & 0xFF, true))

EMU_THREADED(bfe_64) {
    uint64_t *d = operand[0];
    const uint64_t *a = operand[1];
    const uint32_t *b = operand[2], *c = operand[3];
    bool is_signed = has_sign(modifiers);
    EMU_EACH_LANE (i) d[i] = extract_long(a[i], b[i] & 0xFF, c[i] & 0xFF, is_signed);
}

EMU_SCALAR_FLOW(extract_flow) { return emu_flow_with_bits(modifiers, in, undefined, extract_scalar, 1); }

static void decode_bfe(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, EMU_WORD_TYPES | EMU_LONG_TYPES);
    emu_declare(decoder, modifiers, (emu_signature){{type}, {type, PTX_U32, PTX_U32}});
    emu_computes_either(decoder, emu_by_width(type, NULL, type == PTX_U32 ? bfe_u32 : bfe_s32, bfe_64), extract);
    emu_flows(decoder, extract_flow);
}

EMU_SCALAR(insert) {
    unsigned start = in->c & 0xFF;
    if (start > 63) return in->b;
    uint64_t field = emu_low_bits(in->d & 0xFF) << start;
    return (in->a << start & field) | (in->b & ~field);
}

EMU_FAST(bfi_32) {
    uint32_t *d = operand[0];
    const uint32_t *a = operand[1], *b = operand[2], *start = operand[3], *length = operand[4];
    EMU_EACH_LANE (i) {
        uint32_t field = emu_shift_left(~emu_shift_left(UINT32_MAX, length[i] & 0xFF), start[i] & 0xFF);
        d[i] = (a[i] << (start[i] & 31) & field) | (b[i] & ~field);
    }
}

EMU_FAST(bfi_64) {
    uint64_t *d = operand[0];
    const uint64_t *a = operand[1], *b = operand[2];
    const uint32_t *starts = operand[3], *length = operand[4];
    EMU_EACH_LANE (i) {
        uint64_t start = starts[i] & 0xFF,
                 field = long_mask(length[i] & 0xFF) << (start & 63) & -(uint64_t)(start < 64);
        d[i] = (a[i] << (start & 63) & field) | (b[i] & ~field);
    }
}

EMU_SCALAR_FLOW(insert_flow) { return emu_flow_with_bits(modifiers, in, undefined, insert_scalar, 2); }

static void decode_bfi(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, WIDE_BIT_TYPES);
    emu_declare(decoder, modifiers, (emu_signature){{type}, {type, type, PTX_U32, PTX_U32}});
    emu_computes_either(decoder, emu_by_width(type, NULL, bfi_32, bfi_64), insert);
    emu_flows(decoder, insert_flow);
}

// `modifiers->mode` says whether a count is clamped, rather than wrapped.
GH_INLINE unsigned limited(const emu_modifiers *modifiers, uint32_t count) {
    return GH_MIN(count & (modifiers->mode ? UINT32_MAX : 31), 32U);
}

EMU_SCALAR(extend) {
    return limited(modifiers, in->b) ? emu_extend(in->a, limited(modifiers, in->b), in->is_signed) : 0;
}

EMU_BINARY(szext_32, uint32_t, uint32_t, uint32_t, extend_word(a, limited(modifiers, b), has_sign(modifiers)))

EMU_SCALAR_FLOW(extend_flow) { return emu_flow_with_bits(modifiers, in, undefined, extend_scalar, 1); }

static void decode_szext(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = (uint8_t)emu_require_choice(decoder, "wrap clamp");
    ptx_type type = emu_take_type(decoder, EMU_WORD_TYPES);
    emu_declare(decoder, modifiers, (emu_signature){{type}, {type, PTX_U32}});
    emu_computes_either(decoder, szext_32, extend);
    emu_flows(decoder, extend_flow);
}

EMU_SCALAR(make_mask) { return emu_low_bits(limited(modifiers, in->b)) << limited(modifiers, in->a); }

EMU_BINARY(bmsk_32, uint32_t, uint32_t, uint32_t,
           emu_shift_left(~emu_shift_left(UINT32_MAX, limited(modifiers, b)), limited(modifiers, a)))

static void decode_bmsk(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = (uint8_t)emu_require_choice(decoder, "wrap clamp");
    emu_declare_uniform(decoder, modifiers, emu_take_type(decoder, EMU_TYPE(PTX_B32)), 2);
    emu_computes_either(decoder, bmsk_32, make_mask);
}

// A named mode stands for one of four controls, chosen by the lowest bits of c.
static uint32_t permutation(const emu_modifiers *modifiers, uint64_t c) {
    static const uint16_t controls[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, // f4e
        {0x5670, 0x6701, 0x7012, 0x0123}, // b4e
        {0x0000, 0x1111, 0x2222, 0x3333}, // rc8
        {0x3210, 0x3211, 0x3222, 0x3333}, // ecl
        {0x0000, 0x1110, 0x2210, 0x3210}, // ecr
        {0x1010, 0x3232, 0x1010, 0x3232}, // rc16
    };
    return modifiers->mode ? controls[modifiers->mode - 1][c & 3] : (uint32_t)c;
}

GH_INLINE uint32_t pick_bytes(uint32_t a, uint32_t b, uint32_t control) {
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; i++, control >>= 4) {
        uint32_t byte = (control & 4 ? b : a) >> 8 * (control & 3) & 0xFF;
        result |= (control & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    return result;
}

EMU_TERNARY(prmt_32, uint32_t, uint32_t, uint32_t, pick_bytes(a, b, c))

EMU_FAST(prmt_by_mode) {
    _Alignas(64) uint32_t controls[EMU_LANES];
    uint32_t first = permutation(modifiers, 0) | permutation(modifiers, 1) << 16;
    uint32_t last = permutation(modifiers, 2) | permutation(modifiers, 3) << 16;
    const uint32_t *c = operand[3];
    EMU_EACH_LANE (i) controls[i] = (c[i] & 2 ? last : first) >> 16 * (c[i] & 1);
    const emu_fast *plain = level == GH_BASELINE ? prmt_32 : emu_intrinsic(EMU_FORM_PRMT, level);
    plain[level].handler(modifiers, (void *[]){operand[0], operand[1], operand[2], controls}, active);
}

EMU_SCALAR(permute) { return pick_bytes((uint32_t)in->a, (uint32_t)in->b, permutation(modifiers, in->c)); }

EMU_SCALAR_FLOW(permute_flow) {
    if (modifiers->mode && undefined->c & 3) return UINT64_MAX;
    uint64_t mask = pick_bytes((uint32_t)undefined->a, (uint32_t)undefined->b, permutation(modifiers, in->c));
    for (unsigned i = 0; i < 4 && !modifiers->mode; i++)
        if (undefined->c >> 4 * i & 0xF) mask |= UINT64_C(0xFF) << 8 * i;
    return mask;
}

static void decode_prmt(emu_decoder *decoder, emu_modifiers *modifiers) {
    modifiers->mode = (uint8_t)emu_take_choice(decoder, "f4e b4e rc8 ecl ecr rc16");
    emu_declare_uniform(decoder, modifiers, emu_take_type(decoder, EMU_TYPE(PTX_B32)), 3);
    emu_computes_either(decoder, modifiers->mode ? prmt_by_mode : prmt_32, permute);
    if (!modifiers->mode) emu_prefers_form(decoder, EMU_FORM_PRMT);
    emu_flows(decoder, permute_flow);
}

static const emu_opcode rows[] = {
    {"popc", decode_popc, "32 and 64 bits"},
    {"clz", decode_clz, "32 and 64 bits"},
    {"bfind", decode_bfind, "32 and 64 bits, `.shiftamt`"},
    {"fns", decode_fns, "32 bits"},
    {"brev", decode_brev, "32 and 64 bits"},
    {"bfe", decode_bfe, "32 and 64 bits, signed and unsigned"},
    {"bfi", decode_bfi, "32 and 64 bits"},
    {"szext", decode_szext, "`.clamp`, `.wrap`"},
    {"bmsk", decode_bmsk, "`.clamp`, `.wrap`"},
    {"prmt", decode_prmt, "every mode"},
    {0},
};

const emu_opcode_group emu_field_group = {"Bit fields", rows};
