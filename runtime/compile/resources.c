#include "runtime/compile/resources.h"

#include <inttypes.h>

#include "runtime/ptx/demangle.h"

// The limits that ptxas enforces.
enum {
    MAX_CONSTANT_BYTES = 64 << 10,
    MAX_SHARED_BYTES = 48 << 10,
    MAX_SHARED_BYTES_OF_ONE_ARCH = 227 << 10, // for a target such as sm_90a
    MAX_OLD_PARAMETER_BYTES = 4352,           // before PTX 8.1 and sm_70
};

typedef struct walk {
    gh_needs needs;
    bool *has_function, *has_variable; // by index
} walk;

static void add_function(walk *state, const ptx_function *function) {
    if (!state->has_function[function->index]) GH_PUSH(&state->needs.functions, function);
    state->has_function[function->index] = true;
}

static void add_variable(walk *state, const ptx_variable *variable) {
    if (!state->has_variable[variable->index]) GH_PUSH(&state->needs.variables, variable);
    state->has_variable[variable->index] = true;
}

static void add_operands(walk *state, const ptx_operand *operands, size_t count) {
    for (const ptx_operand *operand = operands; count--; operand++) {
        if (operand->kind == PTX_OPERAND_VARIABLE) add_variable(state, operand->variable);
        if (operand->kind == PTX_OPERAND_FUNCTION && !operand->function->is_kernel)
            add_function(state, operand->function);
        if (operand->kind >= PTX_OPERAND_ADDRESS) add_operands(state, operand->items, operand->count);
    }
}

static void visit_function(walk *state, const ptx_function *function) {
    for (size_t i = 0; i < function->variable_count; i++) add_variable(state, function->variables[i]);
    for (size_t i = 0; i < function->instruction_count; i++) {
        add_operands(state, function->instructions[i].operands, function->instructions[i].operand_count);
    }
}

static void visit_variable(walk *state, const ptx_variable *variable) {
    for (size_t i = 0; i < variable->relocation_count; i++) {
        const ptx_relocation *relocation = &variable->relocations[i];
        if (relocation->variable) add_variable(state, relocation->variable);
        if (relocation->function && !relocation->function->is_kernel) add_function(state, relocation->function);
    }
}

gh_needs gh_needs_of(const ptx_module *tree, const ptx_function *kernel) {
    walk state = {.has_function = gh_alloc(tree->function_count, sizeof(bool)),
                  .has_variable = gh_alloc(tree->variable_count, sizeof(bool))};
    add_function(&state, kernel);
    for (size_t functions = 0, variables = 0; functions < state.needs.functions.count;) {
        visit_function(&state, state.needs.functions.items[functions++]);
        while (variables < state.needs.variables.count)
            visit_variable(&state, state.needs.variables.items[variables++]);
    }
    free(state.has_function);
    free(state.has_variable);
    return state.needs;
}

void gh_needs_free(gh_needs *needs) {
    GH_VEC_FREE(&needs->functions);
    GH_VEC_FREE(&needs->variables);
}

static uint64_t bytes_in(ptx_space space, const ptx_variable *const *variables, size_t count) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (variables[i]->space == space && variables[i]->linkage != PTX_EXTERN) bytes += variables[i]->size;
    }
    return bytes;
}

static gh_status too_much(const ptx_module *tree, const ptx_function *kernel, const char *what, uint64_t bytes,
                          uint64_t limit, const char *advice) {
    char *name = gh_demangle_name(kernel->name);
    gh_status failure =
        gh_fail(GH_COMPILE_ERROR, "%s: kernel %s has %" PRIu64 " bytes of %s, over the limit of %" PRIu64 "; %s",
                tree->name, name, bytes, what, limit, advice);
    free(name);
    return failure;
}

static gh_status check_parameters(const ptx_module *tree, const ptx_function *kernel) {
    bool is_old = tree->arch < 70 || tree->version_major * 100 + tree->version_minor < 801;
    if (!is_old || kernel->parameter_bytes <= MAX_OLD_PARAMETER_BYTES) return NULL;
    return too_much(tree, kernel, "parameters", kernel->parameter_bytes, MAX_OLD_PARAMETER_BYTES,
                    "more needs .version 8.1 and sm_70");
}

static gh_status check_shared(const ptx_module *tree, const ptx_function *kernel, uint64_t limit) {
    gh_needs needs = gh_needs_of(tree, kernel);
    uint64_t bytes = bytes_in(PTX_SHARED, needs.variables.items, needs.variables.count);
    gh_needs_free(&needs);
    if (bytes <= limit) return NULL;
    return too_much(tree, kernel, "static shared memory", bytes, limit, "more must be dynamic (`extern __shared__`)");
}

gh_status gh_check_size_limits(const ptx_module *tree) {
    uint64_t constant_bytes = bytes_in(PTX_CONST, tree->variables, tree->variable_count);
    if (constant_bytes > MAX_CONSTANT_BYTES) {
        return gh_fail(GH_COMPILE_ERROR, "%s has %" PRIu64 " bytes of constant memory, over the limit of %d",
                       tree->name, constant_bytes, MAX_CONSTANT_BYTES);
    }
    uint64_t limit = tree->target[strlen(tree->target) - 1] == 'a' ? MAX_SHARED_BYTES_OF_ONE_ARCH : MAX_SHARED_BYTES;
    bool all_shared_fits = bytes_in(PTX_SHARED, tree->variables, tree->variable_count) <= limit;
    for (size_t i = 0; i < tree->function_count; i++) {
        const ptx_function *function = tree->functions[i];
        if (!function->is_kernel || !function->is_defined) continue;
        GH_RETURN_IF_FAILED(check_parameters(tree, function));
        if (!all_shared_fits) GH_RETURN_IF_FAILED(check_shared(tree, function, limit));
    }
    return NULL;
}
