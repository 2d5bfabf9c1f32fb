// How a value instruction is written: one that turns registers into registers and does nothing else.
//
// A row of the instruction table has a decoder, which runs once for each instruction. It takes the modifiers that it
// understands, declares the operands and picks a handler. Guards, divergence, immediates, special registers, negated
// predicates, sinks and registers wider than the instruction's type are the engine's business.
//
//     EMU_THREADED(add_32) {
//         uint32_t *d = operand[0];
//         const uint32_t *a = operand[1], *b = operand[2];
//         EMU_EACH_LANE(i) d[i] = a[i] + b[i];
//     }
//
//     static void decode_add(emu_decoder *decoder, emu_modifiers *modifiers) {
//         modifiers->type = emu_take_type(decoder, EMU_TYPE(PTX_U32) | EMU_TYPE(PTX_S32));
//         emu_result(decoder, modifiers->type);
//         emu_source(decoder, modifiers->type);
//         emu_source(decoder, modifiers->type);
//         emu_computes_either(decoder, add_32, sum);
//     }
#pragma once

#include "runtime/base/assert.h"
#include "runtime/base/memory.h"
#include "runtime/emu/step.h"
#include "runtime/ptx/ptx.h"

// An instruction's modifiers. It starts as zeros, and every field is the row's to use as it likes.
typedef struct emu_modifiers {
    uint8_t type, source_type; // each a ptx_type
    uint8_t rounding, mode;
    uint32_t flags;
    uint32_t detail[2];
} emu_modifiers;

// A handler. `operand` has one array of 32 lanes for each declared operand, in order, aligned to 64 bytes.
//
// - A lane is a uint64_t if the operand's type has 64 bits, else a uint32_t. A predicate is 0 or 1.
// - Of a type under 32 bits, read only the low bits; write it extended to 32 bits as its signedness says.
// - Only the `active` lanes of a result are kept, so a cheap handler computes all 32 and a costly one may skip the
//   others. Idle lanes hold anything, predicates too: no input may trap or be undefined behaviour.
// - A single result may be the very array of a source. With more than one, or across the warp, none is.
// - The floating-point environment is the default one, and must be left so.
typedef void emu_handler(const emu_modifiers *modifiers, void *const *operand, emu_lanes active);

// A handler in vector code, for one gh_vector_level. fast.h makes tables of them.
typedef struct emu_fast {
    emu_handler *handler; // NULL if that level has none
    emu_stepper *stepper;
} emu_fast;

// Defines `name`, a table of plain handlers by gh_vector_level, from the body that follows.
#define EMU_VECTORISED(name) \
    GH_VECTORISED(name, (GH_UNUSED const emu_modifiers *modifiers, void *const *operand, GH_UNUSED emu_lanes active), \
                  (modifiers, operand, active))

// Says which bits of the results are undefined. It runs before the handler, and only if a source has undefined bits in
// an active lane, so it need not be fast. `undefined` has the layout of `operand`, with a bit set for each undefined
// bit; the results' arrays start as zeros. Of `operand`, only the sources may be read.
//
// Without one, a lane's results are wholly undefined if any bit within the type of one of its sources is.
typedef void emu_flow(const emu_modifiers *modifiers, void *const *operand, void *const *undefined, emu_lanes active);

__extension__ typedef __int128 emu_s128;
__extension__ typedef unsigned __int128 emu_u128;

static inline uint64_t emu_low_bits(uint64_t count) { return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1; }

// A value of `size` bytes, up to 8. The common sizes become single moves, where memcpy would be a call.
static inline uint64_t emu_bits_at(const uint8_t *bytes, size_t size) {
    uint32_t word;
    uint64_t bits = 0;
    if (size == sizeof word) return memcpy(&word, bytes, sizeof word), word;
    if (size == sizeof bits) return memcpy(&bits, bytes, sizeof bits), bits;
    for (size_t i = 0; i < size; i++) bits |= (uint64_t)bytes[i] << 8 * i;
    return bits;
}

static inline void emu_put_bits(uint8_t *bytes, size_t size, uint64_t bits) {
    if (size == sizeof(uint32_t)) {
        memcpy(bytes, &bits, sizeof(uint32_t));
    } else if (size == sizeof bits) {
        memcpy(bytes, &bits, sizeof bits);
    } else {
        for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(bits >> 8 * i);
    }
}

// The low `bits` of `value`, from 1 to 64 of them, extended.
static inline uint64_t emu_extend(uint64_t value, unsigned bits, bool is_signed) {
    uint64_t sign = (uint64_t)is_signed << (bits - 1);
    return ((value & emu_low_bits(bits)) ^ sign) - sign;
}

// The nearest value that an integer of `bits` bits can hold.
static inline int64_t emu_clamp(emu_s128 value, unsigned bits, bool is_signed) {
    emu_s128 highest = emu_low_bits(bits - is_signed), lowest = is_signed ? -highest - 1 : 0;
    return (int64_t)(value < lowest ? lowest : GH_MIN(value, highest));
}

enum { EMU_MAX_OPERANDS = 48 };

// The decoding of one instruction. After a refusal its functions do nothing and return harmless values, so a row need
// not check for one. Modifiers or operands that a row leaves, or a missing handler, are a refusal too.
typedef struct emu_decoder emu_decoder;

// Makes every kernel that holds the instruction `unsupported`. The engine adds its spelling and line.
GH_PRINTF(2, 3) void emu_refuse(emu_decoder *decoder, const char *format, ...);
// The same with `compile_error`, for what no version of PTX allows. A modifier or type that the row does not know may
// belong to a form with other rules, so an instruction that has one is still `unsupported`.
GH_PRINTF(2, 3) void emu_reject(emu_decoder *decoder, const char *format, ...);
const ptx_instruction *emu_instruction_text(const emu_decoder *decoder);
gh_vector_level emu_level(const emu_decoder *decoder);

// Takes one modifier, if it is there.
bool emu_take(emu_decoder *decoder, const char *modifier);
// Takes the first modifier left that is among `choices`, such as "rn rz rm rp", and returns its place there, from 1;
// else 0.
unsigned emu_take_choice(emu_decoder *decoder, const char *choices);

typedef uint64_t emu_types;

#define EMU_TYPE(type) (UINT64_C(1) << (type))
#define EMU_ANY_TYPE UINT64_MAX

// Takes the first type left. If there is none, or it is not allowed, it refuses and returns the lowest allowed.
ptx_type emu_take_type(emu_decoder *decoder, emu_types allowed);

// Each of these declares the instruction's next operand. All results come before all sources.
void emu_result(emu_decoder *decoder, ptx_type type);
void emu_source(emu_decoder *decoder, ptx_type type);
// A vector in braces, which gives the handler `count` operands.
void emu_results(emu_decoder *decoder, ptx_type type, unsigned count);
void emu_sources(emu_decoder *decoder, ptx_type type, unsigned count);
// Either `d` or `d|p`, where p is a predicate. Returns whether p is there, and with it one more operand.
bool emu_result_and_predicate(emu_decoder *decoder, ptx_type type);
// An integer that must be written as a literal. The handler gets no operand for it.
uint64_t emu_literal(emu_decoder *decoder);
// The operand that the next declaration would take; NULL past the last.
const ptx_operand *emu_next_operand(const emu_decoder *decoder);
// The carry flag, as a predicate. These give the handler an operand, and take none from the text.
void emu_carry_result(emu_decoder *decoder);
void emu_carry_source(emu_decoder *decoder);

void emu_computes(emu_decoder *decoder, emu_handler *handler);
// Picks `fast` if that is not NULL and has a handler for this processor, else `general`, which tests compare it with.
// Without a `general`, `fast` is the instruction's definition, and must have every level.
void emu_computes_either(emu_decoder *decoder, const emu_fast *fast, emu_handler *general);
// Replaces that choice by a handler that only some processors have.
void emu_prefers(emu_decoder *decoder, const emu_fast *fast);
// For mma and its like: the engine first brings all 32 lanes to the instruction, and lanes may read each other.
void emu_computes_across_warp(emu_decoder *decoder, emu_handler *handler);
void emu_flows(emu_decoder *decoder, emu_flow *flow);

// What an instruction does with integers, for checks/arithmetic.c. The roles from EMU_SUM to EMU_SHIFT can wrap.
typedef enum emu_role {
    EMU_NO_ROLE,
    EMU_SUM,
    EMU_DIFFERENCE,
    EMU_PRODUCT,   // the low or the whole product of two sources, plus a third if there is one
    EMU_SHIFT,     // to the left
    EMU_UNION,     // `or`, which compilers use for a sum that has no carries
    EMU_NEGATION,  // of a signed integer
    EMU_COPY,      // it moves a value, extends it to 64 bits, or splits or joins its words
    EMU_SELECTION, // of the first source or the second, by a predicate
    EMU_DIVISION,  // a quotient or a remainder
} emu_role;

// `type` is that of the first source. Only a division has a role under 32 bits, and no packed type has one.
void emu_plays(emu_decoder *decoder, emu_role role, ptx_type type);
// Says that it only inverts a predicate, so that a guard can read its source instead.
void emu_negates(emu_decoder *decoder);
// Whether the first two sources, which must have been declared, are one register.
bool emu_has_twin_sources(const emu_decoder *decoder);

// A row of the instruction table. `name` is an opcode, with any modifiers that must directly follow it, as in
// "wmma.mma"; those count as taken, and the longest match wins.
typedef struct emu_opcode {
    const char *name;
    void (*decode)(emu_decoder *decoder, emu_modifiers *modifiers);
    const char *forms; // what is supported, for the manual
} emu_opcode;

// One file's rows, ended by a row of zeros.
typedef struct emu_opcode_group {
    const char *title;
    const emu_opcode *rows;
} emu_opcode_group;
