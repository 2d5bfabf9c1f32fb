// The value instructions, which turn registers into registers and do nothing else. operation.h says how to write one.
//
// Most are written once for a single lane, with scalar.h. The common forms also have a vectorised handler, from
// lanewise.h. A flow says which bits of the result are undefined.
//
// Invariants:
// - A handler may be given any bits in any lane, and must not trap on them.
// - Results are exact to the bit, but for the approximations, which stay within the manual's bounds.
// - A vectorised handler agrees with the scalar one at every vector level. instructions_test compares them all.
#pragma once

#include "runtime/emu/operation.h"

extern const emu_opcode_group emu_integer_group, emu_multiply_group, emu_carry_group, emu_float_group,
    emu_approximate_group, emu_compare_group, emu_logic_group, emu_field_group, emu_convert_group, emu_video_group,
    emu_matrix_group;

typedef enum emu_arithmetic {
    EMU_ADD,
    EMU_SUB,
    EMU_MUL,
    EMU_FMA,
    EMU_DIV,
    EMU_MIN,
    EMU_MAX,
    EMU_ABS,
    EMU_NEG,
    EMU_RCP,
    EMU_SQRT
} emu_arithmetic;

// The undefined bits of a + b: those of either, and each that a carry could change.
static inline uint64_t emu_sum_flow(uint64_t a, uint64_t a_undefined, uint64_t b, uint64_t b_undefined) {
    uint64_t least = (a & ~a_undefined) + (b & ~b_undefined), most = (a | a_undefined) + (b | b_undefined);
    return a_undefined | b_undefined | (least ^ most);
}
