#include "runtime/emu/memory/image.h"
#include "runtime/emu/memory/copy.h"
#include "runtime/emu/program.h"
#include "runtime/ptx/identity.h"

typedef GH_VEC(const ptx_variable *) variable_list;

gh_image *emu_image_create(emu_memory *memory, int device, const ptx_module *module, gh_vector_level level) {
    gh_image *image = GH_NEW(gh_image);
    *image = (gh_image){.memory = memory,
                        .module = module,
                        .device = device,
                        .level = level,
                        .variables = gh_alloc(module->variable_count, sizeof *image->variables),
                        .programs = gh_alloc(module->function_count, sizeof *image->programs)};
    for (size_t i = 0; i < module->function_count; i++) {
        const ptx_function *function = module->functions[i];
        if (function->is_kernel && function->is_defined) GH_PUSH(&image->kernels, function);
    }
    return image;
}

static void free_variables(emu_variables *variables) {
    GH_EACH (variable, variables) gh_identity_release(variable->identity);
    GH_VEC_FREE(variables);
}

static void free_routine(emu_routine *routine) {
    GH_VEC_FREE(&routine->code);
    free(routine->steps);
    GH_VEC_FREE(&routine->operands);
    GH_VEC_FREE(&routine->unset);
    GH_VEC_FREE(&routine->results);
    GH_VEC_FREE(&routine->callees);
    free_variables(&routine->locals);
    free(routine->watch_numbers);
    free(routine->registers);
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
    GH_VEC_FREE(&program->pointers.roots);
    free(program);
}

void emu_image_destroy(gh_image *image) {
    for (size_t i = 0; i < image->module->function_count; i++) emu_program_free(image->programs[i]);
    for (size_t i = 0; i < image->module->variable_count; i++) {
        if (image->variables[i]) emu_release(image->memory, image->variables[i]);
    }
    GH_VEC_FREE(&image->kernels);
    free(image->variables);
    free(image->programs);
    free(image);
}

// Gives the variable an address, if it has none, and lists it to be initialised.
static gh_status reserve(gh_image *image, const ptx_variable *variable, variable_list *fresh) {
    if (image->variables[variable->index]) return NULL;
    if (variable->linkage == PTX_EXTERN || (variable->space != PTX_GLOBAL && variable->space != PTX_CONST)) {
        return gh_fail(GH_UNSUPPORTED, "%s has no global or constant memory in this module", variable->name);
    }
    gh_memory_request request = {.identity = ptx_variable_identity(variable)};
    gh_status status = emu_allocate(image->memory, image->device, &request, &image->variables[variable->index]);
    gh_identity_release(request.identity);
    if (status) return gh_report_prefix(status, "no room for %s: ", variable->name);
    image->variables[variable->index]->space = variable->space;
    GH_PUSH(fresh, variable);
    return NULL;
}

static gh_status write_bytes(gh_image *image, uint64_t address, const void *bytes, uint64_t size) {
    return emu_copy(image->memory, (gh_endpoint){.address = address}, (gh_endpoint){.host = (void *)bytes}, size);
}

static gh_status relocate(gh_image *image, uint64_t base, const ptx_relocation *relocation, variable_list *fresh) {
    if (relocation->variable) GH_RETURN_IF_FAILED(reserve(image, relocation->variable, fresh));
    uint64_t target = relocation->variable ? image->variables[relocation->variable->index]->address
                                           : emu_function_address(relocation->function);
    uint64_t value = (target + (uint64_t)relocation->addend) >> relocation->shift;
    return write_bytes(image, base + relocation->offset, &value, GH_MIN(relocation->size, sizeof value));
}

static gh_status initialise(gh_image *image, const ptx_variable *variable, variable_list *fresh) {
    static const uint8_t zeros[EMU_PAGE_BYTES];
    uint64_t base = image->variables[variable->index]->address;
    for (uint64_t done = 0; done < variable->size; done += sizeof zeros) {
        GH_RETURN_IF_FAILED(write_bytes(image, base + done, zeros, GH_MIN(sizeof zeros, variable->size - done)));
    }
    if (variable->byte_count) GH_RETURN_IF_FAILED(write_bytes(image, base, variable->bytes, variable->byte_count));
    for (size_t i = 0; i < variable->relocation_count; i++) {
        GH_RETURN_IF_FAILED(relocate(image, base, &variable->relocations[i], fresh));
    }
    return NULL;
}

gh_status emu_image_variable(gh_image *image, const ptx_variable *variable, emu_allocation **out) {
    variable_list fresh = {0};
    gh_status status = reserve(image, variable, &fresh);
    for (size_t i = 0; !status && i < fresh.count; i++) status = initialise(image, fresh.items[i], &fresh);
    for (size_t i = 0; status && i < fresh.count; i++) {
        emu_release(image->memory, image->variables[fresh.items[i]->index]);
        image->variables[fresh.items[i]->index] = NULL;
    }
    GH_VEC_FREE(&fresh);
    *out = image->variables[variable->index];
    return status;
}
