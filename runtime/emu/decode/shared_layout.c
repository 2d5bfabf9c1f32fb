// As observed in ptxas 13.0's machine code: the kernel's own variables come first and then the others, each group in
// the order of declaration, and each variable at the next multiple of its alignment. Unused ones take no room.
#include "runtime/emu/decode/shared_layout.h"
#include "runtime/emu/decode/decode.h"

typedef struct reached {
    gh_map seen; // by the address of a function or variable
    GH_VEC(const ptx_function *) functions;
    GH_VEC(const ptx_variable *) variables;
} reached;

static bool is_new(reached *all, const void *item) {
    if (gh_map_get(&all->seen, &item, sizeof item)) return false;
    gh_map_set(&all->seen, &item, sizeof item, all);
    return true;
}

static void reach(reached *all, const ptx_operand *operand) {
    if (operand->kind == PTX_OPERAND_FUNCTION && !operand->function->is_kernel && is_new(all, operand->function)) {
        GH_PUSH(&all->functions, operand->function);
    } else if (operand->kind == PTX_OPERAND_VARIABLE) {
        const ptx_variable *variable = operand->variable;
        bool is_static = variable->space == PTX_SHARED && variable->linkage != PTX_EXTERN;
        if (is_static && is_new(all, variable)) GH_PUSH(&all->variables, variable);
    }
    for (uint32_t i = 0; operand->kind >= PTX_OPERAND_ADDRESS && i < operand->count; i++)
        reach(all, &operand->items[i]);
}

static int by_place(const void *left, const void *right) {
    const ptx_variable *a = *(const ptx_variable *const *)left, *b = *(const ptx_variable *const *)right;
    bool a_is_own = a->owner && a->owner->is_kernel, b_is_own = b->owner && b->owner->is_kernel;
    if (a_is_own != b_is_own) return a_is_own ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

void emu_lay_out_shared(const ptx_function *kernel, gh_map *out) {
    reached all = {0};
    GH_PUSH(&all.functions, kernel);
    for (size_t i = 0; i < all.functions.count; i++) {
        const ptx_function *function = all.functions.items[i];
        for (size_t k = 0; k < function->instruction_count; k++) {
            const ptx_instruction *text = &function->instructions[k];
            for (uint32_t n = 0; n < text->operand_count; n++) reach(&all, &text->operands[n]);
        }
    }
    if (all.variables.count) qsort(all.variables.items, all.variables.count, sizeof(ptx_variable *), by_place);
    uint64_t end = 0;
    GH_EACH (variable, &all.variables) {
        uint64_t offset = gh_round_up(end, GH_MAX((*variable)->align, 1));
        gh_map_set(out, &(*variable)->index, sizeof(uint32_t), gh_copy_bytes(&offset, sizeof offset));
        end = offset + (*variable)->size;
    }
    gh_map_clear(&all.seen, NULL);
    GH_VEC_FREE(&all.functions);
    GH_VEC_FREE(&all.variables);
}

uint64_t emu_shared_offset(const gh_map *layout, const ptx_variable *variable) {
    const uint64_t *offset = gh_map_get(layout, &variable->index, sizeof variable->index);
    return offset ? *offset : 0;
}
