// Moments against plain vectors, over enough slots to need several levels of their tree.
#include "runtime/base/rng.h"
#include "runtime/core/state/clock.h"
#include "spec/support/unit.h"

enum { OWNERS = 40, JOINS = 4000 };

TEST(joins_give_the_greatest_ticks) {
    static uint64_t ticks[OWNERS][OWNERS];
    gh_moment moments[OWNERS], kept = {0};
    uint64_t random = 0, kept_ticks[OWNERS] = {0};
    for (uint32_t i = 0; i < OWNERS; i++) moments[i] = (gh_moment){.slot = i * i * i / 4 + i, .tick = ticks[i][i] = 1};
    for (int turn = 0; turn < JOINS; turn++) {
        size_t known = 2 + (size_t)turn * (OWNERS - 1) / JOINS;
        size_t to = gh_rng_next(&random) % known, from = gh_rng_next(&random) % known;
        if (turn % 7 == 0) {
            gh_moment_assign(&kept, &moments[to]);
            memcpy(kept_ticks, ticks[to], sizeof kept_ticks);
        }
        gh_moment_join(&moments[to], &moments[from]);
        for (size_t i = 0; i < OWNERS; i++) ticks[to][i] = GH_MAX(ticks[to][i], ticks[from][i]);
        ticks[to][to] = ++moments[to].tick;
        for (size_t i = 0; i < OWNERS; i++) {
            assert_int_equal(gh_moment_tick_of(&moments[to], moments[i].slot), ticks[to][i]);
            assert_int_equal(gh_moment_tick_of(&moments[from], moments[i].slot), ticks[from][i]);
            assert_int_equal(gh_moment_tick_of(&kept, moments[i].slot), kept_ticks[i]);
        }
    }
    for (size_t i = 0; i < OWNERS; i++) gh_moment_free(&moments[i]);
    gh_moment_free(&kept);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(joins_give_the_greatest_ticks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
