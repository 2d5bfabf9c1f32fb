#include "runtime/data/random.h"

#include <float.h>
#include <math.h>

#include "spec/support/unit.h"

enum { COUNT = 20000 };

static uint64_t memory[COUNT];
static double values[COUNT];

typedef struct summary {
    double lowest, highest, mean;
} summary;

static summary fill(gh_type type, gh_random_options options) {
    assert_ok(gh_random_fill(type, memory, COUNT, &options));
    gh_elements_to_doubles(type, memory, COUNT, values);
    summary found = {INFINITY, -INFINITY, 0};
    for (size_t i = 0; i < COUNT; i++) {
        found =
            (summary){fmin(found.lowest, values[i]), fmax(found.highest, values[i]), found.mean + values[i] / COUNT};
    }
    return found;
}

static gh_random_options between(gh_number min, gh_number max) {
    return (gh_random_options){.has_min = true, .has_max = true, .min = min, .max = max};
}

static void assert_refused(gh_type type, gh_random_options options, const char *message) {
    assert_fails(gh_random_fill(type, memory, 1, &options), GH_INVALID_ARGUMENT, message);
}

TEST(the_values_are_those_of_splitmix64) {
    // The generator's published first outputs from state 0.
    static const uint64_t outputs[] = {0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F};
    fill(GH_U64, between(gh_integer(0), gh_integer(-1)));
    assert_memory_equal(memory, outputs, sizeof outputs);
    fill(GH_F64, (gh_random_options){0});
    for (size_t i = 0; i < GH_COUNT(outputs); i++) assert_true(values[i] == (double)(outputs[i] >> 12) * 0x1p-51 - 1);
}

TEST(each_type_covers_its_default_range) {
    for (gh_type type = 0; type < GH_TYPE_COUNT; type++) {
        summary found = fill(type, (gh_random_options){.seed = type});
        if (type == GH_F8E8M0) {
            assert_true(found.lowest > 0 && found.lowest < 0.01 && found.highest == 0.5);
        } else if (type == GH_F4E2M1) {
            assert_true(found.lowest == -1 && found.highest == 0.5);
        } else if (gh_type_is_float(type)) {
            assert_true(found.lowest >= -1 && found.lowest < -0.99 && found.highest < 1 && found.highest >= 0.875);
            assert_true(fabs(found.mean) < 0.02);
        } else {
            assert_int_equal((int)found.lowest, type == GH_I8 ? -128 : 0);
            assert_int_equal((int)found.highest, type == GH_I8 ? 127 : type == GH_U8 ? 255 : 100);
            assert_true(fabs(found.mean - (found.lowest + found.highest) / 2) < 2);
        }
    }
}

TEST(rounding_never_leaves_the_range) {
    summary f16 = fill(GH_F16, between(gh_real(1.0001), gh_real(1 + 0x3p-10)));
    assert_true(f16.lowest == 1 + 0x1p-10 && f16.highest == 1 + 0x2p-10);
    summary f32 = fill(GH_F32, between(gh_real(-1 - 0x2p-23), gh_integer(-1)));
    assert_true(f32.lowest == -1 - 0x2p-23 && f32.highest == -1 - 0x1p-23);
    summary e4m3 = fill(GH_F8E4M3, between(gh_integer(-448), gh_integer(448)));
    assert_true(e4m3.lowest == -448 && e4m3.highest == 416);
    assert_true(fill(GH_BF16, between(gh_real(-1e-39), gh_integer(0))).highest < 0);
}

TEST(the_widest_ranges_do_not_overflow) {
    summary f64 = fill(GH_F64, between(gh_real(-DBL_MAX), gh_real(DBL_MAX)));
    assert_true(f64.lowest < -1e308 && f64.highest > 1e308 && fabs(f64.mean) < 1e307);
    summary i64 = fill(GH_I64, between(gh_integer(INT64_MIN), gh_integer(INT64_MAX)));
    assert_true(i64.lowest < -9e18 && i64.highest > 9e18);
}

TEST(a_seed_repeats_at_any_length_and_alignment) {
    char shorter[1 + 37 * sizeof(float)];
    assert_ok(gh_random_fill(GH_F32, shorter + 1, 37, &(gh_random_options){.seed = 5}));
    fill(GH_F32, (gh_random_options){.seed = 5});
    assert_memory_equal(shorter + 1, memory, sizeof shorter - 1);
    fill(GH_F32, (gh_random_options){.seed = 6});
    assert_null(memmem(memory, COUNT * sizeof(float), shorter + 1, 2 * sizeof(float)));
}

TEST(bad_bounds_are_refused) {
    assert_refused(GH_U8, between(gh_integer(0), gh_integer(256)), "max: 256 does not fit u8");
    assert_refused(GH_I32, between(gh_real(0.5), gh_integer(9)), "min: 0.5 does not fit i32");
    assert_refused(GH_I32, (gh_random_options){.has_min = true, .min = gh_integer(200)},
                   "min (200) is above max (100)");
    assert_refused(GH_F16, between(gh_integer(0), gh_real(1e5)), "largest finite value is 65504.0");
    assert_refused(GH_F32, between(gh_real(NAN), gh_integer(1)), "min: nan does not fit f32");
    assert_refused(GH_F64, between(gh_integer(2), gh_integer(2)), "no f64 is at least min (2.0) and below max (2.0)");
    assert_refused(GH_BF16, between(gh_real(1.001), gh_real(1.002)), "no bf16");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_values_are_those_of_splitmix64),
        cmocka_unit_test(each_type_covers_its_default_range),
        cmocka_unit_test(rounding_never_leaves_the_range),
        cmocka_unit_test(the_widest_ranges_do_not_overflow),
        cmocka_unit_test(a_seed_repeats_at_any_length_and_alignment),
        cmocka_unit_test(bad_bounds_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
