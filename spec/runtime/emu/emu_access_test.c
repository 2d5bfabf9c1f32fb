// What the fast paths of memory must not miss, in kernels that random ones seldom resemble.
#include <sys/mman.h>

#include "runtime/base/rng.h"
#include "runtime/data/minifloat.h"
#include "runtime/emu/checks/stamps.h"
#include "spec/support/emu_rig.h"
#include "spec/support/unit.h"

enum { BYTES = 4096 };

// The body is line 7 on. `a` and `b` are the first two arguments, and `c` is the third.
static void load_body(rig *r, const char *body) {
    char *ptx =
        gh_format(".version 8.0\n.target sm_80\n.address_size 64\n"
                  ".entry k(.param .u64 p0, .param .u64 p1, .param .u64 p2) { .shared .align 4 .u32 tile[512];\n"
                  ".reg .u64 a, b, c, d, e; .reg .u32 t, i, n, s, u, v, w; .reg .pred p; mov.u32 t, %%tid.x;\n"
                  "ld.param.u64 a, [p0]; ld.param.u64 b, [p1]; ld.param.u64 c, [p2]; mov.u32 s, tile;\n%s\n}\n",
                  body);
    rig_load(r, ptx);
    free(ptx);
}

// The kind of the only finding of one block, or GH_KIND_COUNT if there is none.
static gh_kind verdict(rig *r, uint32_t threads, uint64_t a, uint64_t b, uint64_t c) {
    assert_ok(rig_launch(r, "k", (rig_shape){{1}, {threads}, 0}, (uint64_t[]){a, b, c}));
    assert_true(r->findings.count <= 1);
    return r->findings.count ? r->findings.items[0]->kind : GH_KIND_COUNT;
}

// Thread t reads word t + 1 through `a`, and writes word t through `d`, which each way makes equal to `a`.
TEST(a_write_is_seen_however_its_pointer_was_made) {
    static const struct {
        const char *code;
        gh_kind expected;
    } ways[] = {
        {"mov.u64 d, b;", GH_KIND_COUNT},
        {"add.u64 d, b, c;", GH_DATA_RACE},
        {"sub.u64 e, a, b; add.u64 d, b, e;", GH_DATA_RACE},
        {"setp.lt.u32 p, t, 999; selp.u64 d, a, b, p;", GH_DATA_RACE},
        {"ld.global.u64 d, [b];", GH_DATA_RACE},
        {"ld.global.v2.u32 {v, w}, [b]; mov.b64 d, {v, w};", GH_DATA_RACE},
        {"ld.global.v2.u32 {v, w}, [b]; cvt.u64.u32 d, w; shl.b64 d, d, 32; cvt.u64.u32 e, v; or.b64 d, d, e;",
         GH_DATA_RACE},
        {"ld.global.v2.u32 {v, w}, [b]; mul.wide.u32 d, w, 65536; cvt.u64.u32 e, v; mad.lo.u64 d, d, 65536, e;",
         GH_UNSUPPORTED},
    };
    static const uint8_t zeros[BYTES];
    rig r = rig_open(GH_CHECK_ALL, 1);
    for (size_t i = 0; i < GH_COUNT(ways); i++) {
        gh_memory a = rig_put(&r, "a", zeros, BYTES), b = rig_put(&r, "b", zeros, BYTES);
        rig_write(&r, b.address, &a.address, sizeof a.address);
        char *body = gh_format("%s mad.wide.u32 a, t, 4, a; ld.global.u32 u, [a + 4];\n"
                               "mad.wide.u32 d, t, 4, d; st.global.u32 [d], u;",
                               ways[i].code);
        load_body(&r, body);
        assert_int_equal(verdict(&r, 32, a.address, b.address, a.address - b.address), ways[i].expected);
        free(body);
    }
    rig_close(&r);
}

// Each thread fills its word. Thread 40 reads word 3 once, before every thread reads the other half for long; then
// thread 3 writes word 3. A barrier of one warp in the loop orders nothing between the two.
TEST(a_read_is_remembered_through_a_long_loop) {
    static const char *const betweens[] = {"", "bar.sync 0;"}, *const insides[] = {"", "bar.warp.sync -1;"};
    rig r = rig_open(GH_CHECK_ALL, 1);
    for (r.seed = 0; r.seed < 8; r.seed++) {
        char *body = gh_format("mad.lo.u32 u, t, 4, s; st.shared.u32 [u], t; st.shared.u32 [u + 256], t; bar.sync 0;\n"
                               "setp.eq.u32 p, t, 40; @p ld.shared.u32 v, [s + 12]; mov.u32 n, 0;\n"
                               "L: mad.lo.u32 i, n, t, n; and.b32 i, i, 63; mad.lo.u32 i, i, 4, s; %s\n"
                               "ld.shared.u32 v, [i + 256]; add.u32 n, n, 1; setp.lt.u32 p, n, 9000; @p bra L; %s\n"
                               "setp.eq.u32 p, t, 3; @p st.shared.u32 [u], n;",
                               insides[r.seed / 2 % 2], betweens[r.seed % 2]);
        load_body(&r, body);
        assert_int_equal(verdict(&r, 64, 0, 0, 0), r.seed % 2 ? GH_KIND_COUNT : GH_DATA_RACE);
        free(body);
    }
    rig_close(&r);
}

// Warp 0 writes its words, and warp 1 then waits for long enough to use the epochs up.
TEST(stamps_outlast_their_epochs) {
    rig r = rig_open(GH_CHECK_ALL, 1);
    char *body = gh_format("mad.lo.u32 u, t, 4, s; st.shared.u32 [u], t; setp.lt.u32 p, t, 32; @p ret; mov.u32 n, 0;\n"
                           "L: bar.warp.sync -1; add.u32 n, n, 1; setp.lt.u32 p, n, %d; @p bra L;\n"
                           "cvt.u32.u64 i, c; xor.b32 i, i, t; mad.lo.u32 i, i, 4, s; ld.shared.u32 v, [i];",
                           EMU_LAST_EPOCH + 10);
    load_body(&r, body);
    assert_int_equal(verdict(&r, 64, 0, 0, 1), GH_KIND_COUNT);
    assert_int_equal(verdict(&r, 64, 0, 0, 32), GH_DATA_RACE);
    free(body);
    rig_close(&r);
}

// Floats of very different sizes, so that any change in their order shows. The lanes are dense, then on one word, and
// then scattered over two pages, the second of which is partly unwritten.
TEST(float_sums_are_those_of_one_thread) {
    enum { BLOCKS = 3000, THREADS = 64, WORDS = 1536 };
    static float values[BLOCKS * THREADS], zeros[WORDS], expected[WORDS], sums[WORDS];
    for (uint64_t i = 0, random = 1; i < GH_COUNT(values); i++)
        values[i] = gh_float_from_bits((uint32_t)(gh_rng_next(&random) & 0x87FFFFFF) | 0x38000000);
    for (int threads = 1; threads <= 4; threads++) {
        rig r = rig_open(GH_CHECK_ALL, threads);
        emu_machine_of(r.backend)->takes_shortcuts = threads > 1;
        gh_memory in = rig_put(&r, "in", values, sizeof values), out = rig_put(&r, "out", NULL, sizeof sums + 4);
        rig_write(&r, out.address, zeros, sizeof zeros);
        load_body(&r, "mad.lo.u32 i, %ctaid.x, 64, t; mad.wide.u32 a, i, 4, a; ld.global.u32 v, [a];\n"
                      "mad.wide.u32 d, t, 4, b; red.global.add.f32 [d], v; red.global.add.f32 [b + 256], v;\n"
                      "rem.u32 i, v, 1024; mad.wide.u32 d, i, 4, b; red.global.add.f32 [d], v;\n"
                      "rem.u32 i, v, 1536; mad.wide.u32 d, i, 4, b; red.global.add.f32 [d], v;");
        assert_ok(rig_launch(&r, "k", (rig_shape){{BLOCKS}, {THREADS}, 0}, (uint64_t[]){in.address, out.address, 0}));
        assert_int_equal(r.findings.count, 0);
        rig_read(&r, threads == 1 ? expected : sums, NULL, out.address, sizeof sums);
        if (threads > 1) assert_memory_equal(sums, expected, sizeof sums);
        rig_close(&r);
    }
}

// After a barrier of some lanes, a warp lets others go first before each atomic operation, but only so often. That
// must not depend on which blocks its host thread has run.
TEST(so_are_those_of_warps_that_take_turns) {
    enum { BLOCKS = 400, THREADS = 64 };
    static const uint32_t zeros[BLOCKS];
    static uint32_t expected[BLOCKS], sums[BLOCKS];
    for (int threads = 1; threads <= 3; threads++) {
        rig r = rig_open(GH_CHECK_ALL, threads);
        gh_memory out = rig_put(&r, "out", zeros, sizeof zeros);
        load_body(&r, "and.b32 i, t, 16; shl.b32 i, 0xFFFF, i; bar.warp.sync i; mad.wide.u32 a, %ctaid.x, 4, a;\n"
                      "mad.lo.u32 v, %ctaid.x, 64, t; mov.u32 n, 0;\n"
                      "L: mad.lo.u32 v, v, 0x9E3779B1, n; lop3.b32 w, v, 0x87FFFFFF, 0x38000000, 0xEA;\n"
                      "red.global.add.f32 [a], w; add.u32 n, n, 1; setp.lt.u32 p, n, 4; @p bra L;");
        assert_ok(rig_launch(&r, "k", (rig_shape){{BLOCKS}, {THREADS}, 0}, (uint64_t[]){out.address, 0, 0}));
        rig_read(&r, threads == 1 ? expected : sums, NULL, out.address, sizeof sums);
        if (threads > 1) assert_memory_equal(sums, expected, sizeof sums);
        rig_close(&r);
    }
}

// Where a program is not position-independent, its heap has addresses that look like indices.
TEST(and_those_in_host_memory_at_a_low_address) {
    float *host = mmap((void *)(1 << 28), BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(host != MAP_FAILED);
    float expected[32];
    for (int threads = 1; threads <= 3; threads++) {
        rig r = rig_open(GH_CHECK_ALL, threads);
        gh_memory_request request = {.identity = gh_identity_create("host", GH_F32, BYTES, NULL), .host = host};
        gh_memory mapped;
        assert_ok(r.backend->calls->allocate(r.backend, 0, &request, &mapped));
        gh_identity_release(request.identity);
        memset(host, 0, BYTES);
        load_body(&r, "mad.lo.u32 v, %ctaid.x, 32, t; mul.lo.u32 v, v, 0x9E3779B1; mad.wide.u32 a, t, 4, a;\n"
                      "lop3.b32 w, v, 0x87FFFFFF, 0x38000000, 0xEA; red.global.add.f32 [a], w;");
        assert_ok(rig_launch(&r, "k", (rig_shape){{20000}, {32}, 0}, (uint64_t[]){mapped.address, 0, 0}));
        if (threads == 1) memcpy(expected, host, sizeof expected);
        assert_memory_equal(host, expected, sizeof expected);
        rig_close(&r);
    }
    munmap(host, BYTES);
}

static uint64_t hash_of(const void *bytes, size_t size, uint64_t hash) {
    for (size_t i = 0; i < size; i++) hash = gh_scramble(hash + ((const uint8_t *)bytes)[i]);
    return hash;
}

// Of the footprint, and of a buffer's words with their definedness.
static uint64_t outcome_of(rig *r, gh_memory buffer, size_t size) {
    uint8_t *bytes = gh_alloc(size, 1);
    gh_marks marks = {.size = size};
    rig_read(r, bytes, &marks, buffer.address, size);
    uint64_t hash = hash_of(marks.undefined, marks.undefined ? size / 8 : 0, hash_of(bytes, size, 0));
    GH_EACH (touch, &r->touches) {
        hash = gh_scramble(hash + touch->begin) + gh_scramble(touch->end) + touch->access;
        if (touch->bits) hash = hash_of(touch->bits, (touch->end - touch->begin + 7) / 8, hash);
    }
    gh_marks_free(&marks);
    free(bytes);
    return hash;
}

// Thread i copies word i * x to word i * y, modulo their number, and then adds to that. An odd y gives each thread its
// own word, and a multiple of 4 does not.
TEST(scattered_accesses_of_several_threads_are_those_of_one) {
    enum { BLOCKS = 512, THREADS = 64, WORDS = 2 * BLOCKS * THREADS };
    static const uint64_t steps[][2] = {{3, 3}, {40503, 1027}, {1027, 40503}, {33, 1028}};
    static uint32_t values[WORDS];
    for (size_t i = 0; i < WORDS; i++) values[i] = (uint32_t)gh_scramble(i);
    for (size_t i = 0; i < GH_COUNT(steps); i++) {
        uint64_t expected = 0;
        for (int threads = 1; threads <= 3; threads += 2) {
            rig r = rig_open(GH_CHECK_ALL, threads);
            emu_machine_of(r.backend)->takes_shortcuts = threads > 1;
            gh_memory in = rig_put(&r, "in", values, sizeof values), out = rig_put(&r, "out", NULL, sizeof values);
            load_body(&r, "mad.lo.u32 t, %ctaid.x, 64, t; mov.b64 {u, w}, c;\n"
                          "mul.lo.u32 i, t, u; and.b32 i, i, 65535; mad.wide.u32 a, i, 4, a; ld.global.u32 v, [a];\n"
                          "mul.lo.u32 i, t, w; and.b32 i, i, 65535; mad.wide.u32 b, i, 4, b; st.global.u32 [b], v;\n"
                          "ld.global.u32 v, [b]; add.u32 v, v, t; st.global.u32 [b], v;");
            uint64_t arguments[] = {in.address, out.address, steps[i][1] << 32 | steps[i][0]};
            assert_ok(rig_launch(&r, "k", (rig_shape){{BLOCKS}, {THREADS}, 0}, arguments));
            bool races = steps[i][1] % 4 == 0;
            assert_int_equal(r.findings.count && r.findings.items[0]->kind == GH_DATA_RACE, races);
            uint64_t outcome = outcome_of(&r, races ? in : out, sizeof values);
            if (threads == 1) expected = outcome;
            assert_int_equal(outcome, expected);
            rig_close(&r);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_is_seen_however_its_pointer_was_made),
        cmocka_unit_test(a_read_is_remembered_through_a_long_loop),
        cmocka_unit_test(stamps_outlast_their_epochs),
        cmocka_unit_test(float_sums_are_those_of_one_thread),
        cmocka_unit_test(so_are_those_of_warps_that_take_turns),
        cmocka_unit_test(and_those_in_host_memory_at_a_low_address),
        cmocka_unit_test(scattered_accesses_of_several_threads_are_those_of_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
