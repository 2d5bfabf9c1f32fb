#include "runtime/data/number.h"

#include <math.h>

#include "runtime/base/rng.h"
#include "spec/support/unit.h"

static uint64_t stored(gh_type type, gh_number number) {
    uint64_t bits = 0;
    assert_ok(gh_number_store(type, number, &bits));
    return bits;
}

static void assert_refused(gh_type type, gh_number number, const char *message) {
    uint64_t bits = 7;
    assert_fails(gh_number_store(type, number, &bits), GH_INVALID_ARGUMENT, message);
    assert_int_equal(bits, 7);
}

TEST(integers_must_fit) {
    assert_int_equal(stored(GH_I8, gh_integer(-128)), 0x80);
    assert_int_equal(stored(GH_U32, gh_integer(UINT32_MAX)), UINT32_MAX);
    assert_refused(GH_I8, gh_integer(128), "128 does not fit i8 (-128 to 127)");
    assert_refused(GH_I16, gh_integer(-32769), "(-32768 to 32767)");
    assert_refused(GH_U8, gh_integer(300), "300 does not fit u8 (0 to 255)");
    assert_refused(GH_U32, gh_integer(-1), "(0 to 4294967295)");
}

TEST(an_integral_float_serves_as_an_integer) {
    assert_int_equal(stored(GH_I16, gh_real(-3)), 0xFFFD);
    assert_int_equal(stored(GH_U8, gh_real(-0.0)), 0);
    assert_int_equal(stored(GH_I64, gh_real(-0x1p63)), UINT64_C(1) << 63);
    assert_int_equal(stored(GH_U64, gh_real(0x1p63)), UINT64_C(1) << 63);
    assert_refused(GH_I64, gh_real(0x1p63), "does not fit i64");
    assert_refused(GH_U64, gh_real(0x1p64), "does not fit u64");
    assert_refused(GH_U64, gh_real(-1), "does not fit u64");
    assert_refused(GH_I32, gh_real(1.5), "1.5 does not fit i32: it is not an integer");
    assert_refused(GH_I32, gh_real(NAN), "not an integer");
    assert_refused(GH_I32, gh_real(-INFINITY), "-inf does not fit");
}

TEST(u64_and_ptr_take_the_bits_of_a_negative_integer) {
    assert_int_equal(stored(GH_U64, gh_integer(-1)), UINT64_MAX);
    assert_int_equal(stored(GH_PTR, gh_integer(INT64_MIN)), UINT64_C(1) << 63);
    assert_int_equal(gh_number_load(GH_U64, &(uint64_t){UINT64_MAX}).integer, -1);
}

TEST(an_argument_may_fit_signed_or_unsigned) {
    uint32_t bits = 0;
    assert_ok(gh_number_store_argument(GH_U32, gh_integer(INT32_MIN), &bits));
    assert_int_equal(bits, 0x80000000);
    assert_ok(gh_number_store_argument(GH_I32, gh_real(UINT32_MAX), &bits));
    assert_int_equal(bits, UINT32_MAX);
    assert_fails(gh_number_store_argument(GH_U32, gh_integer(INT64_C(1) << 32), &bits), GH_INVALID_ARGUMENT,
                 "(-2147483648 to 4294967295)");
}

TEST(floats_are_rounded_once) {
    // Each is just past a tie, and would become that tie by way of a wider float.
    assert_int_equal(stored(GH_F16, gh_real(0x1.002000001p0)), 0x3C01);
    assert_int_equal(stored(GH_F32, gh_integer(0x1000001000000001)), 0x5D800001);
    assert_int_equal(stored(GH_F32, gh_integer(-0x1000001000000001)), 0xDD800001);
    assert_int_equal(stored(GH_BF16, gh_integer(0x1010000000000001)), 0x5D81);
    assert_int_equal(stored(GH_F32, gh_real(1e300)), 0x7F800000);
}

TEST(every_type_loads_what_was_stored_at_any_alignment) {
    for (gh_type type = 0; type < GH_TYPE_COUNT; type++) {
        _Alignas(8) char memory[24] = {0};
        int value = gh_type_is_float(type) || gh_type_is_signed_integer(type) ? -96 : 200;
        if (type == GH_F6E2M3 || type == GH_F6E3M2 || type == GH_F4E2M1) value = -6;
        // This one has only powers of two, so no sign and no zero.
        if (type == GH_F8E8M0) value = 64;
        double of_no_bits = type == GH_F8E8M0 ? 0x1p-127 : 0;
        char *second = memory + 1 + gh_type_size(type);
        assert_ok(gh_number_store(type, gh_integer(value), second));
        gh_number loaded = gh_number_load(type, second);
        assert_int_equal(loaded.is_integer, !gh_type_is_float(type));
        double doubles[2];
        gh_elements_to_doubles(type, memory + 1, 2, doubles);
        assert_true(gh_number_to_double(loaded) == value && doubles[0] == of_no_bits && doubles[1] == value);
    }
}

TEST(doubles_print_as_in_python) {
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0.1, "0.1"},         {3, "3.0"},         {-0.0, "-0.0"},
        {100000, "100000.0"}, {1e16, "1e+16"},    {1e-4, "0.0001"},
        {2.5e-5, "2.5e-05"},  {5e-324, "5e-324"}, {0.1 + 0.2, "0.30000000000000004"},
        {-INFINITY, "-inf"},  {-NAN, "nan"},
    };
    for (size_t i = 0; i < GH_COUNT(cases); i++) {
        assert_string_equal(gh_number_format(gh_real(cases[i].value)).text, cases[i].text);
    }
}

TEST(elements_print_with_the_digits_of_their_type) {
    assert_string_equal(gh_element_format(GH_F32, &(float){0.1F}).text, "0.1");
    assert_string_equal(gh_element_format(GH_F16, &(uint16_t){0x3555}).text, "0.3333");
    assert_string_equal(gh_element_format(GH_F16, &(uint16_t){0x7BFF}).text, "65504.0");
    assert_string_equal(gh_element_format(GH_I64, &(int64_t){INT64_MIN}).text, "-9223372036854775808");
    assert_string_equal(gh_element_format(GH_U64, &(uint64_t){UINT64_MAX}).text, "18446744073709551615");
    assert_string_equal(gh_element_format(GH_PTR, &(uint64_t){0xABC00}).text, "0xabc00");
}

TEST(any_double_reads_back) {
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        double value = ldexp(gh_rng_fraction(&seed) - 0.5, i % 2 ? i % 90 - 20 : i - 1000);
        assert_true(strtod(gh_number_format(gh_real(value)).text, NULL) == value);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_must_fit),
        cmocka_unit_test(an_integral_float_serves_as_an_integer),
        cmocka_unit_test(u64_and_ptr_take_the_bits_of_a_negative_integer),
        cmocka_unit_test(an_argument_may_fit_signed_or_unsigned),
        cmocka_unit_test(floats_are_rounded_once),
        cmocka_unit_test(every_type_loads_what_was_stored_at_any_alignment),
        cmocka_unit_test(doubles_print_as_in_python),
        cmocka_unit_test(elements_print_with_the_digits_of_their_type),
        cmocka_unit_test(any_double_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
