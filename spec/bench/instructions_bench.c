// Each form of a value instruction against add.s32, in a loop of independent copies on one warp, with ordinary values.
// A form that misses the target gets a line, unless it is of a kind that is known to; with VERBOSE set, all do.
#include <fnmatch.h>

#include "runtime/base/files.h"
#include "spec/bench/bench.h"
#include "spec/support/emu_rig.h"

enum { COPIES = 32, TURNS = 300, ROUNDS = 3, ATTEMPTS = 3, TARGET = 10 };

// docs/performance.md gives the reason for each. The first pattern that matches counts.
static struct {
    const char *name, *pattern;
    unsigned count;
    double worst;
} slow_kinds[] = {
    {.name = "scalar video instructions; fns", .pattern = "@(v+([a-z]).*|*fns.*)"},
    {.name = "SIMD video instructions", .pattern = "v+([a-z])[24].*"},
    {.name = "sin, cos, lg2, ex2, tanh", .pattern = "@(sin|cos|lg2|ex2|tanh).*"},
    {.name = "divisions and roots", .pattern = "@(div|rem|rcp|sqrt|rsqrt).*"},
    {.name = "64-bit high products and bit fields",
     .pattern = "*@(mul.hi|mad.hi|bfe|bfi|bfind*|brev|clz|popc).[bsu]64 *"},
    {.name = "rarer conversions", .pattern = "@(cvt.*|*cvt.rn.f16x2.e*)"},
    {.name = "directed rounding", .pattern = "@(add|sub|mul|mad|fma).r[zmp].*"},
    {.name = "what only AVX-512 does well", .pattern = "@(fma.rn.?(b)f16?(x2) *|@(min|max|testp.*).f64 *)"},
    {.name = "rarer forms, in several passes",
     .pattern = "@(@(set|slct|mad24|prmt.b32).*|setp.*@(f16|p\\|d)*|*.@(sat|relu|NaN|abs|f32x2|f32.f16|f32.bf16)[. "
                "]*|*.ftz.f16*)"},
};

// Returns whether it is of such a kind.
static bool count_as_slow(const char *statement, double ratio) {
    for (size_t i = 0; i < GH_COUNT(slow_kinds); i++) {
        if (fnmatch(slow_kinds[i].pattern, statement, FNM_EXTMATCH) != 0) continue;
        slow_kinds[i].count++;
        slow_kinds[i].worst = fmax(slow_kinds[i].worst, ratio);
        return true;
    }
    return false;
}

static unsigned bits_of(char type) { return strchr("shg", type) ? 16 : strchr("ldF", type) ? 64 : 32; }

// A value from 1 to 2 if it is a float, that differs between lanes. Integers are small.
static void write_source(char name, char type, gh_text *out) {
    static const char floats[] = "hHgGfFd";
    static const uint64_t ones[] = {
        0x3C00, 0x3C003C00, 0x3F80, 0x3F803F80, 0x3F800000, 0x3F8000003F800000, 0x3FF0000000000000};
    const char *place = strchr(floats, type);
    gh_text_printf(out, "mad.wide.u32 wide, lane, %u, %llu;\n", place ? 3 : 1,
                   (unsigned long long)(place ? ones[place - floats] : 0) + (uint64_t)name % 8);
    if (type == 'p')
        gh_text_printf(out, ".reg .pred %c;\nsetp.lt.u64 %c, wide, 16;\n", name, name);
    else
        gh_text_printf(out, ".reg .b%u %c;\ncvt.u%u.u64 %c, wide;\n", bits_of(type), name, bits_of(type), name);
}

// The store never happens, but it keeps the copies from being dropped.
static void write_kernel(const char *statement, const char *types, gh_text *out) {
    gh_text_add(out, ".version 8.8\n.target sm_100\n.address_size 64\n.visible .entry run() {\n"
                     ".reg .pred p, q, more;\n.reg .b32 t, u, lane, turn;\n.reg .b64 wide;\n"
                     "mov.u32 lane, %tid.x;\nmov.u32 turn, 0;\nmov.u32 t, 0;\nmov.u32 u, 0;\n");
    for (unsigned i = 0; types[i]; i++) write_source("dabce"[i], types[i], out);
    gh_text_add(out, "again:\n");
    for (int i = 0; i < COPIES; i++) gh_text_printf(out, "{ %s; }\n", statement);
    gh_text_printf(out, "add.u32 turn, turn, 1;\nsetp.lt.u32 more, turn, %d;\n@more bra again;\n", TURNS);
    if (types[0] == 'p')
        gh_text_add(out, "selp.u32 t, 1, 0, d;\n@more st.global.b32 [wide], t;\n}\n");
    else
        gh_text_printf(out, "@more st.global.b%u [wide], d;\n}\n", bits_of(types[0]));
}

static void launch(void *r) { bench_require(rig_launch(r, "run", (rig_shape){.block = {EMU_LANES}}, NULL)); }

static double precise_cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// For one instruction; a form with several is charged for each alike.
static double time_form(rig *r, const char *statement, const char *types) {
    gh_text text = {0};
    unsigned count = 1;
    for (const char *c = statement; *c; c++) count += *c == ';';
    write_kernel(statement, types, &text);
    rig_load(r, text.data);
    gh_text_free(&text);
    return bench_best(precise_cpu_seconds, ROUNDS, launch, r) / (COPIES * TURNS * count);
}

int main(void) {
    gh_text forms = {0};
    bench_require(gh_file_read("spec/runtime/emu/instructions/forms.txt", SIZE_MAX / 2, &forms));
    rig r = rig_open(GH_CHECK_BOUNDS | GH_CHECK_INIT | GH_CHECK_RACE | GH_CHECK_SYNC, 1);
    unsigned count = 0, missed = 0;
    char *rest = NULL;
    for (char *line = strtok_r(forms.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest), count++) {
        char *types = strchr(line, ' ') + 1, *statement = strchr(types, ' ');
        *statement++ = 0;
        double add = INFINITY, form = INFINITY;
        for (int attempt = 0; attempt < ATTEMPTS && !(form < TARGET * add); attempt++) {
            add = fmin(add, time_form(&r, "add.s32 d, a, b", "iii"));
            form = fmin(form, time_form(&r, statement, types));
        }
        missed += form > TARGET * add;
        if ((form > TARGET * add && !count_as_slow(statement, form / add)) || getenv("VERBOSE"))
            printf("%.54s\t%.1f\t<= %d\t%.1f ns / %.1f ns\n", statement, form / add, TARGET, form * 1e9, add * 1e9);
    }
    for (size_t i = 0; i < GH_COUNT(slow_kinds); i++)
        printf("the slowest of: %s\t%.1f\t-\t%u forms are over\n", slow_kinds[i].name, slow_kinds[i].worst,
               slow_kinds[i].count);
    printf("%u of %u forms are within %d times add.s32\n", count - missed, count, TARGET);
    rig_close(&r);
    gh_text_free(&forms);
    return 0;
}
