#include <math.h>

#include "runtime/core/memory/zones.h"
#include "runtime/data/number.h"
#include "spec/support/unit.h"

enum { SERIALS = 20000, DISTINCT_IN_A_ROW = 126 };

TEST(wide_floats_are_nans_and_arithmetic_changes_them) {
    for (uint64_t serial = 0; serial < SERIALS; serial++) {
        for (gh_type type = 0; type < GH_TYPE_COUNT; type++) {
            uint64_t pattern = gh_zone_pattern(type, serial);
            size_t size = gh_type_size(type);
            for (size_t at = 0; gh_type_is_float(type) && size > 1 && at < sizeof pattern; at += size) {
                assert_true(isnan(gh_number_load(type, (uint8_t *)&pattern + at).real));
            }
        }
        // IEEE 754: a NaN is quiet if the top bit of its fraction is set.
        assert_false(gh_zone_pattern(GH_F64, serial) >> 51 & 1);
    }
}

TEST(neighbours_differ_in_every_element) {
    static const gh_type types[] = {GH_U8, GH_F16, GH_F32, GH_F64};
    for (size_t i = 0; i < GH_COUNT(types); i++) {
        size_t size = gh_type_size(types[i]);
        for (uint64_t serial = 0; serial < SERIALS; serial += 37) {
            uint64_t pattern = gh_zone_pattern(types[i], serial);
            for (uint64_t later = 1; later < DISTINCT_IN_A_ROW; later++) {
                uint64_t other = gh_zone_pattern(types[i], serial + later);
                for (size_t at = 0; at < sizeof pattern; at += size) {
                    assert_memory_not_equal((uint8_t *)&pattern + at, (uint8_t *)&other + at, size);
                }
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_floats_are_nans_and_arithmetic_changes_them),
        cmocka_unit_test(neighbours_differ_in_every_element),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
