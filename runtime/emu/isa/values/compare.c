// Comparisons and selections.
#include "runtime/emu/isa/values/lanewise.h"
#include "runtime/emu/isa/values/real.h"
#include "runtime/emu/isa/values/values.h"

#define SCALAR_TYPES (EMU_INTEGER_TYPES | EMU_BIT_TYPES | EMU_REAL_TYPES)

// How two values may lie. The modifiers' `mode` is the set of outcomes for which the comparison holds.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, ORDERED = LESS | EQUAL | GREATER };

// What is done with the predicate source, if there is one.
enum {
    WITH_AND = EMU_FIRST_OWN_FLAG,
    WITH_OR = WITH_AND << 1,
    WITH_XOR = WITH_AND << 2,
    COMBINES = WITH_AND | WITH_OR | WITH_XOR
};

GH_INLINE uint32_t holds(const emu_modifiers *modifiers, bool less, bool equal) {
    uint32_t if_less = modifiers->mode & LESS, if_equal = modifiers->mode >> 1 & 1,
             if_greater = modifiers->mode >> 2 & 1;
    return less ? if_less : equal ? if_equal : if_greater;
}

GH_INLINE uint32_t holds_f32(const emu_modifiers *modifiers, uint32_t a_bits, uint32_t b_bits) {
    float a = emu_f32_source(a_bits, modifiers->flags), b = emu_f32_source(b_bits, modifiers->flags);
    return gh_select_bits(isunordered(a, b), modifiers->mode >> 3, holds(modifiers, a < b, a == b));
}

// clang-format off
EMU_BINARY(setp_s16, uint32_t, uint32_t, uint32_t, holds(modifiers, (int16_t)a < (int16_t)b, (int16_t)a == (int16_t)b))
EMU_BINARY(setp_s32, uint32_t, int32_t, int32_t, holds(modifiers, a < b, a == b))
EMU_BINARY(setp_u32, uint32_t, uint32_t, uint32_t, holds(modifiers, a < b, a == b))
EMU_BINARY(setp_s64, uint32_t, int64_t, int64_t, holds(modifiers, a < b, a == b))
EMU_BINARY(setp_u64, uint32_t, uint64_t, uint64_t, holds(modifiers, a < b, a == b))
EMU_BINARY(setp_f32, uint32_t, uint32_t, uint32_t, holds_f32(modifiers, a, b))
EMU_TERNARY(selp_16, uint32_t, uint32_t, uint32_t, (c ? a : b) & 0xFFFF)
EMU_TERNARY(selp_32, uint32_t, uint32_t, uint32_t, c ? a : b)
EMU_TERNARY(selp_64, uint64_t, uint64_t, uint32_t, c ? a : b)
// clang-format on

static unsigned outcome(const emu_modifiers *modifiers, uint64_t a, uint64_t b) {
    if (!ptx_type_is_float(modifiers->source_type))
        return a == b ? EQUAL : emu_less(a, b, ptx_type_is_signed(modifiers->source_type)) ? LESS : GREATER;
    double x = emu_real_source(modifiers, a), y = emu_real_source(modifiers, b);
    return isunordered(x, y) ? UNORDERED : x == y ? EQUAL : x < y ? LESS : GREATER;
}

static bool combine(const emu_modifiers *modifiers, bool truth, bool predicate) {
    if (modifiers->flags & WITH_AND) return truth && predicate;
    return modifiers->flags & WITH_OR ? truth || predicate : truth != predicate;
}

EMU_SCALAR(test) {
    bool truth = modifiers->mode & outcome(modifiers, in->a, in->b);
    in->second = combine(modifiers, !truth, in->c);
    return combine(modifiers, truth, in->c);
}

EMU_SCALAR(test_halves) {
    in->second = combine(modifiers, modifiers->mode & outcome(modifiers, in->a >> 16, in->b >> 16), in->c);
    return combine(modifiers, modifiers->mode & outcome(modifiers, in->a & 0xFFFF, in->b & 0xFFFF), in->c);
}

EMU_SCALAR(test_to_value) {
    if (!test_scalar(modifiers, in)) return 0;
    return ptx_type_is_float(modifiers->type) ? emu_real_result(modifiers, 1) : UINT64_MAX;
}

// The outcomes that some choice of the undefined bits would give.
static unsigned possible_outcomes(const emu_scalars *in, const emu_scalars *undefined) {
    uint64_t bias = (uint64_t)in->is_signed << 63, a = in->a ^ bias, b = in->b ^ bias;
    unsigned outcomes = (a ^ b) & ~(undefined->a | undefined->b) ? 0 : EQUAL;
    if ((a & ~undefined->a) < (b | undefined->b)) outcomes |= LESS;
    return (a | undefined->a) > (b & ~undefined->b) ? outcomes | GREATER : outcomes;
}

static bool decided_by_predicate(const emu_modifiers *modifiers, const emu_scalars *in, const emu_scalars *undefined) {
    return !undefined->c && modifiers->flags & (in->c ? WITH_OR : WITH_AND);
}

EMU_SCALAR_FLOW(test_flow) {
    if (decided_by_predicate(modifiers, in, undefined)) return 0;
    bool uncertain = undefined->a || undefined->b;
    if (uncertain && !ptx_type_is_float(modifiers->source_type)) {
        unsigned outcomes = possible_outcomes(in, undefined);
        uncertain = outcomes & modifiers->mode && outcomes & ~modifiers->mode;
    }
    bool truth = modifiers->mode & outcome(modifiers, in->a, in->b);
    undefined->second =
        uncertain || (undefined->c && combine(modifiers, !truth, false) != combine(modifiers, !truth, true));
    return emu_all_if(uncertain ||
                      (undefined->c && combine(modifiers, truth, false) != combine(modifiers, truth, true)));
}

EMU_SCALAR_FLOW(test_halves_flow) {
    if (decided_by_predicate(modifiers, in, undefined)) return 0;
    undefined->second = (undefined->a | undefined->b) >> 16 || undefined->c;
    return (undefined->a | undefined->b) & 0xFFFF || undefined->c;
}

static uint8_t take_comparison(emu_decoder *decoder, ptx_type type) {
    static const uint8_t basic[] = {EQUAL, LESS | GREATER, LESS, LESS | EQUAL, GREATER, GREATER | EQUAL};
    unsigned place;
    if (ptx_type_is_float(type)) {
        if ((place = emu_take_choice(decoder, "equ neu ltu leu gtu geu"))) return basic[place - 1] | UNORDERED;
        if ((place = emu_take_choice(decoder, "num nan"))) return place == 1 ? ORDERED : UNORDERED;
    } else if (!ptx_type_is_signed(type) && (place = emu_take_choice(decoder, "lo ls hi hs"))) {
        return basic[place + 1];
    }
    return basic[emu_require_choice(decoder, "eq ne lt le gt ge")];
}

// Takes what set and setp share, and returns the type of the compared values.
static ptx_type take_test(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_real_type(decoder, modifiers, SCALAR_TYPES | EMU_HALF_TYPES);
    modifiers->mode = take_comparison(decoder, type);
    unsigned combination = emu_take_choice(decoder, "and or xor");
    if (combination) modifiers->flags |= WITH_AND << (combination - 1);
    return type;
}

static const emu_fast *fast_test(ptx_type type) {
    if (ptx_type_is_float(type)) return type == PTX_F32 ? setp_f32 : NULL;
    if (type == PTX_S16) return setp_s16;
    return ptx_type_is_signed(type) ? emu_by_width(type, setp_s32, setp_s64) : emu_by_width(type, setp_u32, setp_u64);
}

static void decode_setp(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = take_test(decoder, modifiers), source = emu_is_packed(type) ? PTX_B32 : type;
    bool paired = emu_result_and_predicate(decoder, PTX_PRED), combines = modifiers->flags & COMBINES;
    emu_source(decoder, source);
    emu_source(decoder, source);
    if (combines) emu_source(decoder, PTX_PRED);
    emu_set_signature(modifiers, (emu_signature){{PTX_PRED, paired ? PTX_PRED : PTX_NO_TYPE},
                                                 {source, source, combines ? PTX_PRED : PTX_NO_TYPE}});
    emu_computes_either(decoder, paired || combines ? NULL : fast_test(type), emu_is_packed(type) ? test_halves : test);
    emu_flows(decoder, emu_is_packed(type) ? test_halves_flow : test_flow);
}

static void decode_set(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type result =
        emu_take_type(decoder, (EMU_INTEGER_TYPES & ~EMU_LONG_TYPES) | EMU_HALF_TYPES | EMU_TYPE(PTX_F32));
    ptx_type source = take_test(decoder, modifiers);
    if (emu_is_packed(source) && EMU_TYPE(result) & EMU_WORD_TYPES) result = PTX_U16X2;
    if (emu_is_packed(source) != emu_is_packed(result)) emu_refuse(decoder, "only one of its types is packed");
    modifiers->type = emu_element_type(result);
    emu_declare(decoder, modifiers,
                (emu_signature){{result}, {source, source, modifiers->flags & COMBINES ? PTX_PRED : PTX_NO_TYPE}});
    emu_computes(decoder, test_to_value);
    emu_flows(decoder, test_flow);
}

static bool picks_a(const emu_modifiers *modifiers, uint64_t c) {
    return modifiers->source_type == PTX_PRED ? c : outcome(modifiers, c, 0) & (EQUAL | GREATER);
}

EMU_SCALAR(choose) { return picks_a(modifiers, in->c) ? in->a : in->b; }

// An undefined condition does not matter between equal values.
EMU_SCALAR_FLOW(choice_flow) {
    if (undefined->c) return in->a == in->b ? undefined->a | undefined->b : UINT64_MAX;
    return picks_a(modifiers, in->c) ? undefined->a : undefined->b;
}

static void decode_selp(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, SCALAR_TYPES);
    modifiers->source_type = PTX_PRED;
    emu_declare(decoder, modifiers, (emu_signature){{type}, {type, type, PTX_PRED}});
    emu_computes_either(decoder, type == PTX_B16 || type == PTX_U16 ? selp_16 : emu_by_width(type, selp_32, selp_64),
                        choose);
    emu_plays(decoder, EMU_SELECTION, type);
    emu_flows(decoder, choice_flow);
}

static void decode_slct(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, SCALAR_TYPES);
    ptx_type condition = emu_take_real_type(decoder, modifiers, EMU_TYPE(PTX_S32) | EMU_TYPE(PTX_F32));
    emu_declare(decoder, modifiers, (emu_signature){{type}, {type, type, condition}});
    emu_computes(decoder, choose);
    emu_flows(decoder, choice_flow);
}

static const emu_opcode rows[] = {
    {"setp", decode_setp, "integers and floats, packed too; every comparison, `.and`, `.or`, `.xor`, two results"},
    {"set", decode_set, "as `setp`, to an integer or a float"},
    {"selp", decode_selp, "16 to 64 bits"},
    {"slct", decode_slct, "16 to 64 bits, on an s32 or an f32"},
    {0},
};

const emu_opcode_group emu_compare_group = {"Comparison and selection", rows};
