// How the parser and the usage analysis scale with the size of a kernel.
#include "runtime/ptx/usage.h"
#include "spec/bench/bench.h"

enum { SMALL = 5000, ROUNDS = 5 };

typedef struct sample {
    gh_text text;
    ptx_module *module;
} sample;

static void write_kernel(int steps, gh_text *out) {
    gh_text_printf(out,
                   ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p) {\n"
                   ".reg .pred %%p;\n.reg .f32 %%f<%d>;\n.reg .b64 %%rd<%d>;\nld.param.u64 %%rd0, [p];\n",
                   steps + 1, steps + 1);
    for (int i = 0; i < steps; i++) {
        gh_text_printf(out, ".loc 1 %d 3\nadd.s64 %%rd%d, %%rd%d, 4;\nld.global.f32 %%f%d, [%%rd%d];\n", i, i + 1, i, i,
                       i);
        gh_text_printf(out, "@%%p bra $L%d;\nst.global.f32 [%%rd%d+8], %%f%d;\n$L%d:\n", i, i, i, i);
    }
    gh_text_add(out, "}\n");
}

static void parse(void *context) {
    sample *s = context;
    ptx_free(s->module);
    bench_require(ptx_parse("sample", s->text.data, s->text.length, &s->module));
}

static void analyse(void *context) {
    const sample *s = context;
    ptx_usage_free(ptx_usage_of(s->module, s->module->functions[0]));
}

static void compare(const char *what, void (*work)(void *context), sample *large, sample *small) {
    bench_row(what, bench_best(bench_cpu_seconds, ROUNDS, work, large),
              bench_best(bench_cpu_seconds, ROUNDS, work, small), "<= 13");
}

int main(void) {
    sample samples[2] = {0};
    write_kernel(10 * SMALL, &samples[0].text);
    write_kernel(SMALL, &samples[1].text);
    compare("parsing ten times the PTX", parse, &samples[0], &samples[1]);
    compare("analysing ten times the PTX", analyse, &samples[0], &samples[1]);
    for (size_t i = 0; i < GH_COUNT(samples); i++) {
        ptx_free(samples[i].module);
        gh_text_free(&samples[i].text);
    }
    return 0;
}
