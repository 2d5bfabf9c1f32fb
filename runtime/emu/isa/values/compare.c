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

// A plain setp has a handler for its type and its comparison, or for the opposite comparison.
#define SETP(name, type, expression, opposite) \
    EMU_BINARY(name, uint32_t, type, type, (uint32_t)(expression) ^ ((modifiers->mode & (opposite)) != 0))

#define INTEGER_SETPS(name, type) \
    EMU_BINARY(name##_lt, uint32_t, type, type, a < b) \
    EMU_BINARY(name##_le, uint32_t, type, type, a <= b) \
    EMU_BINARY(name##_gt, uint32_t, type, type, a > b) \
    EMU_BINARY(name##_ge, uint32_t, type, type, a >= b)

#define FLOAT_SETPS(name, type, x, y) \
    SETP(name##_lt, type, (x) < (y), UNORDERED) \
    SETP(name##_eq, type, (x) == (y), UNORDERED) \
    SETP(name##_ne, type, ((x) < (y)) | ((x) > (y)), UNORDERED) \
    SETP(name##_num, type, !isunordered(x, y), UNORDERED) \
    SETP(name##_le, type, (x) <= (y), UNORDERED) \
    SETP(name##_gt, type, (x) > (y), UNORDERED) \
    SETP(name##_ge, type, (x) >= (y), UNORDERED)

// clang-format off
EMU_BINARY(eq_32, uint32_t, uint32_t, uint32_t, a == b)
EMU_BINARY(ne_32, uint32_t, uint32_t, uint32_t, a != b)
SETP(eq_64, uint64_t, a == b, LESS)
INTEGER_SETPS(s32, int32_t)
INTEGER_SETPS(u32, uint32_t)
INTEGER_SETPS(s64, int64_t)
INTEGER_SETPS(u64, uint64_t)
FLOAT_SETPS(f32, uint32_t, gh_float_from_bits(a), gh_float_from_bits(b))
FLOAT_SETPS(ftz, uint32_t, emu_f32_source(a, true), emu_f32_source(b, true))
FLOAT_SETPS(f64, double, a, b)
EMU_TERNARY(selp_16, int32_t, uint32_t, uint32_t, emu_short(modifiers, c ? a : b))
EMU_TERNARY(selp_32, uint32_t, uint32_t, uint32_t, c ? a : b)
EMU_TERNARY(selp_64, uint64_t, uint64_t, uint32_t, c ? a : b)
// clang-format on

GH_INLINE uint32_t outcome_of(bool is_less, bool is_equal, bool is_unordered) {
    return gh_select_bits(is_unordered, UNORDERED,
                          gh_select_bits(is_less, LESS, gh_select_bits(is_equal, EQUAL, GREATER)));
}

GH_INLINE uint32_t test_shorts(const emu_modifiers *modifiers, uint32_t a, uint32_t b) {
    int32_t x = emu_short(modifiers, a), y = emu_short(modifiers, b);
    return (outcome_of(x < y, x == y, false) & modifiers->mode) != 0;
}

EMU_BINARY(setp_16, uint32_t, uint32_t, uint32_t, test_shorts(modifiers, a, b))

#define OUTCOMES_OF_INTEGERS(type) \
    EMU_EACH_LANE (i) { \
        type x = ((const type *)a)[i], y = ((const type *)b)[i]; \
        out[i] = outcome_of(x < y, x == y, false); \
    }

GH_INLINE int32_t signed_magnitude(uint32_t bits) {
    return ((int32_t)(bits & INT32_MAX) ^ (int32_t)bits >> 31) - ((int32_t)bits >> 31);
}

// For one part of the lanes, if their type is packed.
GH_VECTORISED(find_outcomes,
              (const emu_modifiers *modifiers, const uint32_t *a, const uint32_t *b, unsigned part, uint32_t *out),
              (modifiers, a, b, part, out)) {
    const emu_float_bits format = emu_float_bits_of(modifiers);
    uint32_t sign = modifiers->source_type == PTX_S16 ? 0x8000 : 0;
    switch (modifiers->source_type) {
    case PTX_S32: OUTCOMES_OF_INTEGERS(int32_t) break;
    case PTX_S64: OUTCOMES_OF_INTEGERS(int64_t) break;
    case PTX_B32:
    case PTX_U32: OUTCOMES_OF_INTEGERS(uint32_t) break;
    case PTX_B64:
    case PTX_U64: OUTCOMES_OF_INTEGERS(uint64_t) break;
    case PTX_B16:
    case PTX_U16:
    case PTX_S16:
        EMU_EACH_LANE (i) {
            int32_t x = (int32_t)((a[i] ^ sign) & 0xFFFF), y = (int32_t)((b[i] ^ sign) & 0xFFFF);
            out[i] = outcome_of(x < y, x == y, false);
        }
        break;
    case PTX_F64:
        EMU_EACH_LANE (i) {
            double x = ((const double *)a)[i], y = ((const double *)b)[i];
            out[i] = outcome_of(x < y, x == y, isunordered(x, y));
        }
        break;
    default:
        EMU_EACH_LANE (i) {
            uint32_t x = emu_top_aligned(format, a[i], part), y = emu_top_aligned(format, b[i], part);
            int32_t larger = GH_MAX((int32_t)(x & INT32_MAX), (int32_t)(y & INT32_MAX));
            out[i] = outcome_of(signed_magnitude(x) < signed_magnitude(y), signed_magnitude(x) == signed_magnitude(y),
                                larger > (int32_t)format.infinity);
        }
    }
}

// 1 where the outcome is among `wanted`, combined with any predicate: a sum of two bits has their `and` and their
// `xor`.
GH_INLINE void judge(const emu_modifiers *modifiers, const uint32_t *outcomes, uint32_t wanted, void *const *sources,
                     uint32_t *out) {
    uint32_t flags = modifiers->flags, carried = flags & WITH_OR ? 1 : 0, shift = flags & WITH_XOR ? 0 : 1;
    if (!(flags & COMBINES)) {
        EMU_EACH_LANE (i) out[i] = (outcomes[i] & wanted) != 0;
        return;
    }
    const uint32_t *predicate = sources[2];
    EMU_EACH_LANE (i) out[i] = (((outcomes[i] & wanted) != 0) + (predicate[i] & 1) + carried) >> shift & 1;
}

EMU_FAST(any_setp) {
    _Alignas(64) uint32_t outcomes[EMU_LANES];
    emu_signature types = emu_signature_of(modifiers);
    void *const *sources = operand + (types.results[1] ? 2 : 1);
    bool is_packed = types.sources[0] != modifiers->source_type;
    for (unsigned part = 0; part < (types.results[1] ? 2 : 1); part++) {
        if (!part || is_packed) find_outcomes[level](modifiers, sources[0], sources[1], part, outcomes);
        judge(modifiers, outcomes, part && !is_packed ? ~modifiers->mode : modifiers->mode, sources, operand[part]);
    }
}

EMU_FAST(any_set) {
    static const uint32_t ones[PTX_TYPE_COUNT] = {
        [PTX_F16] = 0x3C00, [PTX_BF16] = 0x3F80, [PTX_F32] = 0x3F800000, [PTX_U16] = 0xFFFF};
    _Alignas(64) uint32_t truths[EMU_LANES], d[EMU_LANES] = {0};
    uint32_t one = ones[modifiers->type] ? ones[modifiers->type] : UINT32_MAX;
    for (unsigned part = 0; part < emu_float_bits_of(modifiers).parts; part++) {
        find_outcomes[level](modifiers, operand[1], operand[2], part, truths);
        judge(modifiers, truths, modifiers->mode, operand + 1, truths);
        EMU_EACH_LANE (i) d[i] |= -truths[i] & one << 16 * part;
    }
    memcpy(operand[0], d, sizeof d);
}

EMU_FAST(any_slct) {
    _Alignas(64) uint32_t picks[EMU_LANES];
    const uint32_t *c = operand[3];
    bool is_float = modifiers->source_type == PTX_F32, flush = modifiers->flags & EMU_FTZ;
    EMU_EACH_LANE (i) picks[i] = gh_select_bits(is_float, emu_f32_source(c[i], flush) >= 0, (int32_t)c[i] >= 0);
    const emu_fast *select = emu_by_width(emu_signature_of(modifiers).results[0], selp_16, selp_32, selp_64);
    select[level].handler(modifiers, (void *[]){operand[0], operand[1], operand[2], picks}, active);
}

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

// NULL if there is none.
static const emu_fast *plain_setp(const emu_modifiers *modifiers, ptx_type type) {
    // By the outcomes for which they hold.
    static const emu_fast *const handlers[][ORDERED + 1] = {
        {NULL, s32_lt, eq_32, s32_le, s32_gt, ne_32, s32_ge},
        {NULL, u32_lt, eq_32, u32_le, u32_gt, ne_32, u32_ge},
        {NULL, s64_lt, eq_64, s64_le, s64_gt, eq_64, s64_ge},
        {NULL, u64_lt, eq_64, u64_le, u64_gt, eq_64, u64_ge},
        {NULL, f32_lt, f32_eq, f32_le, f32_gt, f32_ne, f32_ge, f32_num},
        {NULL, ftz_lt, ftz_eq, ftz_le, ftz_gt, ftz_ne, ftz_ge, ftz_num},
        {NULL, f64_lt, f64_eq, f64_le, f64_gt, f64_ne, f64_ge, f64_num}};
    unsigned mode = (modifiers->mode & UNORDERED ? ~modifiers->mode : modifiers->mode) & ORDERED;
    if (type == PTX_F32) return handlers[modifiers->flags ? 5 : 4][mode];
    if (type == PTX_F64) return handlers[6][mode];
    if (ptx_type_is_float(type)) return NULL;
    if (ptx_type_bits(type) == 16) return setp_16;
    return handlers[(ptx_type_bits(type) == 64 ? 2 : 0) + !ptx_type_is_signed(type)][mode];
}

static void decode_setp(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = take_test(decoder, modifiers), source = emu_is_packed(type) ? PTX_B32 : type;
    bool paired = emu_result_and_predicate(decoder, PTX_PRED), combines = modifiers->flags & COMBINES;
    emu_source(decoder, source);
    emu_source(decoder, source);
    if (combines) emu_source(decoder, PTX_PRED);
    emu_set_signature(modifiers, (emu_signature){{PTX_PRED, paired ? PTX_PRED : PTX_NO_TYPE},
                                                 {source, source, combines ? PTX_PRED : PTX_NO_TYPE}});
    const emu_fast *plain = paired || combines ? NULL : plain_setp(modifiers, type);
    emu_computes_either(decoder, plain ? plain : any_setp, emu_is_packed(type) ? test_halves : test);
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
    emu_computes_either(decoder, any_set, test_to_value);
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
    emu_computes_either(decoder, emu_by_width(type, selp_16, selp_32, selp_64), choose);
    emu_plays(decoder, EMU_SELECTION, type);
    emu_flows(decoder, choice_flow);
}

static void decode_slct(emu_decoder *decoder, emu_modifiers *modifiers) {
    ptx_type type = emu_take_type(decoder, SCALAR_TYPES);
    ptx_type condition = emu_take_real_type(decoder, modifiers, EMU_TYPE(PTX_S32) | EMU_TYPE(PTX_F32));
    emu_declare(decoder, modifiers, (emu_signature){{type}, {type, type, condition}});
    emu_computes_either(decoder, any_slct, choose);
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
