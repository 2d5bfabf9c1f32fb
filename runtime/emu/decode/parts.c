#include "runtime/emu/decode/parts.h"
#include "runtime/emu/decode/shared_layout.h"
#include "runtime/ptx/identity.h"

enum { RESERVED_SHARED_BYTES = 1024, MAX_SHARED_BYTES = 1 << 20 };

emu_routine *emu_need_routine(emu_builder *builder, const ptx_function *function) {
    emu_program *program = builder->program;
    emu_routine *routine = emu_routine_of(program, function->index);
    if (routine) return routine;
    routine = GH_NEW(emu_routine);
    *routine = (emu_routine){.function = function,
                             .index = (uint32_t)program->routines.count,
                             .image = program->image,
                             .level = program->image->level};
    GH_PUSH(&program->routines, routine);
    gh_map_set(&program->routine_of, &function->index, sizeof function->index, routine);
    return routine;
}

static void need_target(emu_builder *builder, const ptx_function *function) {
    if (function && function->is_defined && !function->is_kernel) emu_need_routine(builder, function);
}

static void need_targets_in(emu_builder *builder, const ptx_instruction *text) {
    if (!strcmp(text->spelling->opcode, "call")) return;
    for (uint32_t i = 0; i < text->operand_count; i++) {
        if (text->operands[i].kind == PTX_OPERAND_FUNCTION) need_target(builder, text->operands[i].function);
    }
}

void emu_need_indirect_targets(emu_builder *builder) {
    const ptx_module *module = builder->program->image->module;
    if (builder->has_indirect_calls) return;
    builder->has_indirect_calls = true;
    for (size_t i = 0; i < module->variable_count; i++) {
        const ptx_variable *variable = module->variables[i];
        for (size_t k = 0; k < variable->relocation_count; k++) need_target(builder, variable->relocations[k].function);
    }
    for (size_t i = 0; i < module->function_count; i++) {
        const ptx_function *function = module->functions[i];
        for (size_t k = 0; k < function->instruction_count; k++) need_targets_in(builder, &function->instructions[k]);
    }
}

static uint32_t add_shared(emu_decoder *decoder, const ptx_variable *variable) {
    emu_builder *builder = decoder->builder;
    emu_program *program = builder->program;
    uint64_t size = variable ? variable->size : RESERVED_SHARED_BYTES;
    if (program->shared.count > EMU_MAX_SHARED_VARIABLES || size + program->shared_storage > MAX_SHARED_BYTES) {
        emu_refuse(decoder, "a kernel may have %d shared variables, of %d bytes in all", EMU_MAX_SHARED_VARIABLES,
                   MAX_SHARED_BYTES);
        return EMU_DYNAMIC_SHARED;
    }
    gh_identity *identity =
        variable ? ptx_variable_identity(variable) : gh_identity_create("reserved shared memory", GH_U8, size, NULL);
    if (!variable) program->reserved_shared = (uint32_t)program->shared.count;
    uint32_t align = variable ? GH_MAX(variable->align, 1) : EMU_MAX_ACCESS_BYTES;
    const emu_shared_place *place = variable ? emu_shared_place_of(&builder->shared_layout, variable) : NULL;
    if (variable && !place && program->is_compact) {
        emu_refuse(decoder, "%s is reached only through a function pointer, in a kernel with clusters or bulk copies",
                   variable->name);
    }
    // Its address has the low bits that it has on a GPU.
    uint32_t skew = place ? place->offset % EMU_MAX_ACCESS_BYTES : 0,
             address = place ? (uint32_t)place->compact_address : 0;
    GH_PUSH(&program->shared, (emu_variable){identity, program->shared_storage + skew, (uint32_t)size, align, address});
    program->shared_storage += (uint32_t)gh_round_up(skew + size, EMU_MAX_ACCESS_BYTES);
    if (variable) builder->shared_bytes = gh_round_up(builder->shared_bytes, GH_MAX(variable->align, 1)) + size;
    return (uint32_t)program->shared.count - 1;
}

uint64_t emu_shared_address(emu_decoder *decoder, const ptx_variable *variable) {
    emu_builder *builder = decoder->builder;
    if (variable && (variable->linkage == PTX_EXTERN || !variable->size)) {
        emu_variable *dynamic = &builder->program->shared.items[EMU_DYNAMIC_SHARED];
        if (!dynamic->identity) dynamic->identity = ptx_variable_identity(variable);
        dynamic->align = GH_MAX(dynamic->align, variable->align);
        return builder->program->is_compact ? dynamic->address : emu_variable_address(EMU_DYNAMIC_SHARED);
    }
    const uint32_t *known = gh_map_get(&builder->shared_numbers, &variable, sizeof variable);
    uint32_t number = known ? *known : add_shared(decoder, variable);
    if (!known) gh_map_set(&builder->shared_numbers, &variable, sizeof variable, gh_copy_bytes(&number, sizeof number));
    if (builder->program->is_compact) return builder->program->shared.items[number].address;
    return emu_variable_address(number) + builder->program->shared.items[number].start % EMU_MAX_ACCESS_BYTES;
}
