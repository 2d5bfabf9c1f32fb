// Every listed form against its host function, with each set of vector instructions that this processor has.
//
// With GPUHARNESS_UPDATE set, the two tests of generated files write them instead.
#include <fenv.h>
#include <inttypes.h>
#include <math.h>

#include "runtime/base/files.h"
#include "runtime/base/rng.h"
#include "runtime/data/minifloat.h"
#include "runtime/emu/translate/table.h"
#include "spec/runtime/emu/instructions/forms.h"
#include "spec/runtime/emu/instructions/inputs.h"

enum { ROWS = 2048, ROWS_WITH_UNDEFINED = 512 };

static unsigned wrong_forms;
static gh_text listing;

static void visit_forms(form_visitor *visit) {
    wrong_forms = 0;
    visit_integer_forms(visit);
    visit_float_forms(visit);
    assert_int_equal(wrong_forms, 0);
}

static void report(const instruction_form *form, const rig_row *row, const char *what, uint64_t other) {
    const uint64_t *v = row->values;
    print_error("%s: %" PRIX64 " %" PRIX64 " %" PRIX64 " %" PRIX64 " gave %" PRIX64 ", %s %" PRIX64 "\n",
                form->statement, v[1], v[2], v[3], v[4], v[0], what, other);
    wrong_forms++;
}

static double value_of(char type, uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    if (type == 'f') return gh_float_from_bits((uint32_t)bits);
    return type == 'd' ? value : gh_minifloat_decode(type == 'h' ? GH_F16 : GH_BF16, (uint16_t)bits);
}

static bool element_matches(const instruction_form *form, char type, uint64_t actual, uint64_t expected) {
    if (!strchr("hgfd", type)) return actual == expected;
    double x = value_of(type, actual), y = value_of(type, expected);
    if (isnan(y)) return form->any_nan || type == 'd' ? isnan(x) : actual == (type == 'f' ? 0x7FFFFFFF : 0x7FFF);
    bool is_approximate = form->relative > 0 || form->absolute > 0;
    return actual == expected ||
           (is_approximate && isfinite(y) && fabs(x - y) <= form->absolute + form->relative * fabs(y));
}

static bool matches(const instruction_form *form, const rig_row *row, uint64_t expected) {
    if (form->largest_source > 0 && fabs(value_of(form->types[1], row->values[1])) > form->largest_source) return true;
    char type = element_type(form->types[0]);
    unsigned bits = 8 * rig_size(type);
    uint64_t mask = UINT64_MAX >> (64 - bits);
    for (unsigned i = 0; i < element_count(form->types[0]); i++)
        if (!element_matches(form, type, row->values[0] >> i * bits & mask, expected >> i * bits & mask)) return false;
    return true;
}

static void check_values(const instruction_form *form) {
    static rig_row rows[ROWS];
    static uint64_t expected[ROWS];
    make_inputs(form->types, rows, ROWS);
    fesetround(form->host_rounding);
    for (size_t i = 0; i < ROWS; i++) expected[i] = form->expect(form->context, &rows[i].values[1]);
    fesetround(FE_TONEAREST);
    for (gh_vector_level level = GH_BASELINE; level <= gh_best_vector_level(); level++) {
        assert_ok(rig_run(level, form->statement, form->types, rows, ROWS));
        for (size_t i = 0; i < ROWS; i++) {
            if (matches(form, &rows[i], expected[i])) continue;
            report(form, &rows[i], "not", expected[i]);
            return;
        }
    }
}

TEST(each_form_gives_what_the_host_does) { visit_forms(check_values); }

static uint64_t bytes_of(uint8_t marks) {
    uint64_t mask = 0;
    for (unsigned i = 0; i < 8; i++) mask |= (marks >> i & 1) * (UINT64_C(0xFF) << 8 * i);
    return mask;
}

// Rows come in pairs that differ only in their undefined bytes, so what is called defined must be the same in both.
static void check_definedness(const instruction_form *form) {
    static rig_row rows[ROWS_WITH_UNDEFINED];
    make_inputs(form->types, rows, ROWS_WITH_UNDEFINED);
    uint64_t seed = 2;
    for (size_t i = 0; i < ROWS_WITH_UNDEFINED; i += 2) {
        for (size_t j = 1; form->types[j]; j++) {
            uint64_t bits = gh_rng_next(&seed);
            uint8_t marks = (uint8_t)(bits & 1   ? 0
                                      : bits & 2 ? bits >> 8
                                                 : 1U << (bits >> 8) % rig_size(form->types[j]));
            rows[i].undefined[j] = rows[i + 1].undefined[j] = marks;
            rows[i + 1].values[j] = (rows[i].values[j] & ~bytes_of(marks)) | (rows[i + 1].values[j] & bytes_of(marks));
        }
    }
    assert_ok(rig_run(gh_best_vector_level(), form->statement, form->types, rows, ROWS_WITH_UNDEFINED));
    for (size_t i = 0; i < ROWS_WITH_UNDEFINED; i++) {
        if (!((rows[i].values[0] ^ rows[i ^ 1].values[0]) & ~bytes_of(rows[i].undefined[0]))) continue;
        report(form, &rows[i], "called defined where it could be", rows[i ^ 1].values[0]);
        return;
    }
}

TEST(defined_results_do_not_depend_on_undefined_sources) { visit_forms(check_definedness); }

static void assert_refused(const char *const (*cases)[2], size_t count, gh_kind kind) {
    for (size_t i = 0; i < count; i++) {
        rig_row rows[EMU_LANES] = {0};
        gh_status status = rig_run(GH_BASELINE, cases[i][0], cases[i][1], rows, EMU_LANES);
        if (!status) fail_msg("%s ran", cases[i][0]);
        assert_fails(status, kind, "");
    }
}

TEST(what_is_not_implemented_is_refused) {
    static const char *const cases[][2] = {
        {"add.fast.s32 d, a, b", "iii"},
        {"add.sat.u32 d, a, b", "iii"},
        {"add.rz.f16 d, a, b", "hhh"},
        {"add.ftz.f64 d, a, b", "ddd"},
        {"add.s32 d, a, b, c", "iiii"},
        {"mul.wide.s64 d, a, b", "lll"},
        {"setp.ltu.s32 d, a, b", "pii"},
        {"fma.rn.oob.f16 d, a, b, c", "hhhh"},
        {"cvt.rn.s32.u32 d, a", "ii"},
        {"cvt.rs.f16x2.f32 d, a, b, c", "Hffi"},
        {"cvt.rn.satfinite.s2f6x2.f32 d, a, b", "sff"},
        {"vadd2.u32.u32.u32 d, a.h40, b, c", "iiii"},
    };
    assert_refused(cases, GH_COUNT(cases), GH_UNSUPPORTED);
}

TEST(what_is_plainly_invalid_is_a_compile_error) {
    static const char *const cases[][2] = {
        {"add.s32 d, a", "ii"},     {"add.s64 d, a, b", "lli"},         {"add.s32 1, a, b", "iii"},
        {"mul.s32 d, a, b", "iii"}, {"div.f32 d, a, b", "fff"},         {"fma.f32 d, a, b, c", "ffff"},
        {"sin.f32 d, a", "ff"},     {"cvt.s32.f32 d, a", "if"},         {"cvt.f32.f64 d, a", "fd"},
        {"cvt.f32.s32 d, a", "fi"}, {"shfl.idx.b32 d, a, 0, 31", "ii"},
    };
    assert_refused(cases, GH_COUNT(cases), GH_COMPILE_ERROR);
}

static void assert_current(const char *path, gh_text *expected) {
    if (getenv("GPUHARNESS_UPDATE")) assert_ok(gh_file_write(path, &(gh_bytes){expected->data, expected->length}, 1));
    gh_text actual = {0};
    assert_ok(gh_file_read(path, SIZE_MAX / 2, &actual));
    if (strcmp(actual.data, expected->data) != 0)
        fail_msg("%s is out of date: run this with GPUHARNESS_UPDATE=1", path);
    gh_text_free(&actual);
    gh_text_free(expected);
}

static void list_form(const instruction_form *form) {
    if (form->is_disputed) return;
    const char *precision = form->relative > 0 || form->absolute > 0 ? "approximate"
                            : form->any_nan                          ? "any_nan"
                                                                     : "exact";
    gh_text_printf(&listing, "%s %s %s\n", precision, form->types, form->statement);
}

TEST(the_list_for_comparing_devices_is_current) {
    visit_forms(list_form);
    assert_current("spec/runtime/emu/instructions/forms.txt", &listing);
}

// The page's own words come before its first heading of the second level.
TEST(the_manual_is_current) {
    gh_text page = {0};
    assert_ok(gh_file_read("docs/instructions.md", SIZE_MAX / 2, &page));
    const char *tables = strstr(page.data, "\n## ");
    if (tables) page.length = (size_t)(tables - page.data);
    emu_describe_opcodes(&page);
    assert_current("docs/instructions.md", &page);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_gives_what_the_host_does),
        cmocka_unit_test(defined_results_do_not_depend_on_undefined_sources),
        cmocka_unit_test(what_is_not_implemented_is_refused),
        cmocka_unit_test(what_is_plainly_invalid_is_a_compile_error),
        cmocka_unit_test(the_list_for_comparing_devices_is_current),
        cmocka_unit_test(the_manual_is_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
