#include "runtime/data/compare.h"

#include <math.h>

#include "spec/support/unit.h"

#define ELEMENTS(type, c_type, ...) ((gh_elements){type, (c_type[]){__VA_ARGS__}, GH_COUNT(((c_type[]){__VA_ARGS__}))})
#define F32(...) ELEMENTS(GH_F32, float, __VA_ARGS__)
#define F64(...) ELEMENTS(GH_F64, double, __VA_ARGS__)
#define I64(...) ELEMENTS(GH_I64, int64_t, __VA_ARGS__)
#define OPTIONS(...) (&(gh_compare_options){__VA_ARGS__})

static void assert_differs(gh_status status, const char *message) { assert_fails(status, GH_MISMATCH, message); }

TEST(the_report_has_the_count_the_first_and_the_worst) {
    gh_status status = gh_compare_equal(F32(1, 2.5F, 3, 9, 5.25F, 8), F64(1, 2, 3, 4, 5, 6),
                                        OPTIONS(.name = "y", .shape = (uint64_t[]){2, 3}, .rank = 2));
    assert_non_null(status);
    assert_string_equal(status->message, "4 of 6 elements of \"y\" differ\n"
                                         "first: element 1 at (0, 1) is 2.5, expected 2.0 (off by 0.5)\n"
                                         "worst: element 3 at (1, 0) is 9.0, expected 4.0 (off by 5)\n"
                                         "then:  element 5 at (1, 2) is 8.0, expected 6.0 (off by 2)\n"
                                         "errors lie within (0-1, 0-2); # is a wrong element\n"
                                         "     0\n"
                                         "   0 .#.\n"
                                         "   1 ###");
    assert_true(status->count == 4 && status->has_offset && status->element == 1 && status->byte_offset == 4);
    assert_string_equal(status->buffer, "y");
    gh_report_free(status);
}

TEST(the_tolerance_is_atol_plus_rtol_of_expected) {
    const gh_compare_options *options = OPTIONS(.has_rtol = true, .rtol = 0.25, .has_atol = true, .atol = 1);
    assert_ok(gh_compare_close(F64(11, 5, -1), F64(8, 8, 0), options));
    assert_differs(gh_compare_close(F64(11.000001, 5), F64(8, 8), options),
                   "1 of 2 elements differs (rtol 0.25, atol 1)");
    assert_differs(gh_compare_equal(F64(9), F64(8), options), "off by 1");
}

TEST(rtol_follows_the_actual_type) {
    assert_ok(gh_compare_close(F32(1), F64(1.000019), NULL));
    assert_differs(gh_compare_close(F32(1), F64(1.000021), NULL), "rtol 1e-05");
    assert_differs(gh_compare_close(F64(1.000001), F32(1), NULL), "rtol 1e-12");
    assert_ok(gh_compare_close(ELEMENTS(GH_F16, uint16_t, 0x3C04), F32(1), NULL));
    assert_differs(gh_compare_close(ELEMENTS(GH_F16, uint16_t, 0x3C05), F32(1), NULL), "rtol 0.002");
    assert_differs(gh_compare_close(ELEMENTS(GH_I32, int32_t, 1000001), F64(1000000), NULL), "off by 1");
}

TEST(atol_follows_the_rms_of_the_finite_values_at_any_scale) {
    static const double scales[] = {1, 1e-6, 1e200, 1e-200};
    for (size_t i = 0; i < GH_COUNT(scales); i++) {
        double s = scales[i]; // the root mean square of 3, 4, 0 and 0 is 2.5
        gh_elements expected = F64(3 * s, 4 * s, 0, 0, INFINITY);
        assert_ok(gh_compare_close(F64(3 * s, 4 * s, 0, 2.4e-12 * s, INFINITY), expected, NULL));
        assert_differs(gh_compare_close(F64(3 * s, 4 * s, 0, 2.6e-12 * s, INFINITY), expected, NULL), "element 3");
    }
}

TEST(a_masks_values_do_not_widen_atol) {
    static const double masks[] = {-1e4, -65504, -1e9, -3.4028234663852886e38, 1e300};
    for (size_t i = 0; i < GH_COUNT(masks); i++) {
        double m = masks[i]; // the second is added to a score; the root mean square of the rest is 2.5
        gh_elements expected = F64(m, m + 3, 3, 4, 0, 0, 1e307);
        assert_ok(gh_compare_close(F64(m, m + 3, 3, 4, 0, 2.4e-12, 1e307), expected, NULL));
        assert_differs(gh_compare_close(F64(m, m + 3, 3, 4, 0, 2.6e-12, 1e307), expected, NULL), "element 5");
    }
    assert_differs(gh_compare_close(F32(-1e9F, 1), F32(-1e9F, 0), NULL), "look like a mask");
    assert_differs(gh_compare_close(F32(9, -1e9F, -2e9F), F32(1, -1e9F, -2e9F), NULL), "atol 1e-05");
    assert_differs(gh_compare_close(F32(60.01F, -1e4F), F32(60, -1e4F), NULL), "atol 0.0006");
    assert_differs(gh_compare_close(F32(1.001F, -1250), F32(1, -1250), NULL), "atol 1e-05");
}

TEST(a_peak_is_no_mask) {
    assert_ok(gh_compare_close(F32(16384, 2e-4F, 0), F64(16384, 0, 0), NULL));
    assert_ok(gh_compare_close(F32(16384, -16384, 1.001F), F64(16384, -16384, 1), NULL));
    assert_ok(gh_compare_close(F32(-16384, 2e-4F), F64(-16384, 1e-12), NULL));
    assert_ok(gh_compare_close(F32(-900, 1e-3F), F64(-900, 0), NULL));
    assert_ok(gh_compare_close(F32(-1e6F, 0.1F), F64(-1e6, 0), NULL));
}

static double largest_accepted_error(double large) {
    double low = 0, high = 1e30;
    for (int step = 0; step < 200; step++) {
        double error = (low + high) / 2;
        gh_status status = gh_compare_close(F64(large, 1, error), F64(large, 1, 0), NULL);
        *(status ? &high : &low) = error;
        gh_report_free(status);
    }
    return low;
}

TEST(atol_has_no_cliff_where_a_value_becomes_a_mask) {
    static const double starts[] = {-100, 1e8};
    for (size_t i = 0; i < GH_COUNT(starts); i++) {
        double large = starts[i], before = largest_accepted_error(large);
        for (int step = 0; step < 100; step++) {
            large *= 1.04;
            double now = largest_accepted_error(large);
            assert_true(fabs(now - before) < 0.1 * 1e-12 * fabs(large));
            before = now;
        }
        assert_true(before < 1e-12);
    }
}

TEST(an_infinity_matches_only_itself) {
    const gh_compare_options *loose = OPTIONS(.has_rtol = true, .rtol = 1e300, .has_atol = true, .atol = 1e300);
    assert_ok(gh_compare_close(F32(INFINITY, -INFINITY), F64(INFINITY, -INFINITY), NULL));
    assert_differs(gh_compare_close(F64(1, INFINITY, INFINITY), F64(INFINITY, -INFINITY, 1e300), loose), "3 of 3");
}

TEST(a_nan_matches_only_a_nan_and_only_on_request) {
    assert_differs(gh_compare_close(F32(NAN), F32(NAN), NULL), "equal_nan = true");
    assert_ok(gh_compare_equal(F32(NAN, -0.0F), F64(-NAN, 0), OPTIONS(.equal_nan = true)));
    assert_differs(gh_compare_close(F32(NAN, 1), F32(1, NAN), OPTIONS(.equal_nan = true)), "2 of 2");
    assert_differs(gh_compare_close(ELEMENTS(GH_F32, uint32_t, UINT32_MAX), F32(1), NULL), "nothing has written");
}

TEST(wide_integers_are_compared_exactly) {
    assert_ok(gh_compare_equal(I64(INT64_MAX, INT64_MIN), I64(INT64_MAX, INT64_MIN), NULL));
    assert_differs(gh_compare_equal(I64(INT64_MAX), I64(INT64_MAX - 1), NULL), "(off by 1)");
    assert_differs(gh_compare_equal(I64((INT64_C(1) << 53) + 1), F64(0x1p53), NULL), "9007199254740993");
    assert_differs(gh_compare_equal(ELEMENTS(GH_U64, uint64_t, UINT64_MAX), I64(-1), NULL), "18446744073709551615");
    assert_ok(gh_compare_close(I64(INT64_MAX), I64(INT64_MAX - 2), OPTIONS(.has_atol = true, .atol = 2)));
}

TEST(one_wrong_element_is_found_wherever_it_lies) {
    enum { COUNT = 1100 };
    static float actual[COUNT], expected[COUNT];
    for (size_t wrong = 0; wrong < COUNT; wrong++) {
        actual[wrong] = wrong % 2 ? 1e-30F : NAN;
        gh_status status =
            gh_compare_close((gh_elements){GH_F32, actual, COUNT}, (gh_elements){GH_F32, expected, COUNT}, NULL);
        assert_true(status && status->count == 1 && status->element == (int64_t)wrong);
        gh_report_free(status);
        actual[wrong] = 0;
    }
}

TEST(lengths_must_agree) {
    assert_differs(gh_compare_close(F32(1, 2), F32(1), OPTIONS(.name = "y")), "\"y\": the length is 2, expected 1");
    assert_ok(gh_compare_close((gh_elements){.type = GH_F32}, (gh_elements){.type = GH_I8}, NULL));
}

TEST(bad_options_are_refused_even_when_all_is_equal) {
    assert_fails(gh_compare_close(F32(1), F32(1), OPTIONS(.has_rtol = true, .rtol = NAN)), GH_INVALID_ARGUMENT, "rtol");
    assert_fails(gh_compare_close(F32(1), F32(1), OPTIONS(.has_atol = true, .atol = -1)), GH_INVALID_ARGUMENT, "atol");
    assert_fails(gh_compare_equal(F32(1), F32(1), OPTIONS(.shape = (uint64_t[]){2, 3}, .rank = 2)), GH_INVALID_ARGUMENT,
                 "the shape (2, 3) does not match 1 elements");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_report_has_the_count_the_first_and_the_worst),
        cmocka_unit_test(the_tolerance_is_atol_plus_rtol_of_expected),
        cmocka_unit_test(rtol_follows_the_actual_type),
        cmocka_unit_test(atol_follows_the_rms_of_the_finite_values_at_any_scale),
        cmocka_unit_test(a_masks_values_do_not_widen_atol),
        cmocka_unit_test(a_peak_is_no_mask),
        cmocka_unit_test(atol_has_no_cliff_where_a_value_becomes_a_mask),
        cmocka_unit_test(an_infinity_matches_only_itself),
        cmocka_unit_test(a_nan_matches_only_a_nan_and_only_on_request),
        cmocka_unit_test(wide_integers_are_compared_exactly),
        cmocka_unit_test(one_wrong_element_is_found_wherever_it_lies),
        cmocka_unit_test(lengths_must_agree),
        cmocka_unit_test(bad_options_are_refused_even_when_all_is_equal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
