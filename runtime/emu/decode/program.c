// Gathering a kernel's routines, shared variables and constants.
#include "runtime/emu/decode/decoder.h"
#include "runtime/emu/decode/shared_layout.h"

enum { RESERVED_SHARED_BYTES = 1024, MAX_SHARED_BYTES = 1 << 20, MAX_ARGUMENT_BYTES = 1 << 20 };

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
        variable ? emu_variable_identity(variable) : gh_identity_create("reserved shared memory", GH_U8, size, NULL);
    if (!variable) program->reserved_shared = (uint32_t)program->shared.count;
    uint32_t align = variable ? GH_MAX(variable->align, 1) : EMU_MAX_ACCESS_BYTES;
    // Its address has the low bits that it has on a GPU.
    uint32_t skew = variable ? emu_shared_offset(&builder->shared_layout, variable) % EMU_MAX_ACCESS_BYTES : 0;
    GH_PUSH(&program->shared, (emu_variable){identity, program->shared_storage + skew, (uint32_t)size, align});
    program->shared_storage += (uint32_t)gh_round_up(skew + size, EMU_MAX_ACCESS_BYTES);
    if (variable) builder->shared_bytes = gh_round_up(builder->shared_bytes, GH_MAX(variable->align, 1)) + size;
    return (uint32_t)program->shared.count - 1;
}

uint64_t emu_shared_address(emu_decoder *decoder, const ptx_variable *variable) {
    emu_builder *builder = decoder->builder;
    if (variable && (variable->linkage == PTX_EXTERN || !variable->size)) {
        emu_variable *dynamic = &builder->program->shared.items[EMU_DYNAMIC_SHARED];
        if (!dynamic->identity) dynamic->identity = emu_variable_identity(variable);
        dynamic->align = GH_MAX(dynamic->align, variable->align);
        return emu_variable_address(EMU_DYNAMIC_SHARED);
    }
    const uint32_t *known = gh_map_get(&builder->shared_numbers, &variable, sizeof variable);
    uint32_t number = known ? *known : add_shared(decoder, variable);
    if (!known) gh_map_set(&builder->shared_numbers, &variable, sizeof variable, gh_copy_bytes(&number, sizeof number));
    return emu_variable_address(number) + builder->program->shared.items[number].start % EMU_MAX_ACCESS_BYTES;
}

// The first refusal among the routines that the kernel calls by name. One that is only reached through a pointer is
// refused if it is ever called.
static const gh_report *first_refusal(const emu_program *program) {
    GH_VEC(const emu_routine *) reached = {0};
    bool *seen = gh_alloc(program->routines.count, sizeof *seen);
    const gh_report *refusal = NULL;
    GH_PUSH(&reached, program->routines.items[0]);
    for (size_t i = 0; i < reached.count && !refusal; i++) {
        const emu_routine *routine = reached.items[i];
        refusal = routine->refusal;
        GH_EACH (callee, &routine->callees) {
            if (!seen[(*callee)->index]) GH_PUSH(&reached, *callee);
            seen[(*callee)->index] = true;
        }
    }
    GH_VEC_FREE(&reached);
    free(seen);
    return refusal;
}

static gh_status check_kernel(const ptx_module *module, const ptx_function *kernel) {
    const uint32_t *cluster = kernel->required_cluster;
    if (module->address_bits != 64) return gh_fail(GH_UNSUPPORTED, "the emulator needs .address_size 64");
    if (cluster[0] > 1 || cluster[1] > 1 || cluster[2] > 1) {
        return gh_fail(GH_UNSUPPORTED, "the emulator cannot run clusters (.reqnctapercluster, line %u of the PTX)",
                       kernel->line);
    }
    if (kernel->parameter_bytes <= MAX_ARGUMENT_BYTES) return NULL;
    return gh_fail(GH_UNSUPPORTED, "the kernel has more than %d bytes of parameters", MAX_ARGUMENT_BYTES);
}

static void describe(emu_builder *builder, const ptx_function *kernel) {
    emu_program *program = builder->program;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const ptx_variable *parameter = kernel->parameters[i];
        gh_slot slot = {(uint32_t)parameter->offset, (uint32_t)parameter->size};
        GH_PUSH(&program->slots, slot);
        GH_PUSH(&program->parameters, (emu_variable){emu_variable_identity(parameter), slot.offset, slot.size, 0});
    }
    const uint32_t *most = kernel->max_threads;
    uint64_t threads = (uint64_t)GH_MIN(most[0], EMU_MAX_THREADS) * GH_MIN(most[1], EMU_MAX_THREADS) * most[2];
    program->refusal = check_kernel(program->image->module, kernel);
    program->info = (gh_function_info){
        .function = program,
        .parameters = program->slots.items,
        .parameter_count = program->slots.count,
        .max_threads = (uint32_t)(threads && threads < EMU_MAX_THREADS ? threads : EMU_MAX_THREADS),
        .static_shared_bytes = (uint32_t)GH_MIN(builder->shared_bytes, UINT32_MAX),
        .refusal = program->refusal ? program->refusal : first_refusal(program),
    };
}

emu_program *emu_program_build(gh_image *image, const ptx_function *kernel) {
    emu_program *program = GH_NEW(emu_program);
    emu_builder builder = {.program = program};
    program->image = image;
    GH_PUSH(&program->shared, (emu_variable){0});
    emu_lay_out_shared(kernel, &builder.shared_layout);
    emu_need_routine(&builder, kernel);
    for (size_t i = 0; i < program->routines.count; i++) emu_decode_routine(&builder, program->routines.items[i]);
    // Reductions of one kind commute with each other, but not with another kind.
    program->order_matters |= __builtin_popcount(builder.reductions) > 1;
    emu_find_unsigned_arguments(program, kernel);
    describe(&builder, kernel);

    gh_map *maps[] = {&builder.constant_offsets, &builder.site_numbers, &builder.shared_numbers, &builder.shared_layout,
                      &builder.rows};
    for (size_t i = 0; i < GH_COUNT(maps); i++) gh_map_clear(maps[i], free);
    return program;
}

static void free_variables(emu_variables *variables) {
    GH_EACH (variable, variables) gh_identity_release(variable->identity);
    GH_VEC_FREE(variables);
}

static void free_routine(emu_routine *routine) {
    GH_VEC_FREE(&routine->code);
    GH_VEC_FREE(&routine->operands);
    GH_VEC_FREE(&routine->unset);
    GH_VEC_FREE(&routine->results);
    GH_VEC_FREE(&routine->callees);
    free_variables(&routine->locals);
    gh_report_free(routine->refusal);
    free(routine);
}

void emu_program_free(emu_program *program) {
    if (!program) return;
    GH_EACH (routine, &program->routines) free_routine(*routine);
    GH_VEC_FREE(&program->routines);
    GH_VEC_FREE(&program->sites);
    GH_VEC_FREE(&program->slots);
    gh_map_clear(&program->routine_of, NULL);
    free_variables(&program->shared);
    free_variables(&program->parameters);
    gh_report_free(program->refusal);
    GH_VEC_FREE(&program->constants);
    GH_VEC_FREE(&program->launch_values);
    free(program);
}
