// The parts of the instruction table, and the decoders that one part lends another.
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

// The float forms of an opcode that also has integer ones.
void emu_decode_float(emu_decoder *decoder, emu_form *form, emu_arithmetic operation);
// rcp.approx.ftz.f64, or with `root` rsqrt.approx.ftz.f64, after their modifiers have been taken.
void emu_decode_coarse_f64(emu_decoder *decoder, emu_form *form, bool root);
// The .cc forms of add, sub and mad, after that modifier has been taken.
void emu_decode_carry_out(emu_decoder *decoder, emu_form *form, emu_arithmetic operation);

// The undefined bits of a + b: those of either, and each that a carry could change.
static inline uint64_t emu_sum_flow(uint64_t a, uint64_t a_undefined, uint64_t b, uint64_t b_undefined) {
    uint64_t least = (a & ~a_undefined) + (b & ~b_undefined), most = (a | a_undefined) + (b | b_undefined);
    return a_undefined | b_undefined | (least ^ most);
}
