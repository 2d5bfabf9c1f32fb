#include "runtime/emu/translate/table.h"
#include "runtime/emu/isa/effects/effects.h"
#include "runtime/emu/isa/values/values.h"

static const emu_opcode_group *const value_groups[] = {
    &emu_integer_group,     &emu_multiply_group, &emu_carry_group,  &emu_float_group,
    &emu_approximate_group, &emu_compare_group,  &emu_logic_group,  &emu_field_group,
    &emu_convert_group,     &emu_video_group,    &emu_matrix_group, NULL,
};

static const emu_opcode_group *const action_groups[] = {
    &emu_move_opcodes,           &emu_stack_opcodes,
    &emu_register_pool_opcodes,  &emu_cluster_opcodes,
    &emu_launch_control_opcodes, &emu_memory_opcodes,
    &emu_atomic_opcodes,         &emu_texture_opcodes,
    &emu_async_opcodes,          &emu_bulk_opcodes,
    &emu_tensor_copy_opcodes,    &emu_tensor_map_opcodes,
    &emu_matrix_memory_opcodes,  &emu_mma_opcodes,
    &emu_wgmma_opcodes,          &emu_tensor_memory_opcodes,
    &emu_tensor_product_opcodes, &emu_control_opcodes,
    &emu_barrier_opcodes,        &emu_mbarrier_opcodes,
    &emu_collective_opcodes,     NULL,
};

static const emu_opcode_group *const *const group_lists[] = {value_groups, action_groups};

// How many modifiers the row's name includes; -1 if the spelling does not start with it.
static int match(const emu_opcode *row, const char *spelling) {
    if (row->name[0] != spelling[0]) return -1;
    size_t length = strlen(row->name);
    if (strncmp(row->name, spelling, length) || (spelling[length] && spelling[length] != '.')) return -1;
    int dots = 0;
    for (size_t i = 0; i < length; i++) dots += row->name[i] == '.';
    return dots;
}

const emu_opcode *emu_find_opcode(const ptx_spelling *spelling, unsigned *out_modifiers) {
    const emu_opcode *best = NULL;
    for (size_t list = 0; list < GH_COUNT(group_lists); list++) {
        for (const emu_opcode_group *const *group = group_lists[list]; *group; group++) {
            for (const emu_opcode *row = (*group)->rows; row->name; row++) {
                int modifiers = match(row, spelling->text);
                if (modifiers < 0 || (best && (unsigned)modifiers <= *out_modifiers)) continue;
                best = row;
                *out_modifiers = (unsigned)modifiers;
            }
        }
    }
    return best;
}

void emu_describe_opcodes(gh_text *out) {
    for (size_t list = 0; list < GH_COUNT(group_lists); list++) {
        for (const emu_opcode_group *const *group = group_lists[list]; *group; group++) {
            gh_text_printf(out, "\n## %s\n\n| Instruction | Forms |\n|---|---|\n", (*group)->title);
            for (const emu_opcode *row = (*group)->rows; row->name; row++) {
                gh_text_printf(out, "| `%s` | %s |\n", row->name, row->forms);
            }
        }
    }
}
