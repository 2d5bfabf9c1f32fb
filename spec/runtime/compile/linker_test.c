// Linking the PTX of several units. The parser judges the result.
#include "runtime/compile/linker.h"
#include "runtime/ptx/ptx.h"
#include "spec/support/unit.h"

#define UNIT(version, target, body) ".version " version "\n.target " target "\n.address_size 64\n" body "\n"
#define PLAIN(body) UNIT("8.0", "sm_80", body)

static ptx_module *link_two(const char *first, const char *second) {
    char *units[] = {(char *)first, (char *)second}, *text = gh_link_ptx(&(gh_words){units, 2, 2});
    ptx_module *module = NULL;
    assert_ok(ptx_parse("linked", text, strlen(text), &module));
    free(text);
    return module;
}

static const ptx_operand *last_operand(const ptx_module *module, const char *function) {
    const ptx_instruction *first = ptx_find_function(module, function)->instructions;
    return &first->operands[first->operand_count - 1];
}

TEST(a_strong_definition_wins_wherever_it_is) {
    const char *weak = PLAIN(".weak .global .u8 x = 1; .weak .func f() { trap; } .visible .entry k() { call f; }");
    const char *strong = PLAIN(".visible .global .u8 x = 2; .visible .func f() { ret; }");
    for (int order = 0; order < 2; order++) {
        ptx_module *module = order ? link_two(strong, weak) : link_two(weak, strong);
        assert_int_equal(ptx_find_variable(module, "x")->bytes[0], 2);
        assert_string_equal(ptx_find_function(module, "f")->instructions[0].spelling->opcode, "ret");
        ptx_free(module);
    }
}

TEST(private_names_stay_apart_from_each_other_and_from_a_shared_one) {
    ptx_module *module = link_two(
        PLAIN(".global .u8 $str[1] = {1}; .global .u8 x = 3; .entry a() { .reg .u64 r; mov.u64 r, $str; }"
              ".entry c() { .reg .u64 r; mov.u64 r, x; }"),
        PLAIN(".global .u8 $str[1] = {2}; .visible .global .u8 x = 4; .entry b() { .reg .u64 r; mov.u64 r, $str; }"));
    assert_int_equal(last_operand(module, "a")->variable->bytes[0], 1);
    assert_int_equal(last_operand(module, "b")->variable->bytes[0], 2);
    assert_int_equal(last_operand(module, "c")->variable->bytes[0], 3);
    assert_int_equal(ptx_find_variable(module, "x")->bytes[0], 4);
    ptx_free(module);
}

TEST(an_initialiser_may_name_what_a_later_unit_defines) {
    ptx_module *module = link_two(
        PLAIN(".extern .global .u32 x; .extern .func f(); .extern .func missing(); .visible .entry k() { ret; }"
              ".visible .global .u64 table[4] = {generic(x), f, missing, k};"),
        PLAIN(".visible .global .u32 x; .visible .func f() { ret; }"));
    const ptx_relocation *targets = ptx_find_variable(module, "table")->relocations;
    assert_int_equal(targets[0].variable->linkage, PTX_VISIBLE);
    assert_true(targets[1].function->is_defined && !targets[2].function->is_defined && targets[3].function->is_kernel);
    ptx_free(module);
}

#define WITH_LINES(name, path) \
    ".entry " name "() { .loc 1 5 0\n .loc 1 9 0, function_name $L__info_string0, inlined_at 1 5 0\n ret; }\n" \
    ".file 1 \"" path "\"\n.section .debug_str {\n$L__info_string0:\n.b8 102,0\n}"

TEST(each_unit_keeps_its_files_and_the_newest_header_serves) {
    ptx_module *module =
        link_two(UNIT("8.5", "sm_80", WITH_LINES("a", "a.cu")), UNIT("8.0", "sm_90a", WITH_LINES("b", "b.cu")));
    assert_string_equal(ptx_find_function(module, "a")->instructions[0].location->file->path, "a.cu");
    assert_string_equal(ptx_find_function(module, "b")->instructions[0].location->inlined_at->file->path, "b.cu");
    assert_string_equal(module->target, "sm_90a");
    assert_int_equal(module->version_minor, 5);
    ptx_free(module);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_strong_definition_wins_wherever_it_is),
        cmocka_unit_test(private_names_stay_apart_from_each_other_and_from_a_shared_one),
        cmocka_unit_test(an_initialiser_may_name_what_a_later_unit_defines),
        cmocka_unit_test(each_unit_keeps_its_files_and_the_newest_header_serves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
