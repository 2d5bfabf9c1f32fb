// Host threads, seeds and sparse memory, through the backend alone.
#include "spec/support/emu_rig.h"
#include "spec/support/unit.h"

// Enough blocks that a second thread joins in, with a race between two of them and a stray store in the last.
TEST(threads_find_what_one_does) {
    static const char ptx[] =
        ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p0, .param .u64 p1) {\n"
        ".reg .u64 a, sums; .reg .u32 i, t, v; .reg .pred p; ld.param.u64 a, [p0]; ld.param.u64 sums, [p1];\n"
        "mov.u32 t, %tid.x; mad.wide.u32 sums, t, 4, sums; red.global.add.u32 [sums], t;\n"
        "mad.lo.u32 i, %ctaid.x, 64, t; setp.eq.u32 p, i, 90000; selp.u32 i, 5, i, p; mad.wide.u32 a, i, 4, a;\n"
        "st.global.u32 [a], %ctaid.x;\n}\n";
    enum { THREADS = 64, MANY_BLOCKS = 4000 };
    for (int threads = 1; threads <= 4; threads += 3) {
        uint32_t sums[THREADS] = {0};
        rig r = rig_open(GH_CHECK_ALL, threads);
        gh_memory out = rig_put(&r, "out", NULL, 4 * (THREADS * MANY_BLOCKS - 3)),
                  totals = rig_put(&r, "sums", sums, sizeof sums);
        rig_load(&r, ptx);
        assert_ok(
            rig_launch(&r, "k", (rig_shape){{MANY_BLOCKS}, {THREADS}, 0}, (uint64_t[]){out.address, totals.address}));
        assert_int_equal(r.findings.count, 2);
        const gh_report *stray = r.findings.items[0], *race = r.findings.items[1];
        assert_true(stray->kind == GH_OOB_WRITE && stray->count == 3 && stray->thread[0] == THREADS - 3);
        assert_true(race->kind == GH_DATA_RACE && race->byte_offset == 20 && race->other->block[0] == 90000 / THREADS);
        rig_read(&r, sums, NULL, totals.address, sizeof sums);
        for (uint32_t t = 0; t < THREADS; t++) assert_int_equal(sums[t], t * MANY_BLOCKS);
        rig_close(&r);
    }
}

// By the time of the second line's additions the counters are crowded, and one block stores to them after that.
TEST(gathered_additions_still_race_with_a_store) {
    static const char ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p0) {\n"
                              ".reg .u64 a; .reg .u32 b; .reg .pred p; ld.param.u64 a, [p0]; mov.u32 b, %ctaid.x;\n"
                              "setp.eq.u32 p, b, 30000; @p st.global.u32 [a], 7;\n"
                              "setp.lt.u32 p, b, 4000; @p red.global.add.u32 [a], 2;\n"
                              "@!p red.global.add.u32 [a], 1;\n}\n";
    for (int threads = 1; threads <= 2; threads++) {
        uint32_t counter = 0, lines = 0;
        rig r = rig_open(GH_CHECK_ALL, threads);
        gh_memory buffer = rig_put(&r, "counter", &counter, sizeof counter);
        rig_load(&r, ptx);
        assert_ok(rig_launch(&r, "k", (rig_shape){{60000}, {1}, 0}, &buffer.address));
        GH_EACH (finding, &r.findings) lines |= 1U << (*finding)->line | 1U << (*finding)->other->line;
        assert_int_equal(lines & (1 << 6 | 1 << 8), 1 << 6 | 1 << 8);
        rig_close(&r);
    }
}

// Each thread draws a ticket, and writes its own number at that place.
static uint64_t first_warp_for(uint64_t seed) {
    static const char ptx[] =
        ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p0) {\n"
        ".reg .u64 a; .reg .u32 i, t; ld.param.u64 a, [p0]; atom.global.add.u32 t, [a], 1;\n"
        "mad.lo.u32 i, %ctaid.x, 128, %tid.x; mad.wide.u32 a, t, 4, a; st.global.u32 [a + 4], i;\n}\n";
    uint32_t log[1 + 4 * 128] = {0};
    rig r = rig_open(GH_CHECK_ALL, 4);
    gh_memory buffer = rig_put(&r, "log", log, sizeof log);
    r.seed = seed;
    rig_load(&r, ptx);
    assert_ok(rig_launch(&r, "k", (rig_shape){{4}, {128}, 0}, &buffer.address));
    rig_read(&r, log, NULL, buffer.address, sizeof log);
    rig_close(&r);
    return log[1] / 32;
}

TEST(the_seed_decides_which_warp_goes_first) {
    uint32_t firsts = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        assert_int_equal(first_warp_for(seed), first_warp_for(seed));
        firsts |= 1U << first_warp_for(seed);
    }
    assert_int_equal(firsts, 0xFFFF);
}

TEST(a_huge_buffer_costs_only_the_pages_touched) {
    const uint64_t size = UINT64_C(64) << 30;
    rig r = rig_open(GH_CHECK_ALL, 1);
    gh_memory huge = rig_put(&r, "huge", NULL, size);
    rig_write(&r, huge.address + size - 6, "abc", 3);
    assert_int_equal(emu_machine_of(r.backend)->memory.host_bytes, EMU_PAGE_BYTES);
    char tail[8];
    gh_marks marks = {.size = sizeof tail};
    rig_read(&r, tail, &marks, huge.address + size - sizeof tail, sizeof tail);
    assert_memory_equal(tail,
                        "\xff\xff"
                        "abc\xff\xff\xff",
                        sizeof tail);
    assert_int_equal(marks.undefined[0], 0xE3);
    gh_marks_free(&marks);
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_find_what_one_does),
        cmocka_unit_test(gathered_additions_still_race_with_a_store),
        cmocka_unit_test(the_seed_decides_which_warp_goes_first),
        cmocka_unit_test(a_huge_buffer_costs_only_the_pages_touched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
