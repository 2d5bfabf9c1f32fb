#include "runtime/core/launch/signals.h"

typedef GH_VEC(const ptx_function *) function_list;

static void add_once(function_list *functions, const ptx_function *function) {
    GH_EACH (known, functions) {
        if (*known == function) return;
    }
    GH_PUSH(functions, function);
}

static bool is_signal(const ptx_spelling *spelling) {
    return ptx_has_modifier(spelling, "sys") ||
           (ptx_has_modifier(spelling, "volatile") && !strstr(spelling->text, ".shared"));
}

bool gh_may_signal_host(const ptx_function *kernel) {
    function_list functions = {0};
    GH_PUSH(&functions, kernel);
    bool is_found = false;
    for (size_t i = 0; !is_found && i < functions.count; i++) {
        const ptx_function *function = functions.items[i];
        for (size_t at = 0; !is_found && at < function->instruction_count; at++) {
            const ptx_instruction *instruction = &function->instructions[at];
            is_found = is_signal(instruction->spelling);
            for (uint32_t k = 0; k < instruction->operand_count; k++) {
                const ptx_operand *operand = &instruction->operands[k];
                if (operand->kind == PTX_OPERAND_FUNCTION) add_once(&functions, operand->function);
            }
        }
    }
    GH_VEC_FREE(&functions);
    return is_found;
}
