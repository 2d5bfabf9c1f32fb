#include "runtime/emu/isa/values/values.h"

const emu_opcode_group *const emu_value_groups[] = {
    &emu_integer_group,     &emu_multiply_group, &emu_carry_group,  &emu_float_group,
    &emu_approximate_group, &emu_compare_group,  &emu_logic_group,  &emu_field_group,
    &emu_convert_group,     &emu_video_group,    &emu_matrix_group, NULL,
};
