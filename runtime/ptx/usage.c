#include "runtime/ptx/usage.h"

#include "runtime/ptx/flow.h"

typedef struct parameter_uses {
    ptx_use *cells; // and after them, the use that any cell may have
    uint32_t count;
    uint64_t size;
} parameter_uses;

struct ptx_usage {
    parameter_uses *parameters;
    size_t parameter_count;
    ptx_use *variables; // by index
};

static ptx_use use_of(const flow_graph *graph, const flow_object *target) {
    ptx_use use = {target->is_address, target[0].use, target[1].use, target->is_compared};
    // An address of unknown origin may have been read from anywhere.
    if (use.direct & (PTX_READS | PTX_UPDATES) && graph->objects.items[FLOW_UNKNOWN_OBJECT].use & PTX_ACCESSES)
        use.indirect |= PTX_ESCAPES;
    use.indirect |= use.direct & PTX_ESCAPES;
    return use;
}

static parameter_uses read_parameter(const flow_graph *graph, const flow_object *parameter) {
    parameter_uses uses = {.count = flow_cell_count(parameter->variable), .size = parameter->variable->size};
    uses.cells = gh_alloc(uses.count + 1, sizeof *uses.cells);
    for (size_t cell = 0; cell <= uses.count; cell++)
        uses.cells[cell] = use_of(graph, &graph->objects.items[parameter->cells + 2 * cell]);
    return uses;
}

// What happens through the pointers in a variable happens to the variables that it was initialised to point at.
static void follow_initialisers(const ptx_module *module, ptx_use *uses) {
    GH_VEC(const ptx_variable *) pending = {0};
    for (size_t i = 0; i < module->variable_count; i++)
        if (uses[i].indirect) GH_PUSH(&pending, module->variables[i]);
    while (pending.count) {
        const ptx_variable *holder = pending.items[--pending.count];
        uint8_t bits = uses[holder->index].indirect;
        for (size_t i = 0; i < holder->relocation_count; i++) {
            const ptx_variable *target = holder->relocations[i].variable;
            if (!target) continue;
            ptx_use *use = &uses[target->index];
            if (bits & ~use->indirect) GH_PUSH(&pending, target);
            *use = (ptx_use){true, use->direct | bits, use->indirect | bits, use->is_compared};
        }
    }
    GH_VEC_FREE(&pending);
}

ptx_usage *ptx_usage_of(const ptx_module *module, const ptx_function *kernel) {
    flow_graph graph;
    flow_build(module, kernel, &graph);
    flow_solve(&graph);

    ptx_usage *usage = GH_NEW(ptx_usage);
    usage->parameter_count = kernel->parameter_count;
    usage->parameters = gh_alloc(kernel->parameter_count + 1, sizeof *usage->parameters);
    for (size_t i = 0; i < kernel->parameter_count; i++)
        usage->parameters[i] = read_parameter(&graph, &graph.objects.items[FLOW_FIRST_PARAMETER + i]);
    usage->variables = gh_alloc(module->variable_count + 1, sizeof *usage->variables);
    GH_EACH (object, &graph.objects)
        if (object->kind == FLOW_TARGET && object->variable)
            usage->variables[object->variable->index] = use_of(&graph, object);
    follow_initialisers(module, usage->variables);
    GH_VEC_FREE(&graph.objects);
    GH_VEC_FREE(&graph.rules);
    return usage;
}

void ptx_usage_free(ptx_usage *usage) {
    if (!usage) return;
    for (size_t i = 0; i < usage->parameter_count; i++) free(usage->parameters[i].cells);
    free(usage->parameters);
    free(usage->variables);
    free(usage);
}

ptx_use ptx_parameter_use(const ptx_usage *usage, size_t parameter, uint64_t offset) {
    const parameter_uses *uses = parameter < usage->parameter_count ? &usage->parameters[parameter] : NULL;
    if (!uses || offset % FLOW_CELL_BYTES || offset / FLOW_CELL_BYTES >= uses->size / FLOW_CELL_BYTES)
        return (ptx_use){0};
    ptx_use own = uses->cells[GH_MIN(offset / FLOW_CELL_BYTES, uses->count)], any = uses->cells[uses->count];
    return (ptx_use){own.is_address, own.direct | any.direct, own.indirect | any.indirect,
                     own.is_compared || any.is_compared};
}

ptx_use ptx_variable_use(const ptx_usage *usage, const ptx_variable *variable) {
    return usage->variables[variable->index];
}
