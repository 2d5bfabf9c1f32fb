// The benchmark's kernels as plain C, built at -O2.
#pragma once

void n_saxpy(int n, float a, const float *x, float *y);
void n_reduce(int n, const float *x, float *out);
void n_matmul(int n, const float *a, const float *b, float *c);
void n_histogram(int n, const unsigned char *x, unsigned *bins);
void n_collatz(int n, unsigned *steps);
void n_scan(int n, const unsigned *x, unsigned *out);
