#include "runtime/ptx/usage.h"
#include "spec/runtime/ptx/modules.h"

// A use in short: "*" for a certain address, then r, w, u (updates) and ? (escapes), then the same after ">" for what
// happens through loaded pointers. "-" is no use at all.
static void describe(ptx_use use, gh_text *out) {
    if (out->length) gh_text_add(out, " ");
    gh_text_add(out, use.is_address ? "*" : use.direct ? "" : "-");
    for (int bit = 0; bit < 4; bit++) gh_text_add_bytes(out, &"rwu?"[bit], use.direct >> bit & 1);
    if (use.indirect & PTX_ACCESSES) gh_text_add(out, ">");
    for (int bit = 0; bit < 4 && use.indirect & PTX_ACCESSES; bit++)
        gh_text_add_bytes(out, &"rwu?"[bit], use.indirect >> bit & 1);
}

// `expected` describes each 8 bytes of the parameters in turn.
static void assert_uses(const ptx_module *module, const char *name, const char *expected) {
    const ptx_function *kernel = ptx_find_function(module, name);
    ptx_usage *usage = ptx_usage_of(module, kernel);
    gh_text text = {0};
    for (size_t i = 0; i < kernel->parameter_count; i++)
        for (uint64_t offset = 0; offset < kernel->parameters[i]->size; offset += 8)
            describe(ptx_parameter_use(usage, i, offset), &text);
    if (strcmp(text.data, expected) != 0) fail_msg("%s: \"%s\", not \"%s\"", name, text.data, expected);
    gh_text_free(&text);
    ptx_usage_free(usage);
}

static void assert_variables(const ptx_module *module) {
    ptx_usage *usage = ptx_usage_of(module, ptx_find_function(module, "variables"));
    assert_int_equal(ptx_variable_use(usage, ptx_find_variable(module, "history")).direct, PTX_WRITES);
    assert_int_equal(ptx_variable_use(usage, ptx_find_variable(module, "alias")).direct, PTX_READS);
    assert_int_equal(ptx_variable_use(usage, ptx_find_variable(module, "scale")).direct, PTX_READS);
    assert_int_equal(ptx_variable_use(usage, ptx_find_variable(module, "launches")).direct, PTX_UPDATES);
    ptx_usage_free(usage);
}

static void check_dialect(const char *path) {
    ptx_module *module = parse_file(path);
    assert_uses(module, "plain", module->arch == 100 ? "*r *w *rw *u * -" : "*r *w *rw *u - -");
    assert_uses(module, "views", "*r - *w -");
    assert_uses(module, "one_helper", "*r *w -");
    assert_uses(module, "gather", "*r *r *w");
    assert_uses(module, "pitched", "*r *w -");
    assert_uses(module, "byte_offset", module->is_debug ? "w? w?" : "*w -");
    assert_uses(module, "shared_offset", "*w -");
    assert_uses(module, "tables", "*r>r *r>w -");
    assert_uses(module, "publish", module->arch == 100 ? "*w *?" : "*w ?");
    assert_uses(module, "indexed", "r? r? r? r? *w");
    assert_uses(module, "shuffled", module->arch == 100 ? "*w?" : "w?");
    assert_uses(module, "recursive", "*r *w -");
    assert_uses(module, "indirect", module->arch == 100 ? "*w? -" : "w? -");
    assert_uses(module, "printed", "*r -");
    assert_uses(module, "aligned", "*r *w");
    assert_variables(module);
    ptx_free(module);
}

TEST(optimised_code) { check_dialect(COMPILED "optimised.ptx"); }

TEST(debug_code) { check_dialect(COMPILED "debug.ptx"); }

TEST(code_for_sm_100) { check_dialect(COMPILED "sm_100.ptx"); }

TEST(a_register_may_be_used_again) {
    ptx_module *module = parse_text(HEADER ".entry k(.param .u64 in, .param .u64 out) { .reg .b64 p; .reg .b32 x;"
                                           "ld.param.u64 p, [in]; ld.global.u32 x, [p];"
                                           "ld.param.u64 p, [out]; st.global.u32 [p], x; }");
    assert_uses(module, "k", "*r *w");
    ptx_free(module);
}

TEST(a_guarded_move_keeps_both_values) {
    ptx_module *module = parse_text(HEADER ".entry k(.param .u64 a, .param .u64 b) { .reg .b64 p; .reg .pred q;"
                                           "ld.param.u64 p, [a]; @q ld.param.u64 p, [b]; st.global.u32 [p], 0; }");
    assert_uses(module, "k", "*w *w");
    ptx_free(module);
}

TEST(copies_and_outside_functions) {
    ptx_module *module =
        parse_text(HEADER ".extern .func f(.param .u64 x);"
                          ".entry k(.param .u64 a, .param .u64 b) { .reg .b64 p; .reg .b32 s; .param .u64 x;"
                          "ld.param.u64 p, [a]; cp.async.ca.shared.global [s], [p], 4;"
                          "ld.param.u64 p, [b]; st.param.u64 [x], p; call f, (x); }");
    assert_uses(module, "k", "*r ?");
    ptx_free(module);
}

// Copying each callee for each call would take 2^60 copies.
TEST(a_wide_tree_of_calls_ends) {
    gh_text text = {0};
    gh_text_add(&text, HEADER ".func f0(.reg .u64 p) { st.u32 [p], 0; }");
    for (int i = 0; i < 60; i++)
        gh_text_printf(&text, ".func f%d(.reg .u64 p) { call f%d, (p); call f%d, (p); }", i + 1, i, i);
    gh_text_add(&text, ".entry k(.param .u64 a) { .reg .u64 p; ld.param.u64 p, [a]; call f60, (p); }");
    ptx_module *module = parse_text(text.data);
    assert_uses(module, "k", "*w");
    ptx_free(module);
    gh_text_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(optimised_code),
        cmocka_unit_test(debug_code),
        cmocka_unit_test(code_for_sm_100),
        cmocka_unit_test(a_register_may_be_used_again),
        cmocka_unit_test(a_guarded_move_keeps_both_values),
        cmocka_unit_test(copies_and_outside_functions),
        cmocka_unit_test(a_wide_tree_of_calls_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
