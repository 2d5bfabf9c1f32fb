#include "runtime/data/minifloat.h"

#include <math.h>

#include "spec/runtime/data/minifloat/toolkit.h"
#include "spec/support/unit.h"

static const gh_type types[] = {GH_F16, GH_BF16, GH_F8E4M3, GH_F8E5M2};

static uint32_t code_count(gh_type type) { return 1U << 8 * gh_type_size(type); }

// NaNs count as one value, since the toolkit's differ from type to type.
static void assert_same_code(gh_type type, double input, uint16_t actual, uint16_t expected) {
    if (actual == expected || (isnan(toolkit_decode(type, actual)) && isnan(toolkit_decode(type, expected)))) return;
    fail_msg("%a as %s: 0x%x, expected 0x%x", input, gh_type_names[type], actual, expected);
}

// The value half way from `code` to the next one out; past the largest value, the gaps go on as before.
static double tie_after(gh_type type, uint16_t code) {
    double value = toolkit_decode(type, code), next = toolkit_decode(type, code + 1);
    return isfinite(next) ? (value + next) / 2 : value + (value - toolkit_decode(type, code - 1)) / 2;
}

// Calls `check` on every value of the type and every tie, and on what `step` finds on either side of each.
static void at_every_edge(gh_type type, double (*step)(double, double), void (*check)(gh_type, double)) {
    static const double far[] = {INFINITY, -INFINITY, NAN, 3.4e38, -3.4e38, 1e300, -1e300, 1e-300, -5e-324};
    for (size_t i = 0; i < GH_COUNT(far); i++) check(type, far[i]);
    for (uint32_t code = 0; code < code_count(type); code++) {
        if (!isfinite(toolkit_decode(type, code))) continue;
        const double edges[] = {toolkit_decode(type, code), tie_after(type, code)};
        for (size_t i = 0; i < GH_COUNT(edges); i++) {
            check(type, edges[i]);
            check(type, step(edges[i], INFINITY));
            check(type, step(edges[i], -INFINITY));
        }
    }
}

static double next_float(double value, double toward) { return nextafterf((float)value, (float)toward); }

TEST(every_code_decodes_as_in_the_toolkit) {
    for (size_t i = 0; i < GH_COUNT(types); i++) {
        for (uint32_t code = 0; code < code_count(types[i]); code++) {
            float actual = (float)gh_minifloat_decode(types[i], code), expected = toolkit_decode(types[i], code);
            if (isnan(actual) && isnan(expected)) continue;
            assert_int_equal(gh_float_bits(actual), gh_float_bits(expected));
        }
    }
}

static void check_nearest(gh_type type, double value) {
    for (int saturate = 0; saturate <= (gh_type_size(type) == 1); saturate++) {
        assert_same_code(type, value, gh_minifloat_encode(type, value, GH_ROUND_NEAREST_EVEN, saturate),
                         toolkit_encode_double(type, value, saturate));
    }
}

TEST(doubles_round_to_nearest_as_in_the_toolkit) {
    for (size_t i = 0; i < GH_COUNT(types); i++) at_every_edge(types[i], nextafter, check_nearest);
}

static void check_modes(gh_type type, double input) {
    static const gh_rounding modes[] = {[TOOLKIT_RN] = GH_ROUND_NEAREST_EVEN,
                                        [TOOLKIT_RZ] = GH_ROUND_TOWARD_ZERO,
                                        [TOOLKIT_RD] = GH_ROUND_DOWN,
                                        [TOOLKIT_RU] = GH_ROUND_UP};
    float value = (float)input;
    for (toolkit_rounding mode = TOOLKIT_RN; mode <= TOOLKIT_RU; mode++) {
        assert_same_code(type, value, gh_minifloat_encode(type, value, modes[mode], false),
                         toolkit_encode_float(type, value, mode));
    }
    uint16_t quick = type == GH_F16 ? gh_f16_from_float(value) : gh_bf16_from_float(value);
    assert_int_equal(quick, toolkit_encode_float(type, value, TOOLKIT_RN));
}

TEST(floats_round_in_each_mode_as_in_the_toolkit) {
    at_every_edge(GH_F16, next_float, check_modes);
    at_every_edge(GH_BF16, next_float, check_modes);
}

TEST(saturation_stops_at_the_largest_finite_value) {
    assert_int_equal(gh_minifloat_encode(GH_F16, INFINITY, GH_ROUND_NEAREST_EVEN, true), 0x7BFF);
    assert_int_equal(gh_minifloat_encode(GH_F16, -65505, GH_ROUND_DOWN, true), 0xFBFF);
    assert_int_equal(gh_minifloat_encode(GH_BF16, 1e300, GH_ROUND_UP, true), 0x7F7F);
    assert_int_equal(gh_minifloat_encode(GH_F16, -NAN, GH_ROUND_NEAREST_EVEN, true), 0x7FFF);
    assert_int_equal(gh_minifloat_encode(GH_F8E5M2, NAN, GH_ROUND_NEAREST_EVEN, true), 0x7F);
}

TEST(tf32_keeps_ten_bits_of_an_f32) {
    assert_int_equal(gh_tf32_encode(0x1.002p0, GH_ROUND_NEAREST_EVEN, false), gh_float_bits(1));
    assert_int_equal(gh_tf32_encode(0x1.002p0, GH_ROUND_NEAREST_AWAY, false), gh_float_bits(0x1.004p0F));
    assert_int_equal(gh_tf32_encode(-0x1.007p0, GH_ROUND_TOWARD_ZERO, false), gh_float_bits(-0x1.004p0F));
    assert_int_equal(gh_tf32_encode(0x1.8p-137, GH_ROUND_NEAREST_EVEN, false), gh_float_bits(0x1p-136F));
    assert_int_equal(gh_tf32_encode(0x1.FFFp127, GH_ROUND_NEAREST_AWAY, false), gh_float_bits(INFINITY));
    assert_int_equal(gh_tf32_encode(0x1.FFFp127, GH_ROUND_NEAREST_AWAY, true), gh_float_bits(0x1.FFCp127F));
    assert_true(isnan(gh_float_from_bits(gh_tf32_encode(NAN, GH_ROUND_TOWARD_ZERO, false))));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_decodes_as_in_the_toolkit),
        cmocka_unit_test(doubles_round_to_nearest_as_in_the_toolkit),
        cmocka_unit_test(floats_round_in_each_mode_as_in_the_toolkit),
        cmocka_unit_test(saturation_stops_at_the_largest_finite_value),
        cmocka_unit_test(tf32_keeps_ten_bits_of_an_f32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
