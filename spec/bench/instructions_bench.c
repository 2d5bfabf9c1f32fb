// Each form of a value instruction against add.s32, in a loop of independent copies on one warp, with ordinary values.
// Only the forms that miss the target get a line, unless VERBOSE is set.
#include "runtime/base/files.h"
#include "spec/bench/bench.h"
#include "spec/support/emu_rig.h"

enum { COPIES = 32, TURNS = 300, ROUNDS = 3, TARGET = 10 };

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
        double add = time_form(&r, "add.s32 d, a, b", "iii"), form = time_form(&r, statement, types);
        missed += form > TARGET * add;
        if (form > TARGET * add || getenv("VERBOSE"))
            printf("%.54s\t%.1f\t<= %d\t%.1f ns / %.1f ns\n", statement, form / add, TARGET, form * 1e9, add * 1e9);
    }
    printf("%u of %u forms are within %d times add.s32\n", count - missed, count, TARGET);
    rig_close(&r);
    gh_text_free(&forms);
    return 0;
}
