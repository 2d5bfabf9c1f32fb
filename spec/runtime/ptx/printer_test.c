// NVIDIA's assembler must accept what the printer writes, and the parser must read the same instructions from it.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spec/runtime/ptx/modules.h"
#include "spec/runtime/ptx/print.h"

static void assert_assembles(const char *path, const char *target) {
    char *const arguments[] = {PTXAS, "-O0", "-w", "-o", "/dev/null", "-arch", (char *)target, (char *)path, NULL};
    pid_t child;
    int status;
    assert_int_equal(posix_spawn(&child, PTXAS, NULL, NULL, arguments, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void assert_same_operands(const ptx_operand *a, const ptx_operand *b, uint32_t count) {
    for (; count--; a++, b++) {
        assert_true(a->kind == b->kind && a->negated == b->negated && a->offset == b->offset && a->count == b->count);
        assert_string_equal(a->selector, b->selector);
        if (a->kind == PTX_OPERAND_REGISTER) assert_int_equal(a->reg, b->reg);
        if (a->kind >= PTX_OPERAND_INTEGER && a->kind <= PTX_OPERAND_F64) assert_int_equal(a->bits, b->bits);
        if (a->kind == PTX_OPERAND_LABEL) assert_int_equal(a->label->position, b->label->position);
        if (a->kind == PTX_OPERAND_VARIABLE) assert_int_equal(a->variable->size, b->variable->size);
        if (a->count) assert_same_operands(a->items, b->items, a->count);
    }
}

static void assert_same_code(const ptx_function *a, const ptx_function *b) {
    assert_int_equal(a->parameter_bytes, b->parameter_bytes);
    assert_int_equal(a->instruction_count, b->instruction_count);
    for (size_t i = 0; i < a->instruction_count; i++) {
        const ptx_instruction *x = &a->instructions[i], *y = &b->instructions[i];
        assert_string_equal(x->spelling->text, y->spelling->text);
        assert_true(x->operand_count == y->operand_count && !x->guard == !y->guard);
        assert_same_operands(x->guard, y->guard, x->guard != NULL);
        assert_same_operands(x->operands, y->operands, x->operand_count);
    }
}

static void assert_round_trip(const char *path) {
    ptx_module *original = parse_file(path);
    gh_text text = {0};
    ptx_print(original, &text);
    assert_ok(gh_file_write(COMPILED "printed.ptx", &(gh_bytes){text.data, text.length}, 1));
    assert_assembles(COMPILED "printed.ptx", original->target);

    ptx_module *copy = parse_text(text.data);
    for (size_t i = 0; i < original->function_count; i++) assert_same_code(original->functions[i], copy->functions[i]);
    for (size_t i = 0; i < original->variable_count; i++) {
        const ptx_variable *variable = original->variables[i];
        if (variable->owner || !variable->byte_count) continue;
        assert_memory_equal(variable->bytes, ptx_find_variable(copy, variable->name)->bytes, variable->byte_count);
    }
    ptx_free(copy);
    ptx_free(original);
    gh_text_free(&text);
}

TEST(the_sample_of_syntax_is_real_ptx) { assert_assembles("spec/runtime/ptx/syntax.ptx", "sm_100a"); }

TEST(hand_written_ptx_survives) { assert_round_trip("spec/runtime/ptx/syntax.ptx"); }

TEST(compiled_ptx_survives) {
    assert_round_trip(COMPILED "optimised.ptx");
    assert_round_trip(COMPILED "debug.ptx");
    assert_round_trip(COMPILED "sm_100.ptx");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sample_of_syntax_is_real_ptx),
        cmocka_unit_test(hand_written_ptx_survives),
        cmocka_unit_test(compiled_ptx_survives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
