// Random kernels that only access memory and synchronise. The fast paths must agree with the general one, and the race
// check with a search of all pairs of accesses.
#include "runtime/base/rng.h"
#include "spec/support/emu_rig.h"
#include "spec/support/unit.h"

enum { KERNELS = 1500, MAX_STEPS = 9, BYTES = 8192, BLOCKS = 3, MAX_THREADS = 80, LONG_LOOP = 1500 };

typedef enum action {
    LOAD,
    STORE,
    ADD,
    VOLATILE_LOAD,
    VOLATILE_STORE,
    COPY,
    BARRIER,
    WARP_BARRIER,
    TILE_BARRIER,
    BRANCH
} action;
typedef enum area { DEFINED, FRESH, SHARED, LOCAL, AREAS } area;

static const char *const area_names[AREAS] = {"defined", "fresh", "tile", "stack"};
static const char *const space_names[AREAS] = {"global", "global", "shared", "local"};

// Threads in [from, to) access element (((thread * times >> shift) + block * block_step + plus) & mask) + warp *
// warp_step. In a loop, `plus` grows by `stride` at each turn.
typedef struct step {
    action action;
    area area;
    bool is_generic, is_signed, is_float;
    uint32_t coarseness; // a store's values are shifted right this far, so that many threads have the same
    bool hides_pointer;  // it goes through local memory
    bool is_narrow;      // a shared address has 32 bits, as compilers have it
    int displacement;    // the part of the address that the instruction adds
    uint32_t size, parts, times, shift, block_step, plus, mask, warp_step, from, to, turns, stride;
} step;

typedef struct kernel {
    uint32_t threads, count;
    bool aliases; // both pointers lead to one buffer
    step steps[MAX_STEPS];
} kernel;

#define PICK(state, ...) ((uint32_t[]){__VA_ARGS__}[gh_rng_next(state) % GH_COUNT(((uint32_t[]){__VA_ARGS__}))])

// A tame step stays in bounds, and is one that the search of all pairs knows.
static step random_step(uint64_t *state, bool is_tame) {
    step s = {.action = PICK(state, LOAD, LOAD, LOAD, STORE, STORE, STORE, ADD, VOLATILE_LOAD, BARRIER, WARP_BARRIER,
                             TILE_BARRIER)};
    if (!is_tame) s.action = PICK(state, s.action, s.action, s.action, s.action, COPY, BRANCH, VOLATILE_STORE);
    s.area = s.action == COPY ? SHARED : PICK(state, DEFINED, FRESH, SHARED, SHARED, s.action == ADD ? SHARED : LOCAL);
    s.is_generic = PICK(state, 0, 0, 0, s.action != COPY);
    s.size = s.action == ADD ? 4 : s.action == COPY ? PICK(state, 4, 16) : PICK(state, 1, 2, 4, 4, 4, 4, 8, 16);
    s.parts = PICK(state, 1, 1, 2, 4);
    s.parts = GH_MIN(GH_MAX(s.parts, s.size / 8), s.size);
    s.is_signed = PICK(state, 0, 1);
    s.coarseness = PICK(state, 0, 0, 4, 5, 8);
    s.is_float = PICK(state, 0, 1);
    s.hides_pointer = s.area <= FRESH && PICK(state, 0, 0, 0, 0, 1);
    s.is_narrow = PICK(state, 0, 1);
    s.displacement = (int)PICK(state, 0, 0, 2, 16, 4096, (uint32_t)-64);
    s.times = PICK(state, 1, 1, 1, 1, 2, 3, 33, 1027, UINT32_MAX);
    s.shift = PICK(state, 0, 0, 0, 0, 0, 1, 4);
    s.block_step = PICK(state, 0, 128, 128, s.action == LOAD ? 0 : 128);
    s.plus = PICK(state, 0, 0, 0, 0, 1, 8, 32, 1000);
    s.mask = PICK(state, BYTES, BYTES, BYTES, is_tame ? BYTES : 2 * BYTES) / s.size - 1;
    s.from = PICK(state, 0, 0, 0, 0, 3, 32);
    s.to = PICK(state, MAX_THREADS, MAX_THREADS, MAX_THREADS, s.from + 1, s.from + 8, s.from + 32);
    return s;
}

// Most random kernels race, which hides a second race. This step keeps a warp to a small area of its own, so that the
// verdict turns on the warp's barriers.
static step close_step(uint64_t *state, bool is_tame) {
    enum { WARP_BYTES = 512 };
    step s = random_step(state, true);
    s.action = PICK(state, LOAD, LOAD, LOAD, STORE, STORE, ADD, WARP_BARRIER, WARP_BARRIER, WARP_BARRIER, s.action);
    s.area = SHARED;
    s.hides_pointer = false;
    if (s.action == ADD) s.size = 4;
    s.parts = GH_MIN(s.parts, s.size);
    s.shift = s.action == STORE ? GH_MIN(s.coarseness, 5) * PICK(state, 0, 1) : s.shift;
    s.block_step = 0;
    s.mask = WARP_BYTES / s.size - 1;
    s.warp_step = PICK(state, 1, 1, 1, 1, 1, 1, s.action != LOAD) * WARP_BYTES / s.size;
    s.turns = !is_tame && gh_rng_next(state) % 64 == 0 ? LONG_LOOP : 0;
    s.stride = s.action == STORE ? 0 : PICK(state, 0, 0, 1);
    return s;
}

static kernel random_kernel(uint64_t seed, bool is_tame) {
    bool is_close = seed % 3 == 0;
    kernel k = {.threads = PICK(&seed, 32, 64, MAX_THREADS), .count = PICK(&seed, 2, 3, 4, 6, MAX_STEPS)};
    k.aliases = !is_tame && PICK(&seed, 0, 0, 0, 1);
    for (uint32_t i = 0; i < k.count; i++)
        k.steps[i] = is_close ? close_step(&seed, is_tame) : random_step(&seed, is_tame);
    return k;
}

static void write_address(gh_text *ptx, const step *s) {
    gh_text_printf(ptx, "mul.lo.u32 i, t, %u; shr.u32 i, i, %u; mad.lo.u32 i, b, %u, i; mad.lo.u32 i, n, %u, i;\n",
                   s->times, s->shift, s->block_step, s->stride);
    gh_text_printf(ptx, "add.u32 i, i, %u; and.b32 i, i, %u; mad.lo.u32 i, warp, %u, i; mov.u64 a, %s;\n", s->plus,
                   s->mask, s->warp_step, area_names[s->area]);
    if (s->hides_pointer) gh_text_add(ptx, "st.local.u64 [hidden], a; ld.local.u64 a, [hidden];\n");
    gh_text_printf(ptx, "mad.wide.u32 a, i, %u, a; setp.ge.u32 p, t, %u; setp.lt.and.u32 p, t, %u, p;\n", s->size,
                   s->from, s->to);
    if (s->is_generic) gh_text_printf(ptx, "cvta.%s.u64 a, a;\n", space_names[s->area]);
    gh_text_printf(ptx, "sub.s64 a, a, %d; cvt.u32.u64 i, a;\n", s->displacement);
}

// Each step has an address register of its own, as a compiler would give it.
static void write_access(gh_text *ptx, const step *s, uint32_t number) {
    static const char *const vectors[] = {"", "", ".v2", "", ".v4"};
    static const char *const values[] = {"", "v", "{v, t}", "", "{v, w, t, v}"};
    static const char *const results[] = {"", "w", "{w, x}", "", "{w, x, y, z}"};
    static const char *const pairs[] = {"", "d", "{d, e}"};
    char space[16] = "", type[16], at[16];
    bool is_wide = s->size / s->parts == 8;
    snprintf(type, sizeof type, "%s.%c%u", vectors[s->parts], s->is_signed ? 's' : 'u', 8 * s->size / s->parts);
    bool is_narrow = s->is_narrow && s->area == SHARED && !s->is_generic;
    snprintf(at, sizeof at, "[%c+%d]", is_narrow ? 'i' : 'a', s->displacement);
    if (!s->is_generic) snprintf(space, sizeof space, ".%s", space_names[s->area]);
    gh_text_printf(ptx, "{ .reg .u64 a; mov.u32 n, 0; mov.b64 d, {v, w}; mov.b64 e, {t, v};\nAGAIN%u:\n", number);
    write_address(ptx, s);
    if (s->coarseness && s->action == STORE && s->parts == 1)
        gh_text_printf(ptx, "shr.u32 v, t, %u; cvt.u64.u32 d, v;\n", s->coarseness);
    if (s->action == STORE || s->action == VOLATILE_STORE) {
        gh_text_printf(ptx, "@p st%s%s%s %s, %s;\n", s->action == STORE ? "" : ".volatile", space, type, at,
                       (is_wide ? pairs : values)[s->parts]);
    }
    if (s->action == ADD) gh_text_printf(ptx, "@p red%s.add.%s %s, v;\n", space, s->is_float ? "f32" : "u32", at);
    if (s->action == COPY)
        gh_text_printf(ptx, "mad.wide.u32 c, t, 16, fresh; @p cp.async.ca.shared.global %s, [c], %u;\n", at, s->size);
    if (s->action == LOAD || s->action == VOLATILE_LOAD) {
        gh_text_printf(ptx, "@p ld%s%s%s %s, %s;\n", s->action == LOAD ? "" : ".volatile", space, type,
                       (is_wide ? pairs : results)[s->parts], at);
        if (is_wide) gh_text_add(ptx, "mov.b64 {w, x}, d; mov.b64 {y, z}, e;\n");
        gh_text_add(ptx, "add.u32 v, v, w; mad.lo.u32 v, x, 3, v; mad.lo.u32 v, y, 5, v; mad.lo.u32 v, z, 7, v;\n");
    }
    gh_text_printf(ptx, "add.u32 n, n, 1; setp.lt.u32 p, n, %u; @p bra AGAIN%u; }\n", s->turns, number);
}

static char *write_kernel(const kernel *k) {
    gh_text ptx = {0};
    gh_text_printf(
        &ptx,
        ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p0, .param .u64 p1, .param .u64 p2) {\n"
        ".shared .align 16 .b8 tile[%d]; .local .align 16 .b8 stack[%d]; .local .u64 hidden;\n"
        ".reg .u64 c, d, e, out, defined, fresh; .reg .u32 t, warp, b, i, n, v, w, x, y, z; .reg .pred p;\n"
        "ld.param.u64 defined, [p0]; ld.param.u64 fresh, [p1]; mov.u32 t, %%tid.x; mov.u32 b, %%ctaid.x;\n"
        "mad.lo.u32 v, b, 100, t; shr.u32 warp, t, 5; mov.u32 w, 0; mov.u32 x, 0; mov.u32 y, 0; mov.u32 z, 0;\n",
        BYTES, BYTES);
    for (uint32_t i = 0; i < k->count; i++) {
        switch (k->steps[i].action) {
        case BARRIER: gh_text_add(&ptx, "cp.async.wait_all; bar.sync 0;\n"); break;
        case WARP_BARRIER: gh_text_add(&ptx, "bar.warp.sync -1;\n"); break;
        case TILE_BARRIER: gh_text_add(&ptx, "and.b32 i, t, 24; shl.b32 i, 255, i; bar.warp.sync i;\n"); break;
        case BRANCH: gh_text_printf(&ptx, "setp.lt.s32 p, v, 40; @p bra L%u; xor.b32 v, v, 5;\nL%u:\n", i, i); break;
        default: write_access(&ptx, &k->steps[i], i); break;
        }
    }
    gh_text_printf(&ptx,
                   "ld.param.u64 out, [p2]; mad.lo.u32 i, b, %d, t; mad.wide.u32 out, i, 4, out;\n"
                   "st.global.u32 [out], v;\n}\n",
                   MAX_THREADS);
    return gh_text_take(&ptx);
}

static void describe_memory(rig *r, gh_memory buffer, gh_text *out) {
    uint64_t words[BYTES / 8], hash = 0;
    gh_marks marks = {.size = BYTES};
    rig_read(r, words, &marks, buffer.address, BYTES);
    for (size_t i = 0; i < GH_COUNT(words); i++) hash = gh_scramble(hash + words[i]);
    for (size_t i = 0; marks.undefined && i < BYTES / 64; i++) hash = gh_scramble(hash + marks.undefined[i]);
    gh_text_printf(out, "memory %016llx\n", (unsigned long long)hash);
    gh_marks_free(&marks);
}

// Which earlier access a race is reported against is left open, so races are listed by buffer alone.
static void describe_reports(const rig *r, gh_text *out, unsigned *raced) {
    GH_EACH (item, &r->findings) {
        const gh_report *finding = *item;
        for (area a = 0; finding->kind == GH_DATA_RACE && a < AREAS; a++)
            *raced |= (unsigned)!strcmp(finding->buffer, area_names[a]) << a;
        if (finding->kind == GH_DATA_RACE) continue;
        gh_text_printf(out, "%llu x ", (unsigned long long)finding->count);
        gh_report_describe(finding, out);
        gh_text_printf(out, " (line %d)\n", finding->line);
    }
    gh_text_printf(out, "races %x\n", *raced);
    GH_EACH (touch, &r->touches) {
        uint64_t hash = 0;
        for (uint64_t i = 0; touch->bits && i < (touch->end - touch->begin + 7) / 8; i++)
            hash = gh_scramble(hash + touch->bits[i]);
        gh_text_printf(out, "touch %s %d %d %d %x\n", touch->identity->name, touch->access, (int)touch->begin,
                       (int)touch->end, (unsigned)hash);
    }
}

// All that can be seen of a run, as text. `raced` gets a bit for each area with a race.
static char *run(rig *r, const kernel *k, const char *ptx, unsigned *raced) {
    static uint8_t bytes[BYTES];
    for (size_t i = 0; i < BYTES; i++) bytes[i] = (uint8_t)gh_scramble(i);
    gh_memory buffers[] = {rig_put(r, area_names[DEFINED], bytes, BYTES), rig_put(r, area_names[FRESH], NULL, BYTES),
                           rig_put(r, "out", NULL, BYTES)};
    gh_text out = {0};
    *raced = 0;
    rig_load(r, ptx);
    assert_ok(rig_launch(r, "k", (rig_shape){{BLOCKS}, {k->threads}, 0},
                         (uint64_t[]){buffers[0].address, buffers[!k->aliases].address, buffers[2].address}));
    describe_reports(r, &out, raced);
    for (size_t i = 0; i < GH_COUNT(buffers); i++) {
        describe_memory(r, buffers[i], &out);
        rig_free(r, buffers[i]);
    }
    return gh_text_take(&out);
}

static void compare_paths(unsigned checks, uint64_t first_seed, uint64_t count) {
    rig fast = rig_open(checks, 1), general = rig_open(checks, 1);
    fast.keeps_doubts = general.keeps_doubts = true;
    emu_machine_of(general.backend)->takes_shortcuts = false;
    emu_machine_of(general.backend)->level = GH_BASELINE;
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        kernel k = random_kernel(seed, !(checks & GH_CHECK_BOUNDS)); // an overrun would be a fault
        unsigned raced;
        fast.seed = general.seed = seed;
        gh_vector_level level = PICK(&(uint64_t){~seed}, GH_BASELINE, GH_AVX2, GH_AVX2, GH_AVX512, GH_AVX512);
        emu_machine_of(fast.backend)->level = GH_MIN(level, gh_best_vector_level());
        char *ptx = write_kernel(&k), *got = run(&fast, &k, ptx, &raced), *expected = run(&general, &k, ptx, &raced);
        if (strcmp(got, expected)) fprintf(stderr, "%s\nfast:\n%s\ngeneral:\n%s", ptx, got, expected);
        assert_string_equal(got, expected);
        free(ptx);
        free(got);
        free(expected);
    }
    rig_close(&fast);
    rig_close(&general);
}

TEST(fast_paths_agree_with_the_general_one) { compare_paths(GH_CHECK_ALL, 0, KERNELS); }

TEST(they_agree_with_fewer_checks_too) {
    static const unsigned choices[] = {0, GH_CHECK_BOUNDS, GH_CHECK_BOUNDS | GH_CHECK_INIT,
                                       GH_CHECK_BOUNDS | GH_CHECK_RACE};
    for (size_t i = 0; i < GH_COUNT(choices); i++) compare_paths(choices[i], (i + 1) * KERNELS, KERNELS / 15);
}

static bool are_ordered(const kernel *k, uint32_t first, uint32_t second, uint32_t a, uint32_t b) {
    if (a / MAX_THREADS != b / MAX_THREADS) return false;
    a %= MAX_THREADS;
    b %= MAX_THREADS;
    bool ordered = a == b;
    for (uint32_t i = first; i < second; i++) {
        action between = k->steps[i].action;
        ordered |= between == BARRIER || (between == WARP_BARRIER && a / 32 == b / 32) ||
                   (between == TILE_BARRIER && a / 8 == b / 8);
    }
    return ordered;
}

// The first byte that thread `t` of the launch accesses, or -1.
static int64_t place_of(const kernel *k, const step *s, uint32_t t) {
    uint32_t thread = t % MAX_THREADS, block = t / MAX_THREADS;
    if (thread >= k->threads || thread < s->from || thread >= s->to) return -1;
    uint32_t element = ((thread * s->times >> s->shift) + block * s->block_step + s->plus) & s->mask;
    element += thread / 32 * s->warp_step;
    return element * s->size + (s->area == SHARED ? block * BYTES : 0);
}

static bool steps_race(const kernel *k, uint32_t first, uint32_t second) {
    const step *x = &k->steps[first], *y = &k->steps[second];
    if (x->action > VOLATILE_LOAD || y->action > VOLATILE_LOAD || x->area != y->area || x->area == LOCAL) return false;
    bool writes = x->action == STORE || x->action == ADD || y->action == STORE || y->action == ADD;
    if (!writes || (x->action >= ADD && y->action >= ADD)) return false;
    for (uint32_t a = 0; a < BLOCKS * MAX_THREADS; a++) {
        int64_t p = place_of(k, x, a);
        for (uint32_t b = 0; p >= 0 && b < BLOCKS * MAX_THREADS; b++) {
            int64_t q = place_of(k, y, b);
            if (q >= 0 && p < q + y->size && q < p + x->size && !are_ordered(k, first, second, a, b)) return true;
        }
    }
    return false;
}

// Two stores may happen to store one value, and then they are no race.
TEST(races_are_those_that_a_search_of_all_pairs_finds) {
    rig r = rig_open(GH_CHECK_ALL, 1);
    unsigned racy = 0, clean = 0;
    for (r.seed = 0; r.seed < KERNELS; r.seed++) {
        kernel k = random_kernel(r.seed, true);
        unsigned certain = 0, possible = 0, found;
        for (uint32_t second = 0; second < k.count; second++) {
            for (uint32_t first = 0; first <= second; first++) {
                unsigned bit = (unsigned)steps_race(&k, first, second) << k.steps[first].area;
                possible |= bit;
                if (k.steps[first].action != STORE || k.steps[second].action != STORE) certain |= bit;
            }
        }
        char *ptx = write_kernel(&k);
        free(run(&r, &k, ptx, &found));
        if (certain & ~found || found & ~possible)
            fprintf(stderr, "%u threads, found %x, certain %x\n%s", k.threads, found, certain, ptx);
        assert_int_equal((certain & ~found) | (found & ~possible), 0);
        racy += certain != 0;
        clean += !possible;
        free(ptx);
    }
    assert_true(racy > KERNELS / 10 && clean > KERNELS / 10);
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fast_paths_agree_with_the_general_one),
        cmocka_unit_test(they_agree_with_fewer_checks_too),
        cmocka_unit_test(races_are_those_that_a_search_of_all_pairs_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
