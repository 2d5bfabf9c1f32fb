
#include "spec/runtime/ptx/modules.h"

static int load_syntax(void **state) {
    *state = parse_file("spec/runtime/ptx/syntax.ptx");
    return 0;
}

static int free_syntax(void **state) {
    ptx_free(*state);
    return 0;
}

static const ptx_instruction *nth(const ptx_module *module, const char *function, size_t index) {
    return &ptx_find_function(module, function)->instructions[index];
}

static void assert_holds(const ptx_module *module, const char *name, uint64_t size, const void *bytes, size_t count) {
    const ptx_variable *variable = ptx_find_variable(module, name);
    assert_int_equal(variable->size, size);
    assert_int_equal(variable->byte_count, count);
    assert_memory_equal(variable->bytes, bytes, count);
}

TEST(initialisers_give_bytes_and_sizes) {
    assert_holds(*state, "$str", 4, "hi", 2);
    assert_holds(*state, "weights", 16, (float[]){0.5F, 10, -0.25F}, 12);
    assert_holds(*state, "table", 20, (uint32_t[]){2, 3, 8, 5, 48}, 20);
    assert_holds(*state, "pair", 4, (uint16_t[]){1, 2}, 4);
    assert_false(ptx_find_variable(*state, "other")->has_initialiser);
    assert_true(ptx_find_variable(*state, "managed")->is_managed);
    assert_int_equal(ptx_find_variable(*state, "dynamic")->size, 0);
    assert_null(ptx_find_variable(*state, "depot"));
}

TEST(initialisers_hold_addresses) {
    const ptx_relocation *third = ptx_find_variable(*state, "third")->relocations;
    assert_ptr_equal(third->variable, ptx_find_variable(*state, "table"));
    assert_true(third->generic && third->addend == 8 && third->size == 8);
    const ptx_relocation *piece = &ptx_find_variable(*state, "pieces")->relocations[1];
    assert_true(piece->offset == 1 && piece->size == 1 && piece->shift == 8 && piece->addend == 4);
    assert_ptr_equal(ptx_find_variable(*state, "functions")->relocations->function, ptx_find_function(*state, "twice"));
}

TEST(parameters_are_laid_out) {
    const ptx_function *kernel = ptx_find_function(*state, "scopes");
    assert_int_equal(kernel->parameters[1]->offset, 8);
    assert_int_equal(kernel->parameters[2]->offset, 24);
    assert_int_equal(kernel->parameter_bytes, 32);
    assert_true(kernel->parameters[2]->pointee_space == PTX_GLOBAL && kernel->parameters[2]->pointee_align == 16);
    assert_memory_equal(kernel->max_threads, ((uint32_t[]){64, 2, 1}), 12);
}

TEST(inner_names_hide_outer_ones) {
    uint32_t outer = nth(*state, "scopes", 0)->operands[0].reg;
    assert_int_not_equal(nth(*state, "scopes", 1)->operands[0].reg, outer);
    assert_int_equal(nth(*state, "scopes", 2)->operands[1].reg, outer);
    assert_int_equal(ptx_find_function(*state, "scopes")->register_count, 12);
    assert_int_equal(nth(*state, "scopes", 10)->operands[0].label->position, 10);
    assert_int_equal(nth(*state, "scopes", 11)->operands[0].label->position, 13);
    assert_string_equal(nth(*state, "scopes", 12)->operands[0].label->name, "again");
    assert_int_equal(nth(*state, "scopes", 12)->operands[0].label->position, 13);
}

TEST(operands_keep_their_parts) {
    assert_string_equal(nth(*state, "scopes", 0)->operands[1].special, "%tid.x");
    const ptx_instruction *test = nth(*state, "scopes", 2), *load = nth(*state, "scopes", 5);
    assert_true(test->operands[0].kind == PTX_OPERAND_PAIR && test->operands[3].negated);
    assert_true(nth(*state, "scopes", 3)->guard->negated);
    assert_string_equal(load->spelling->modifiers[1], "L1::no_allocate");
    assert_true(load->operands[0].count == 4 && load->operands[1].offset == -16);
    assert_int_equal(nth(*state, "scopes", 6)->operands[1].reg, load->operands[0].items[3].reg);
    assert_true(nth(*state, "scopes", 7)->operands[1].kind == PTX_OPERAND_ADDRESS);
    assert_int_equal(nth(*state, "scopes", 7)->operands[1].offset, 8);
    assert_int_equal(nth(*state, "scopes", 8)->operands[1].offset, 4);
    assert_string_equal(nth(*state, "scopes", 9)->operands[1].selector, "b0123");
    assert_string_equal(nth(*state, "exotic", 0)->spelling->modifiers[0], "2d");
}

TEST(calls_and_tables_are_resolved) {
    const ptx_function *twice = ptx_find_function(*state, "twice");
    assert_true(twice->is_defined);
    assert_ptr_equal(nth(*state, "calls", 0)->operands[1].function, twice);
    assert_int_equal(nth(*state, "calls", 2)->operands[3].label->prototype->parameter_count, 1);
    assert_ptr_equal(nth(*state, "calls", 3)->operands[3].label->targets[0].function, twice);
    const ptx_label *cases = nth(*state, "calls", 4)->operands[1].label;
    assert_int_equal(cases->target_count, 3);
    assert_string_equal(cases->targets[1].label->name, "case1");
    assert_int_equal(cases->targets[2].label->position, 6);
}

TEST(locations_follow_inlining) {
    const ptx_instruction *inlined = nth(*state, "scopes", 1);
    const ptx_location *helper = inlined->location, *user = helper->inlined_at->inlined_at;
    assert_true(helper->line == 30 && helper->inlined_at->line == 20 && user->line == 10 && !user->inlined_at);
    assert_string_equal(user->file->path, "caf\xC3\xA9.cu");
    assert_null(nth(*state, "calls", 0)->location);
    gh_text quote = {0};
    ptx_quote_line(*state, inlined->line, &quote);
    assert_string_equal(quote.data, "{.reg .b32 %r<2>;mov.u32 %r1, %r3999999;}");
    gh_text_free(&quote);
}

TEST(inline_assembly_keeps_the_line_that_holds_it) {
    ptx_module *module = parse_text(HEADER ".entry k() {\n.loc 1 8 12\n// begin inline asm\n.loc 1 9 12\ntrap;\n"
                                           "// end inline asm\n.loc 1 13 5\nret;\n}");
    assert_int_equal(nth(module, "k", 0)->location->line, 8);
    assert_int_equal(nth(module, "k", 1)->location->line, 13);
    ptx_free(module);
}

static uint64_t evaluate(const char *type, const char *expression) {
    char *text = gh_format(HEADER ".global .%s x = %s;", type, expression);
    ptx_module *module = parse_text(text);
    uint64_t bits = 0;
    memcpy(&bits, module->variables[0]->bytes, module->variables[0]->byte_count);
    ptx_free(module);
    free(text);
    return bits;
}

TEST(constants_follow_the_manual) {
    assert_int_equal(evaluate("s64", "1 + 2 * 3 - 8 / 2 - 1"), 2);
    assert_int_equal(evaluate("s64", "-8 >> 1"), -4);
    assert_int_equal(evaluate("u64", "-8U >> 60"), 15);
    assert_int_equal(evaluate("u64", "(-1 < 0) + 2 * ((.u64)-1 < 0) + 4 * (~0 < 0)"), 1);
    assert_int_equal(evaluate("u64", "0 ? 1 : 6 & 3 | 8 ^ 1"), 11);
    assert_int_equal(evaluate("u64", "(-9223372036854775807 - 1) / -1"), UINT64_C(1) << 63);
    assert_int_equal(evaluate("f32", "1.0 / 4.0"), 0x3E800000);
    assert_int_equal(evaluate("f64", "-0f3F800000"), 0xBFF0000000000000);
}

TEST(text_may_come_from_any_editor) {
    ptx_module *module =
        parse_text("\xEF\xBB\xBF// caf\xE9\r\n.version 6.0\r\n.target compute_61, debug\r\n.const .f32 x = 1.5;");
    assert_true(module->version_major == 6 && module->arch == 61 && module->is_debug && module->address_bits == 32);
    assert_holds(module, "x", 4, &(float){1.5F}, 4);
    ptx_free(module);
}

static void assert_refused(const char *text, const char *message) {
    ptx_module *module;
    assert_fails(ptx_parse("test.ptx", text, strlen(text), &module), GH_COMPILE_ERROR, message);
}

#define BODY(text) HEADER ".entry k() {\n.reg .b32 %r<2>;\n" text "\n}"

TEST(errors_name_the_cause_and_the_place) {
    static const char *const cases[][2] = {
        {BODY("\tmov.u32 %r1, %r2;"), "test.ptx:6:15: \"%r2\" is not declared\n  mov.u32 %r1, %r2;\n               ^"},
        {"", "test.ptx:1:1: expected the .version directive"},
        {"__global__ void k() {}", "found \"__global__\""},
        {".version 8.0\n.entry k() {}", "2:1: expected .target"},
        {HEADER ".entry k() {\nret;\n\n", "5:5: expected \"}\", but the text ends here"},
        {BODY("mov.u32 %r1, 1\nret;"), "7:1: expected \";\", found \"ret\""},
        {BODY("bra away;"), "6:5: there is no label \"away\""},
        {BODY("{ inside: } bra inside;"), "there is no label \"inside\""},
        {BODY("a: a:"), "\"a\" is already declared, on line 6"},
        {BODY("@%r1 ret;"), "a guard must be a .pred"},
        {BODY("mov.u32 %r1, %tid.q;"), "a component"},
        {BODY("add.s32 %r1, -%r1, 1;"), "cannot negate"},
        {BODY("add.s32 %r1, %r1.b0, 1;"), "found \".b0\""},
        {BODY("mov.u32 %r01, 0;"), "\"%r01\" is not declared"},
        {BODY("mov.u32 %r1, 18446744073709551616;"), "does not fit"},
        {BODY("mov.u32 %r1, 09;"), "malformed number"},
        {BODY("mov.b32 %r1, 0f3F80;"), "8 hexadecimal digits"},
        {BODY("mov.u32 %r1, 1 / 0;"), "division by zero"},
        {BODY("/* open"), "6:1: this comment never ends"},
        {BODY("\x1B[2J"), "unexpected character\n  \\x1B[2J"},
        {BODY("t: .branchtargets L<4000000000>;"), "not that many labels"},
        {HEADER "#include <x>", "cpp first"},
        {HEADER ".file 1 \"open", "does not end"},
        {HEADER ".entry k() {} .entry k() {}", "already defined"},
        {HEADER ".func f(); .func f(.param .b32 x) {}", "does not match its declaration"},
        {HEADER ".global .u8 x[2] = {1, 2, 3};", "too many values"},
        {HEADER ".global .u64 x[1 << 30][1 << 30];", "limit of 1 TiB"},
        {HEADER ".global .u8 x[2][1 << 30] = {{1}, {2}};", "limit of 256 MiB"},
        {HEADER ".entry k(.param .b8 x[32765]) {}", "at most 32764 bytes"},
        {HEADER ".global .align 3 .u8 x;", "power of two"},
        {HEADER ".shared .u8 x = 1;", "takes an initialiser"},
    };
    for (size_t i = 0; i < GH_COUNT(cases); i++) assert_refused(cases[i][0], cases[i][1]);
    ptx_module *module;
    assert_fails(ptx_parse("test.ptx", HEADER "\0.x", sizeof HEADER + 2, &module), GH_COMPILE_ERROR, "4:1: unexpected");
}

TEST(deep_nesting_is_refused) {
    static const char *const cases[][3] = {{HEADER ".entry k() ", "{", "scopes nest"},
                                           {HEADER ".const .u8 x = ", "(", "expression nests"},
                                           {HEADER ".const .u8 x = ", "-", "expression nests"},
                                           {HEADER ".entry k() { ld", ".a", "modifiers"}};
    for (size_t i = 0; i < GH_COUNT(cases); i++) {
        gh_text text = {0};
        gh_text_add(&text, cases[i][0]);
        for (int j = 0; j < 100000; j++) gh_text_add(&text, cases[i][1]);
        assert_refused(text.data, cases[i][2]);
        gh_text_free(&text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(initialisers_give_bytes_and_sizes),
        cmocka_unit_test(initialisers_hold_addresses),
        cmocka_unit_test(parameters_are_laid_out),
        cmocka_unit_test(inner_names_hide_outer_ones),
        cmocka_unit_test(operands_keep_their_parts),
        cmocka_unit_test(calls_and_tables_are_resolved),
        cmocka_unit_test(locations_follow_inlining),
        cmocka_unit_test(inline_assembly_keeps_the_line_that_holds_it),
        cmocka_unit_test(constants_follow_the_manual),
        cmocka_unit_test(text_may_come_from_any_editor),
        cmocka_unit_test(errors_name_the_cause_and_the_place),
        cmocka_unit_test(deep_nesting_is_refused),
    };
    return cmocka_run_group_tests(tests, load_syntax, free_syntax);
}
