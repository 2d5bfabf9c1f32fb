// Random kernels full of moves, guards, branches, loops and calls, with undefined values and divisions by zero among
// them. Simplified and threaded, each must give the values, the definedness and the findings that it gives literally.
#include "runtime/base/rng.h"
#include "spec/support/emu_rig.h"
#include "spec/support/unit.h"

enum { KERNELS = 1500, VARIABLES = 6, MAX_DEPTH = 3, MAX_VISIBLE = 64, THREADS = 48, BYTES = THREADS * VARIABLES * 4 };

// Registers below VARIABLES are written again and again. The others are written once, and read only where that has
// been.
typedef struct writer {
    uint64_t seed;
    gh_text text;
    unsigned registers, labels;
    unsigned visible[MAX_VISIBLE], visible_count;
    bool has_defects;
} writer;

static unsigned below(writer *w, unsigned limit) { return (unsigned)(gh_rng_next(&w->seed) % limit); }

static unsigned any_source(writer *w) {
    unsigned back = below(w, below(w, 2) ? 2 : w->visible_count);
    return w->visible[w->visible_count - 1 - back];
}

static unsigned any_result(writer *w) {
    if (below(w, 2) || w->visible_count == MAX_VISIBLE) return below(w, VARIABLES);
    return w->visible[w->visible_count++] = w->registers++;
}

static void write_test(writer *w) {
    gh_text_printf(&w->text, "and.b32 t, r%u, 3;\nsetp.lt.u32 q, t, 2;\n", any_source(w));
    gh_text_add(&w->text, below(w, 2) ? "not.pred p, q;\n" : "mov.pred p, q;\n");
    if (!below(w, 4)) gh_text_add(&w->text, "not.pred q, q;\n");
}

static void write_statements(writer *w, unsigned depth);

static void write_branch(writer *w, unsigned depth) {
    unsigned label = w->labels++;
    write_test(w);
    gh_text_printf(&w->text, "@%sp bra other%u;\n", below(w, 2) ? "!" : "", label);
    write_statements(w, depth + 1);
    gh_text_printf(&w->text, "bra joined%u;\nother%u:\n", label, label);
    if (below(w, 2)) write_statements(w, depth + 1);
    gh_text_printf(&w->text, "joined%u:\n", label);
}

static void write_loop(writer *w, unsigned depth) {
    unsigned label = w->labels++;
    gh_text_printf(&w->text, "and.b32 n%u, me, %u;\nagain%u:\n", depth, below(w, 2) * 3, label);
    write_statements(w, depth + 1);
    gh_text_printf(&w->text, "sub.s32 n%u, n%u, 1;\nsetp.ge.s32 more, n%u, -1;\n@more bra again%u;\n", depth, depth,
                   depth, label);
}

static void write_statement(writer *w, unsigned depth) {
    unsigned a = any_source(w), b = any_source(w), variable = below(w, VARIABLES);
    gh_text *out = &w->text;
    switch (below(w, depth < MAX_DEPTH ? 17 : 14)) {
    case 0: gh_text_printf(out, "mov.b32 r%u, %u;\n", any_result(w), a); break;
    case 1: gh_text_printf(out, "mad.lo.u32 r%u, r%u, 3, r%u;\n", any_result(w), a, b); break;
    case 2: gh_text_printf(out, "xor.b32 t, r%u, me;\nmov.b32 r%u, t;\n", a, any_result(w)); break;
    case 3:
        gh_text_printf(out, "or.b32 t, r%u, %d;\nrem.u32 r%u, r%u, t;\n", b, !w->has_defects, any_result(w), a);
        break;
    case 4: gh_text_printf(out, "mov.b32 {low, high}, r%u;\nmov.b32 r%u, {high, low};\n", a, any_result(w)); break;
    case 5: gh_text_printf(out, "add.cc.u32 t, r%u, -9;\naddc.cc.u32 r%u, r%u, t;\n", a, variable, variable); break;
    case 6:
        write_test(w);
        gh_text_printf(out, below(w, 2) ? "@p mov.b32 r%u, r%u;\n" : "@!p add.u32 r%u, r%u, 5;\n", variable, a);
        break;
    case 7:
        write_test(w);
        gh_text_printf(out, "mov.b32 t, r%u;\n@p ld.global.u32 t, [in+%u];\nmov.b32 r%u, t;\n", a, 4 * variable,
                       any_result(w));
        break;
    case 8:
        gh_text_printf(
            out, "{\n.param .b32 x, y;\nst.param.b32 [x], r%u;\ncall (y), twice, (x);\nld.param.b32 r%u, [y];\n}\n", a,
            any_result(w));
        break;
    case 9:
        if (!depth) gh_text_printf(out, "mov.b32 t, -1;\nshfl.sync.bfly.b32 r%u, r%u, 5, 31, t;\n", any_result(w), a);
        break;
    case 14:
    case 15: write_branch(w, depth); break;
    case 16: write_loop(w, depth); break;
    default: gh_text_printf(out, "mov.b32 r%u, r%u;\n", any_result(w), a); break;
    }
}

static void write_statements(writer *w, unsigned depth) {
    unsigned visible_count = w->visible_count;
    for (unsigned count = 1 + below(w, depth ? 5 : 24); count--;) write_statement(w, depth);
    gh_text_printf(&w->text, "add.u32 r0, r0, r%u;\n", any_source(w));
    w->visible_count = visible_count;
}

static gh_text random_kernel(uint64_t seed) {
    writer w = {.seed = seed, .registers = VARIABLES, .visible_count = VARIABLES, .has_defects = seed % 2};
    gh_text_add(&w.text,
                ".version 8.0\n.target sm_80\n.address_size 64\n"
                ".func (.param .b32 y) twice(.param .b32 x) {\n.reg .b32 v<3>;\nld.param.b32 v0, [x];\n"
                "mov.b32 v1, v0;\nadd.u32 v2, v0, v1;\nst.param.b32 [y], v2;\nret;\n}\n"
                ".visible .entry run(.param .u64 input, .param .u64 output) {\n"
                ".reg .pred p, q, more;\n.reg .b16 low, high;\n.reg .b32 r<999>, n<4>, t, me;\n.reg .b64 in, out;\n"
                "ld.param.u64 in, [input];\nld.param.u64 out, [output];\nmov.u32 me, %tid.x;\n");
    gh_text_printf(&w.text, "mad.wide.u32 in, me, %d, in;\nmad.wide.u32 out, me, %d, out;\n", 4 * VARIABLES,
                   4 * VARIABLES);
    for (unsigned i = 0; i < VARIABLES; i++) {
        w.visible[i] = i;
        if (!w.has_defects || below(&w, 16)) gh_text_printf(&w.text, "ld.global.u32 r%u, [in+%u];\n", i, 4 * i);
    }
    write_statements(&w, 0);
    for (unsigned i = 0; i < VARIABLES; i++) gh_text_printf(&w.text, "st.global.u32 [out+%u], r%u;\n", 4 * i, i);
    gh_text_add(&w.text, "}\n");
    return w.text;
}

// What a launch did, as text.
static gh_text outcome_of(rig *r, const char *source, uint64_t seed, bool is_literal) {
    uint32_t words[BYTES / 4];
    gh_marks marks = {.size = BYTES};
    gh_text outcome = {0};
    uint64_t state = seed;
    for (size_t i = 0; i < GH_COUNT(words); i++) words[i] = (uint32_t)gh_rng_next(&state) >> (i % 5 * 7);
    rig_load(r, source);
    r->image->is_literal = is_literal;
    gh_memory in = rig_put(r, "in", words, BYTES), out = rig_put(r, "out", NULL, BYTES);
    if (seed % 4 == 1) rig_require(r->backend->calls->poison(r->backend, r->queue, in.address + 100, 10));
    assert_ok(rig_launch(r, "run", (rig_shape){.block = {THREADS}}, (uint64_t[]){in.address, out.address}));
    rig_read(r, words, &marks, out.address, BYTES);
    for (size_t i = 0; i < GH_COUNT(words); i++) {
        unsigned undefined = marks.undefined ? ((const uint8_t *)marks.undefined)[i / 2] >> i % 2 * 4 & 0xF : 0;
        gh_text_printf(&outcome, "%x:%x ", words[i], undefined);
    }
    GH_EACH (finding, &r->findings) gh_text_printf(&outcome, "\n%s", (*finding)->message);
    gh_marks_free(&marks);
    rig_free(r, in);
    rig_free(r, out);
    return outcome;
}

TEST(simplified_and_threaded_code_does_what_the_ptx_says) {
    unsigned with_findings = 0, checks = GH_CHECK_BOUNDS | GH_CHECK_INIT | GH_CHECK_SYNC;
    rig literal = rig_open(checks, 1), fast = rig_open(checks, 1);
    literal.keeps_doubts = fast.keeps_doubts = true;
    emu_machine_of(literal.backend)->takes_shortcuts = false;
    for (uint64_t seed = 0; seed < KERNELS; seed++) {
        gh_text source = random_kernel(seed);
        emu_machine_of(fast.backend)->level = seed / 4 % (gh_best_vector_level() + 1);
        gh_text expected = outcome_of(&literal, source.data, seed, true),
                actual = outcome_of(&fast, source.data, seed, false);
        if (strcmp(expected.data, actual.data) != 0) {
            (void)fprintf(stderr, "%s\nliterally: %s\n\notherwise: %s\n", source.data, expected.data, actual.data);
            fail_msg("kernel %u differs", (unsigned)seed);
        }
        with_findings += literal.findings.count > 0;
        gh_text_free(&source);
        gh_text_free(&expected);
        gh_text_free(&actual);
    }
    assert_in_range(with_findings, KERNELS / 20, KERNELS / 2);
    rig_close(&literal);
    rig_close(&fast);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(simplified_and_threaded_code_does_what_the_ptx_says)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
