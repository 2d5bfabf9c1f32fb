#include "runtime/emu/translate/build.h"
#include "runtime/emu/decode/parts.h"
#include "runtime/emu/decode/shared_layout.h"
#include "runtime/emu/translate/offsets.h"
#include "runtime/emu/translate/routine.h"
#include "runtime/ptx/identity.h"

enum { MAX_ARGUMENT_BYTES = 1 << 20 };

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
    if (module->address_bits != 64) return gh_fail(GH_UNSUPPORTED, "the emulator needs .address_size 64");
    if (kernel->parameter_bytes <= MAX_ARGUMENT_BYTES) return NULL;
    return gh_fail(GH_UNSUPPORTED, "the kernel has more than %d bytes of parameters", MAX_ARGUMENT_BYTES);
}

static void describe(emu_builder *builder, const ptx_function *kernel) {
    emu_program *program = builder->program;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const ptx_variable *parameter = kernel->parameters[i];
        gh_slot slot = {(uint32_t)parameter->offset, (uint32_t)parameter->size};
        GH_PUSH(&program->slots, slot);
        GH_PUSH(&program->parameters, (emu_variable){ptx_variable_identity(parameter), slot.offset, slot.size, 0, 0});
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
    return emu_program_build_for(image, kernel, NULL);
}

emu_program *emu_program_build_for(gh_image *image, const ptx_function *kernel, const emu_tool *tool) {
    emu_program *program = GH_NEW(emu_program);
    emu_builder builder = {.program = program};
    program->image = image;
    program->tool = tool;
    emu_lay_out_shared(kernel, &builder.shared_layout);
    program->is_compact = builder.shared_layout.is_compact;
    GH_PUSH(&program->shared, (emu_variable){.address = (uint32_t)builder.shared_layout.dynamic_address});
    emu_need_routine(&builder, kernel);
    for (size_t i = 0; i < program->routines.count; i++) emu_decode_routine(&builder, program->routines.items[i]);
    // Reductions of one kind commute with each other, but not with another kind.
    program->order_matters |= __builtin_popcount(builder.reductions) > 1;
    emu_find_unsigned_arguments(program, kernel);
    describe(&builder, kernel);

    gh_map *maps[] = {&builder.constant_offsets, &builder.site_numbers, &builder.shared_numbers,
                      &builder.shared_layout.places, &builder.rows};
    for (size_t i = 0; i < GH_COUNT(maps); i++) gh_map_clear(maps[i], free);
    return program;
}
