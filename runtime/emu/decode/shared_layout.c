// As observed in ptxas 13.0's machine code: the kernel's own variables come first and then the others, each group in
// the order of declaration, and each variable at the next multiple of its alignment. Unused ones take no room.
#include "runtime/emu/decode/shared_layout.h"
#include "runtime/emu/decode/decode.h"

enum {
    SWIZZLE_PERIOD = 1024, // also what the driver reserves, before the kernel's own memory
    DESCRIPTOR_REACH = 1 << 18,
    LARGEST_SHARED_MEMORY = 228 << 10,
    DYNAMIC_ALIGN = 16,
};

typedef struct reached {
    bool is_compact, has_descriptors;
    uint32_t dynamic_align;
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
        if (variable->space == PTX_SHARED && !is_static)
            all->dynamic_align = GH_MAX(all->dynamic_align, variable->align);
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

static void note_needs(reached *all, const ptx_spelling *spelling) {
    static const char *const users[] = {"mapa",     "getctarank", "cp.async.bulk", "cp.reduce",
                                        "st.async", "red.async",  "tensormap",     "clusterlaunchcontrol"};
    if (!is_new(all, spelling)) return;
    all->has_descriptors |= !strcmp(spelling->opcode, "wgmma") || !strcmp(spelling->opcode, "tcgen05");
    all->is_compact |= all->has_descriptors || ptx_has_modifier(spelling, "shared::cluster");
    for (size_t i = 0; i < GH_COUNT(users); i++)
        all->is_compact |= !strncmp(spelling->text, users[i], strlen(users[i]));
}

// The addresses that no GPU has memory for are shared out as gaps, which keep the low bits of what follows.
static void place_variables(const reached *all, emu_shared_layout *out) {
    uint64_t unit = GH_MAX(SWIZZLE_PERIOD, all->dynamic_align), end = 0;
    GH_EACH (variable, &all->variables) unit = GH_MAX(unit, (*variable)->align);
    uint64_t spare = (all->has_descriptors ? DESCRIPTOR_REACH : 1 << EMU_RANK_SHIFT) - LARGEST_SHARED_MEMORY;
    uint64_t gap = spare / (all->variables.count + 2) / unit * unit, shift = unit + gap;
    GH_EACH (variable, &all->variables) {
        uint64_t offset = gh_round_up(end, GH_MAX((*variable)->align, 1));
        emu_shared_place place = {offset, offset + shift};
        gh_map_set(&out->places, &(*variable)->index, sizeof(uint32_t), gh_copy_bytes(&place, sizeof place));
        end = offset + (*variable)->size;
        shift += gap;
    }
    out->is_compact = all->is_compact;
    out->dynamic_address = gh_round_up(end, all->dynamic_align) + shift;
}

void emu_lay_out_shared(const ptx_function *kernel, emu_shared_layout *out) {
    reached all = {.dynamic_align = DYNAMIC_ALIGN};
    GH_PUSH(&all.functions, kernel);
    for (size_t i = 0; i < all.functions.count; i++) {
        const ptx_function *function = all.functions.items[i];
        for (size_t k = 0; k < function->instruction_count; k++) {
            const ptx_instruction *text = &function->instructions[k];
            note_needs(&all, text->spelling);
            for (uint32_t n = 0; n < text->operand_count; n++) reach(&all, &text->operands[n]);
        }
    }
    if (all.variables.count) qsort(all.variables.items, all.variables.count, sizeof(ptx_variable *), by_place);
    place_variables(&all, out);
    gh_map_clear(&all.seen, NULL);
    GH_VEC_FREE(&all.functions);
    GH_VEC_FREE(&all.variables);
}

const emu_shared_place *emu_shared_place_of(const emu_shared_layout *layout, const ptx_variable *variable) {
    return gh_map_get(&layout->places, &variable->index, sizeof variable->index);
}
