// The general way to write a value instruction: as a function of one lane's operands, whatever their types.
//
// Every form of an instruction can go this way. Most also have a fast handler; see fast.h.
#pragma once

#include "runtime/emu/operation.h"

#define EMU_SIGNED_TYPES (EMU_TYPE(PTX_S16) | EMU_TYPE(PTX_S32) | EMU_TYPE(PTX_S64))
#define EMU_INTEGER_TYPES (EMU_SIGNED_TYPES | EMU_TYPE(PTX_U16) | EMU_TYPE(PTX_U32) | EMU_TYPE(PTX_U64))
#define EMU_WORD_TYPES (EMU_TYPE(PTX_U32) | EMU_TYPE(PTX_S32))
#define EMU_LONG_TYPES (EMU_TYPE(PTX_U64) | EMU_TYPE(PTX_S64))
#define EMU_BIT_TYPES (EMU_TYPE(PTX_B16) | EMU_TYPE(PTX_B32) | EMU_TYPE(PTX_B64))

// The types of up to two results and four sources; PTX_NO_TYPE where there are fewer.
typedef struct emu_signature {
    uint8_t results[2], sources[4];
} emu_signature;

// One lane's sources, extended to 64 bits as their types say. An instruction whose result is packed runs once for each
// half, on the halves of its packed sources.
typedef struct emu_scalars {
    uint64_t a, b, c, d;
    unsigned bits; // these two describe a
    bool is_signed;
    uint64_t second; // where the second result goes
} emu_scalars;

// Returns the first result, of which the bits that fit are kept. The host rounds as `modifiers->rounding` says.
typedef uint64_t emu_scalar(const emu_modifiers *modifiers, emu_scalars *in);
// The same for undefined bits: `in` holds the values and `undefined` their masks.
typedef uint64_t emu_scalar_flow(const emu_modifiers *modifiers, const emu_scalars *in, emu_scalars *undefined);

void emu_run_scalar(const emu_modifiers *modifiers, void *const *operand, emu_lanes active, emu_scalar *scalar);
void emu_run_scalar_flow(const emu_modifiers *modifiers, void *const *operand, void *const *undefined, emu_lanes active,
                         emu_scalar_flow *flow);

// Defines the handler `name`, and the emu_scalar `name_scalar` with the body that follows.
#define EMU_SCALAR(name) \
    static emu_scalar name##_scalar; \
    static void name(const emu_modifiers *f, void *const *o, emu_lanes a) { emu_run_scalar(f, o, a, name##_scalar); } \
    static uint64_t name##_scalar(GH_UNUSED const emu_modifiers *modifiers, emu_scalars *in)

// Defines the emu_flow `name` from the body of an emu_scalar_flow.
#define EMU_SCALAR_FLOW(name) \
    static emu_scalar_flow name##_scalar; \
    static void name(const emu_modifiers *f, void *const *o, void *const *u, emu_lanes a) { \
        emu_run_scalar_flow(f, o, u, a, name##_scalar); \
    } \
    static uint64_t name##_scalar(GH_UNUSED const emu_modifiers *modifiers, GH_UNUSED const emu_scalars *in, \
                                  emu_scalars *undefined)

// The flow of an instruction that only moves the bits of its first `data_count` sources, as the others direct: the
// masks are moved in the same way.
uint64_t emu_flow_with_bits(const emu_modifiers *modifiers, const emu_scalars *in, const emu_scalars *undefined,
                            emu_scalar *scalar, unsigned data_count);

// The flow of an instruction whose result does not depend on its sources, such as x - x.
emu_flow emu_constant_flow;

// Records the signature in `modifiers->detail`, for a row that has declared its operands itself.
void emu_set_signature(emu_modifiers *modifiers, emu_signature signature);

static inline emu_signature emu_signature_of(const emu_modifiers *modifiers) {
    emu_signature signature;
    memcpy(&signature, modifiers->detail, sizeof signature);
    return signature;
}

// Declares the operands and records them. The halves of a packed result get their definedness separately.
void emu_declare(emu_decoder *decoder, emu_modifiers *modifiers, emu_signature signature);
// The same for a result and `source_count` sources, all of one type.
void emu_declare_uniform(emu_decoder *decoder, emu_modifiers *modifiers, ptx_type type, unsigned source_count);

// The one for a type of that many bits; NULL if it is packed.
const emu_fast *emu_by_width(ptx_type type, const emu_fast *for_16, const emu_fast *for_32, const emu_fast *for_64);

// `flag` if the modifier was there to take, else 0.
static inline uint32_t emu_take_flag(emu_decoder *decoder, const char *modifier, uint32_t flag) {
    return emu_take(decoder, modifier) ? flag : 0;
}

// Takes one of `choices` and returns its place from 0; refuses if there is none.
unsigned emu_require_choice(emu_decoder *decoder, const char *choices);
// The type of one half of a packed type; any other is its own.
ptx_type emu_element_type(ptx_type type);

static inline bool emu_is_packed(ptx_type type) { return emu_element_type(type) != type; }

static inline uint64_t emu_all_if(bool condition) { return condition ? UINT64_MAX : 0; }

static inline bool emu_less(uint64_t a, uint64_t b, bool is_signed) {
    return is_signed ? (int64_t)a < (int64_t)b : a < b;
}

// The upper half of a * b.
static inline uint64_t emu_high_product(const emu_scalars *in) {
    if (in->is_signed) return (uint64_t)((emu_s128)(int64_t)in->a * (int64_t)in->b >> in->bits);
    return (uint64_t)((emu_u128)in->a * in->b >> in->bits);
}
