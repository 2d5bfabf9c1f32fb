// The emulator with every check on, against plain C and against itself. Each result must equal that of the C.
// With the arguments KERNEL N, it prints the seconds that one launch takes on one thread.
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/interrupt.h"
#include "runtime/data/minifloat.h"
#include "spec/bench/bench.h"
#include "spec/bench/emulator/native.h"
#include "spec/support/emu_rig.h"

#define FOLDER "spec/bench/emulator/"

typedef enum kernel { SAXPY, REDUCE, MATMUL, HISTOGRAM, COLLATZ, TRITON_MATMUL, CUB_SCAN, KERNELS } kernel;

enum { BASELINE_KERNELS = COLLATZ + 1, ROUNDS = 9, TURNS = 4, BLOCK = 256 };

static const struct {
    const char *name, *file;
    int size;
} kernels[KERNELS] = {
    {"saxpy", FOLDER "kernels.cu", 1 << 20},   {"reduce", FOLDER "kernels.cu", 1 << 20},
    {"matmul", FOLDER "kernels.cu", 256},      {"histogram", FOLDER "kernels.cu", 1 << 20},
    {"collatz", FOLDER "kernels.cu", 1 << 16}, {"matmul_f16", FOLDER "triton_matmul.ptx", 256},
    {"cub_scan", FOLDER "scan.cu", 1 << 20},
};

typedef struct workload {
    kernel kernel;
    int n;
    size_t count, out_bytes;
    float *a, *b, *out; // they have room for `count`, whatever they hold
} workload;

// Small integers, so that sums are exact in any order.
static workload make_workload(kernel k, int n) {
    size_t count = k == MATMUL || k == TRITON_MATMUL ? (size_t)n * (size_t)n : (size_t)n;
    workload w = {k,
                  n,
                  count,
                  4 * (k == REDUCE      ? count / BLOCK
                       : k == HISTOGRAM ? 256
                                        : count),
                  gh_alloc(count, 4),
                  gh_alloc(count, 4),
                  gh_alloc(count, 4)};
    for (uint32_t i = 0, state = 1; i < count; i++) {
        state = state * 1664525 + 1013904223;
        if (k == HISTOGRAM) ((uint8_t *)w.a)[i] = (uint8_t)(state >> 24);
        if (k != HISTOGRAM) w.a[i] = (float)(state >> 29);
        w.b[i] = (float)(state >> 20 & 7);
    }
    return w;
}

static void run_native(const workload *w) {
    switch (w->kernel) {
    case SAXPY: n_saxpy(w->n, 2, w->a, w->out); break;
    case REDUCE: n_reduce(w->n, w->a, w->out); break;
    case HISTOGRAM: n_histogram(w->n, (uint8_t *)w->a, (unsigned *)w->out); break;
    case COLLATZ: n_collatz(w->n, (unsigned *)w->out); break;
    case CUB_SCAN: n_scan(w->n, (unsigned *)w->a, (unsigned *)w->out); break;
    default: n_matmul(w->n, w->a, w->b, w->out); break;
    }
}

// Leaves the answer in `out`.
static double time_native(const workload *w) {
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        memset(w->out, 0, w->out_bytes);
        double start = bench_cpu_seconds();
        run_native(w);
        best = fmin(best, bench_cpu_seconds() - start);
    }
    return best;
}

static void narrow_to_halves(float *values, size_t count) {
    for (size_t i = 0; i < count; i++) memcpy((char *)values + 2 * i, &(uint16_t){gh_f16_from_float(values[i])}, 2);
}

static gh_status launch(rig *r, const workload *w, uint64_t a, uint64_t b, uint64_t out) {
    const char *name = kernels[w->kernel].name;
    uint32_t n = (uint32_t)w->n;
    rig_shape line = {{n / BLOCK}, {BLOCK}, 0};
    switch (w->kernel) {
    case SAXPY: return rig_launch(r, name, line, (uint64_t[]){n, gh_float_bits(2), a, out});
    case MATMUL: return rig_launch(r, name, (rig_shape){{n / 16, n / 16}, {16, 16}, 0}, (uint64_t[]){n, a, b, out});
    case COLLATZ: return rig_launch(r, name, line, (uint64_t[]){n, out});
    case CUB_SCAN: return rig_launch(r, name, (rig_shape){{n / 1024}, {BLOCK}, 0}, (uint64_t[]){a, out});
    case TRITON_MATMUL:
        return rig_launch(r, name, (rig_shape){{n / 64, n / 64}, {128}, 16384}, (uint64_t[]){a, b, out, n, n, n, 0, 0});
    default: return rig_launch(r, name, line, (uint64_t[]){n, a, out});
    }
}

// Outputs that the kernel does not read start undefined, as a scenario's would.
static double time_emulator(const workload *w, int threads, double (*read_clock)(void)) {
    rig r = rig_open(GH_CHECK_ALL, threads);
    rig_load(&r, kernels[w->kernel].file);
    gh_memory a = rig_put(&r, "a", w->a, 4 * w->count), b = rig_put(&r, "b", w->b, 4 * w->count);
    void *got = gh_alloc(w->out_bytes, 1);
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        memset(got, 0, w->out_bytes);
        gh_memory out = rig_put(&r, "out", w->kernel == SAXPY || w->kernel == HISTOGRAM ? got : NULL, w->out_bytes);
        double start = read_clock();
        rig_require(launch(&r, w, a.address, b.address, out.address));
        best = fmin(best, read_clock() - start);
        if (r.findings.count) rig_require(r.findings.items[0]);
        rig_read(&r, got, NULL, out.address, w->out_bytes);
        if (memcmp(got, w->out, w->out_bytes))
            rig_require(gh_fail(GH_MISMATCH, "%s is wrong", kernels[w->kernel].name));
        rig_free(&r, out);
    }
    free(got);
    rig_close(&r);
    return best;
}

// One thread's time while a second process does the same: what the machine itself allows two threads.
static double time_beside_a_twin(const workload *w) {
    fflush(stdout);
    pid_t parent = getpid(), twin = fork();
    if (twin < 0) return NAN;
    while (twin == 0 && getppid() == parent) time_emulator(w, 1, gh_now);
    if (twin == 0) _exit(0);
    double seconds = time_emulator(w, 1, gh_now);
    kill(twin, SIGKILL);
    waitpid(twin, NULL, 0);
    return seconds;
}

typedef struct timings {
    double native, one_thread, one_thread_wall, two_threads_wall, beside_a_twin;
} timings;

static timings measure(kernel k, int n, bool with_threads) {
    workload w = make_workload(k, n);
    timings t = {.native = time_native(&w)};
    if (k == TRITON_MATMUL) {
        float *matrices[] = {w.a, w.b, w.out};
        for (size_t i = 0; i < GH_COUNT(matrices); i++) narrow_to_halves(matrices[i], w.count);
        w.out_bytes /= 2;
    }
    t.one_thread = time_emulator(&w, 1, bench_cpu_seconds);
    t.one_thread_wall = t.two_threads_wall = t.beside_a_twin = INFINITY;
    // In turn, so that a machine whose speed drifts favours none of them.
    for (int turn = 0; with_threads && turn < TURNS; turn++) {
        t.one_thread_wall = fmin(t.one_thread_wall, time_emulator(&w, 1, gh_now));
        t.two_threads_wall = fmin(t.two_threads_wall, time_emulator(&w, 2, gh_now));
        t.beside_a_twin = fmin(t.beside_a_twin, time_beside_a_twin(&w));
    }
    free(w.a);
    free(w.b);
    free(w.out);
    return t;
}

static void print_row(const char *format, const char *name, double seconds, double against, const char *target) {
    char *what = gh_format(format, name);
    bench_row(what, seconds, against, target);
    free(what);
}

// A chain of additions, each into a register of its own, with a branch around every one.
static double time_long_kernel(int length) {
    gh_text text = {0};
    gh_text_printf(&text,
                   ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() {\n.reg .b32 r<%d>;\n.reg .pred "
                   "p;\nmov.u32 r0, %%tid.x;\n",
                   length + 1);
    for (int i = 0; i < length; i++) {
        gh_text_printf(&text, "add.u32 r%d, r%d, 1;\nsetp.eq.u32 p, r%d, 7;\n@p bra L%d;\nxor.b32 r%d, r%d, 1;\nL%d:\n",
                       i + 1, i, i, i, i + 1, i + 1, i);
    }
    gh_text_add(&text, "}\n");
    double best = INFINITY;
    for (int round = 0; round < 3; round++) {
        rig r = rig_open(GH_CHECK_ALL, 1);
        double start = bench_cpu_seconds();
        rig_load(&r, text.data);
        rig_require(rig_launch(&r, "k", (rig_shape){.block = {BLOCK}}, NULL));
        best = fmin(best, bench_cpu_seconds() - start);
        rig_close(&r);
    }
    gh_text_free(&text);
    return best;
}

static double time_ptx(const char *ptx, rig_shape shape, const uint64_t *arguments) {
    rig r = rig_open(GH_CHECK_ALL, 1);
    rig_load(&r, ptx);
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double start = bench_cpu_seconds();
        rig_require(rig_launch(&r, "k", shape, arguments));
        best = fmin(best, bench_cpu_seconds() - start);
        if (r.findings.count) rig_require(r.findings.items[0]);
    }
    rig_close(&r);
    return best;
}

// Every thread passes a value to its neighbour through shared memory, over and over.
static double time_block_of(uint32_t threads) {
    static const char ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() {\n"
                              ".shared .u32 s[1024]; .reg .u32 t, n, mine, next; .reg .pred p;\n"
                              "mov.u32 t, %tid.x; mov.u32 n, 0; mov.u32 mine, s; mad.lo.u32 mine, t, 4, mine;\n"
                              "xor.b32 next, mine, 4;\n"
                              "L: st.shared.u32 [mine], t; bar.sync 0; ld.shared.u32 t, [next]; bar.sync 0;\n"
                              "add.u32 n, n, 1; setp.lt.u32 p, n, 100; @p bra L;\n}\n";
    return time_ptx(ptx, (rig_shape){{64}, {threads}, 0}, NULL);
}

// Every thread looks up random words of a shared table, and counts in a word of its own, with no barrier in the loop.
static double time_loop_of(uint64_t turns) {
    static const char ptx[] =
        ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u32 turns) {\n"
        ".shared .u32 s[512]; .reg .u32 h, n, v, mine, other; .reg .pred p;\n"
        "ld.param.u32 n, [turns]; mov.u32 h, %tid.x; mov.u32 mine, s; mad.lo.u32 mine, h, 4, mine;\n"
        "st.shared.u32 [mine], h; st.shared.u32 [mine + 1024], h; bar.sync 0;\n"
        "L: mad.lo.u32 h, h, 1664525, n; shr.u32 v, h, 24; mov.u32 other, s; mad.lo.u32 other, v, 4, other;\n"
        "ld.shared.u32 v, [other]; st.shared.u32 [mine + 1024], v;\n"
        "sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra L;\n}\n";
    return time_ptx(ptx, (rig_shape){.block = {BLOCK}}, &turns);
}

static double peak_mebibytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

// Adds 1 to `count` elements, in a process of its own so that the peak is its own. A stride of 1 is contiguous.
static void print_memory(const char *what, const char *name, uint64_t size, uint64_t count, uint64_t stride,
                         uint64_t bytes, const char *target) {
    fflush(stdout);
    if (fork()) {
        int status;
        if (wait(&status) < 0 || status != 0) rig_require(gh_fail(GH_UNSUPPORTED, "%s: the measurement failed", what));
        return;
    }
    static const uint8_t zeros[1 << 16];
    rig r = rig_open(GH_CHECK_ALL, 1);
    rig_load(&r, FOLDER "touch.ptx");
    double before = peak_mebibytes(), touched = (double)(count * size) / (1 << 20);
    gh_memory buffer = rig_put(&r, "data", NULL, bytes);
    bool is_sparse = count * size < bytes;
    for (uint64_t at = 0; !is_sparse && at < bytes; at += sizeof zeros)
        rig_write(&r, buffer.address + at, zeros, sizeof zeros);
    rig_require(rig_launch(&r, name, (rig_shape){{(uint32_t)count / BLOCK}, {BLOCK}, 0},
                           (uint64_t[]){buffer.address, stride, bytes / size - 1}));
    double used = peak_mebibytes() - before;
    printf("%s\t%.2f\t%s\t%.1f MiB for %.3g MiB\n", what, is_sparse ? used : used / touched, target, used, touched);
    exit(0);
}

static void print_memory_table(void) {
    const uint64_t count = 1 << 22;
    print_memory("memory / bytes touched: words in order", "words", 4, count, 1, 4 * count, "<= 6");
    print_memory("memory / bytes touched: scattered words", "words", 4, count, 33, 4 * count, "<= 6");
    print_memory("memory / bytes touched: scattered bytes", "bytes", 1, count, 33, count, "<= 24");
    print_memory("MiB for 256 pages of a 64 GiB buffer", "words", 4, BLOCK, 1 << 26, UINT64_C(64) << 30, "<= 100");
}

static void print_table(void) {
    double native_logs = 0, emulator_logs = 0;
    timings t[KERNELS];
    for (kernel k = 0; k < KERNELS; k++) {
        t[k] = measure(k, kernels[k].size, true);
        print_row("%s: emulator / plain C", kernels[k].name, t[k].one_thread, t[k].native, "-");
        if (k >= (kernel)BASELINE_KERNELS) continue;
        native_logs += log(t[k].native) / BASELINE_KERNELS;
        emulator_logs += log(t[k].one_thread) / BASELINE_KERNELS;
    }
    bench_row("first five: emulator / plain C, geometric mean", exp(emulator_logs), exp(native_logs), "<= 25");
    for (kernel k = 0; k < KERNELS; k++) {
        print_row("%s: one thread / two", kernels[k].name, t[k].one_thread_wall, t[k].two_threads_wall,
                  k < (kernel)BASELINE_KERNELS ? ">= 1.7" : "-");
        print_row("%s: the same for two processes", kernels[k].name, t[k].one_thread_wall, t[k].beside_a_twin / 2, "-");
    }
}

static void print_growth(void) {
    bench_row("reduce: ten times the blocks", measure(REDUCE, 10 * kernels[REDUCE].size, false).one_thread,
              measure(REDUCE, kernels[REDUCE].size, false).one_thread, "<= 13");
    bench_row("ten times the turns between two barriers", time_loop_of(10000), time_loop_of(1000), "<= 13");
    bench_row("the same, from a loop too short to be thinned", time_loop_of(1000), time_loop_of(100), "-");
    bench_row("ten times the threads in a block", time_block_of(960), time_block_of(96), "<= 13");
    bench_row("parse, decode and run: ten times the PTX", time_long_kernel(100000), time_long_kernel(10000), "<= 13");
}

int main(int argc, char **argv) {
    if (argc == 1) {
        print_memory_table();
        print_table();
    }
    if (argc == 1 || (argc == 2 && !strcmp(argv[1], "growth"))) {
        print_growth();
        return 0;
    }
    if (argc == 3 && !strcmp(argv[1], "long_kernel")) {
        double seconds = time_long_kernel((int)strtol(argv[2], NULL, 10));
        printf("%.6f %.1f MiB\n", seconds, peak_mebibytes());
        return 0;
    }
    for (kernel k = 0; argc == 3 && k < KERNELS; k++) {
        if (strcmp(argv[1], kernels[k].name)) continue;
        printf("%.6f\n", measure(k, (int)strtol(argv[2], NULL, 10), false).one_thread);
        return 0;
    }
    (void)fputs("usage: emulator_bench [growth | KERNEL N]\n", stderr);
    return 2;
}
