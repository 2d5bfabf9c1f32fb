// Sums that take or leave a carry.
//
// The flag is kept as an adder leaves it: after a subtraction it is set if there was no borrow. Chains of one kind
// behave as the manual says, and mixed ones as the assembler builds them.
#include "runtime/emu/isa/values/carry.h"
#include "runtime/emu/isa/values/lanewise.h"

enum { TAKES_CARRY = 1, HIGH_PART = 2 };

EMU_SCALAR(chained_sum) {
    uint64_t left = in->a, right = modifiers->mode == EMU_SUB ? ~in->b : in->b, carry = in->c;
    if (modifiers->mode == EMU_FMA) {
        left = modifiers->flags & HIGH_PART ? emu_high_product(in) : in->a * in->b;
        right = in->c;
        carry = in->d;
    }
    if (!(modifiers->flags & TAKES_CARRY)) carry = modifiers->mode == EMU_SUB;
    emu_u128 sum = (emu_u128)(left & emu_low_bits(in->bits)) + (right & emu_low_bits(in->bits)) + carry;
    in->second = (uint64_t)(sum >> in->bits);
    return (uint64_t)sum;
}

#define CHAINED_SUM(name, type, high_halves) \
    EMU_FAST(name) { \
        static const uint32_t no_carry[EMU_LANES]; \
        _Alignas(64) type products[EMU_LANES]; \
        _Alignas(64) uint32_t unwanted[EMU_LANES]; \
        emu_signature types = emu_signature_of(modifiers); \
        void *const *sources = operand + (types.results[1] ? 2 : 1); \
        const type *left = sources[0], *right = sources[1]; \
        if (modifiers->mode == EMU_FMA) { \
            if (modifiers->flags & HIGH_PART) \
                high_halves(left, right, ptx_type_is_signed(types.results[0]), products); \
            if (!(modifiers->flags & HIGH_PART)) \
                EMU_EACH_LANE (i) products[i] = left[i] * right[i]; \
            left = products; \
            right = (++sources)[1]; \
        } \
        type *d = operand[0], flip = modifiers->mode == EMU_SUB ? (type)-1 : 0; \
        const uint32_t *carry = modifiers->flags & TAKES_CARRY ? sources[2] : no_carry; \
        uint32_t *carry_out = types.results[1] ? operand[1] : unwanted, first = carry == no_carry && flip; \
        EMU_EACH_LANE (i) { \
            type x = left[i], y = right[i] ^ flip, sum = x + y + ((carry[i] & 1) | first); \
            d[i] = sum; \
            carry_out[i] = (uint32_t)(((x & y) | ((x | y) & ~sum)) >> (8 * sizeof(type) - 1)); \
        } \
    }

CHAINED_SUM(chain_32, uint32_t, emu_high_words)
CHAINED_SUM(chain_64, uint64_t, emu_high_longs)

static void decode_link(emu_decoder *decoder, emu_modifiers *modifiers, emu_arithmetic operation, bool takes,
                        bool leaves) {
    ptx_type type = emu_take_type(decoder, EMU_WORD_TYPES | EMU_LONG_TYPES);
    unsigned source_count = operation == EMU_FMA ? 3 : 2;
    modifiers->mode = operation;
    modifiers->flags = takes ? TAKES_CARRY : 0;
    if (operation == EMU_FMA && emu_require_choice(decoder, "lo hi")) modifiers->flags |= HIGH_PART;

    emu_signature signature = {.results = {type, leaves ? PTX_PRED : PTX_NO_TYPE}};
    emu_result(decoder, type);
    if (leaves) emu_carry_result(decoder);
    for (unsigned i = 0; i < source_count; i++) emu_source(decoder, signature.sources[i] = type);
    if (takes) {
        emu_carry_source(decoder);
        signature.sources[source_count] = PTX_PRED;
    }
    emu_set_signature(modifiers, signature);
    emu_computes_either(decoder, emu_by_width(type, NULL, chain_32, chain_64), chained_sum);
}

void emu_decode_carry_out(emu_decoder *decoder, emu_modifiers *modifiers, emu_arithmetic operation) {
    decode_link(decoder, modifiers, operation, false, true);
}

static void decode_addc(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_link(decoder, modifiers, EMU_ADD, true, emu_take(decoder, "cc"));
}

static void decode_subc(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_link(decoder, modifiers, EMU_SUB, true, emu_take(decoder, "cc"));
}

static void decode_madc(emu_decoder *decoder, emu_modifiers *modifiers) {
    decode_link(decoder, modifiers, EMU_FMA, true, emu_take(decoder, "cc"));
}

static const emu_opcode rows[] = {
    {"addc", decode_addc, "32 and 64 bits, `.cc`"},
    {"subc", decode_subc, "32 and 64 bits, `.cc`"},
    {"madc", decode_madc, "32 and 64 bits, `.lo`, `.hi`, `.cc`"},
    {0},
};

const emu_opcode_group emu_carry_group = {"Carry chains", rows};
