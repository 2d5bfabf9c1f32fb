// What benchmarks in C share. scripts/bench describes the lines that they print.
#pragma once

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "runtime/base/report.h"

static inline double bench_cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

// The least that `read_clock` advances in `rounds` calls of `work`.
static inline double bench_best(double (*read_clock)(void), int rounds, void (*work)(void *context), void *context) {
    double best = INFINITY;
    for (int round = 0; round < rounds; round++) {
        double start = read_clock();
        work(context);
        best = fmin(best, read_clock() - start);
    }
    return best;
}

// Prints `seconds / against`. `target` is "<= 3", ">= 200" or "-".
static inline void bench_row(const char *what, double seconds, double against, const char *target) {
    printf("%s\t%.2f\t%s\t%.4g ms / %.4g ms\n", what, seconds / against, target, seconds * 1e3, against * 1e3);
}

// Ends the benchmark on a failure.
static inline void bench_require(gh_status status) {
    if (!status) return;
    (void)fprintf(stderr, "%s: %s\n", gh_kind_name(status->kind), status->message);
    exit(1);
}
