// Kernels for values_spec.lua. A comment at the end of a line names the finding that is blamed on it.
#include <cuda_fp16.h>

// Undefined padding: only the first n threads have a value, and only they store a result.
#define PADDED(name, ...) \
    extern "C" __global__ void name(const float *x, float *y, int n, int stores) { \
        __shared__ float tile[32]; \
        int t = threadIdx.x; \
        if (t < n) tile[t] = x[t]; \
        __syncthreads(); \
        float v = tile[t], r = 7; \
        __VA_ARGS__; \
        r = __shfl_sync(~0u, r, t); \
        if (t < stores) y[t] = r; \
    }

__device__ __noinline__ float clamped_root(float v) {
    if (v < 0) return 0;
    return sqrtf(v);
}

__device__ __noinline__ float noted(float *y, float v) { return y[32 + threadIdx.x] = v; }

PADDED(guarded_inverse, r = (v == 0.f || v != v) ? 1.f : 1.f / v)
PADDED(one_arm, if (v == 4) r = 1.f / v)
PADDED(nested, if (v > 0) { r = v > 8 ? sqrtf(v) : 1.f / v; } else if (v < -1) r = v / 3)
PADDED(call_in_arm, r = v > 0 ? clamped_root(v) / 8 : 0)
PADDED(branch_in_call, r = clamped_root(v) / 8)
PADDED(load_in_arm, if (v > 0) r = 1.f / x[0])
PADDED(halves, if (v > 0) r = __half2float(__hmul(__float2half(1.f / v), __float2half(1))))
PADDED(inside_loop, for (int i = 0; i < n; i++) r = v > i - n ? 1.f / v : r / 3)
PADDED(guarded_load, asm("{ .reg .pred p; setp.gt.f32 p, %1, 0.; @p ld.f32 %0, [%2]; }" : "+f"(r) : "f"(v), "l"(x)); r = 1 / r)

PADDED(decides_store, if (v == 4) y[32 + t] = 1)
PADDED(decides_call, if (v == 4) r = noted(y, 1))
PADDED(decides_loop, for (int i = 0; i < n * n && v > i; i++) r = sqrtf(r))
PADDED(decides_atomic, if (v == 4) r = atomicAdd(y + 32, 1))
PADDED(decides_barrier, if (v == 4) __syncwarp(1 << t))
PADDED(decides_exit, if (v == 5) return)
PADDED(chooses_address, int i = 0; if (v == 4) i = 1.f / v; r = x[i])

#define KERNEL(name, T) extern "C" __global__ void name(char *x, T a, T b, T c)

__device__ __noinline__ unsigned times(unsigned a, unsigned b) { return a * b; }  // at: in_call

// Each of these reaches x[0] or x[1] with the arguments that make it wrap.
KERNEL(unsigned_product, unsigned) {
    unsigned i = a * b;  // at: unsigned_product
    x[i] = 1;
}
KERNEL(signed_product, int) {
    int i = a * b + c;  // at: signed_product
    x[i] = 1;
}
KERNEL(late_sum, unsigned) {
    unsigned i = a * b;
    if (!i) return;
    unsigned j = i + c;  // at: late_sum
    x[j] = 1;
}
KERNEL(shifted, unsigned) {
    unsigned i = a << 20;  // at: shifted
    ((short *)x)[i | threadIdx.x] = 1;
}
KERNEL(stepping, unsigned) {
    unsigned i = 0;
#pragma unroll 1
    for (unsigned k = 0; k < c; k++) i += x[2 + k] + a;  // at: stepping
    x[i] = 1;
}
KERNEL(in_call, unsigned) { atomicAdd((int *)x + times(a, b), 1); }
KERNEL(widened_early, unsigned) {
    size_t row = a * b;  // at: widened_early
    x[row * c + threadIdx.x] = 1;
}
// Only a C++ name says that an argument is unsigned.
__global__ void large_argument(char *x, unsigned a, unsigned b, int c) {
    unsigned i = a + b;  // at: large_argument
    x[i] = c;
}

// These wrap, or go below zero, and are right.
KERNEL(masked_hash, unsigned) { x[(a * 2654435761u + b) & 63] = 1; }
KERNEL(shifted_hash, unsigned) { x[(a * 2654435761u) >> 26] = 1; }
KERNEL(hash_modulo, unsigned) { x[(a * 2654435761u) % c] = x[(b * 2654435761u) % 61] + x[size_t(a * b * b) % 59]; }
KERNEL(hash_quotient, unsigned) { unsigned h = a * 2654435761u; x[h % c] = h / c; }
KERNEL(signed_hash, int) { x[32 + (a * 1103515245 + b) % 31] = 1; }
KERNEL(scaled_hash, unsigned) { x[(unsigned long long)(a * 2654435761u) * c >> 32] = 1; }
KERNEL(byte_hash, unsigned) { x[(unsigned char)(a * 2654435761u) / 4] = 1; }
KERNEL(stored_hash, unsigned) { *(size_t *)x = a * 2654435761u; }
KERNEL(negative_offset, int) { (x + 63)[c - 70] = (x + 63)[-c] + (x + 63)[c * (a - b)]; }
KERNEL(wraps_that_cancel, unsigned) { x[times(b, b) - times(a, a) - 2 * a] = 1; }
KERNEL(unsigned_minus_one, unsigned) { x[c - 1] = x[c + times(a - b, 3)]; }
__global__ void negative_argument(char *x, unsigned a, int b, unsigned c) { x[a + b] = c; }
KERNEL(unused_address, unsigned) { if (x[0]) x[a * b] = 1; }

KERNEL(stored_quotient, int) {
    int q = a / b;  // at: stored_quotient
    x[0] = q + c;
}
KERNEL(remainder_as_index, unsigned) {
    unsigned r = a % b;  // at: remainder_as_index
    x[r & 7] = 1;
}
// An optimised 64-bit division has no line of its own.
KERNEL(deciding_quotient, long long) { if (a / b > c) x[0] = 1; }  // at: deciding_quotient
KERNEL(shuffled_quotient, int) {
    int q = a / b;  // at: shuffled_quotient
    x[0] = times(__shfl_sync(1, q, 0), c);
}

// The compiler would move a plain division to where it is needed.
__device__ int divided(int a, int b) {
    asm volatile("div.s32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
KERNEL(dropped_quotient, int) { int q = divided(a, b) + 1; x[0] = b ? q : c; }
KERNEL(unused_quotient, int) { int q = divided(a, b); if (c > 5) x[0] = q; }
KERNEL(masked_quotient, int) { x[0] = divided(a, b) & b; }
KERNEL(overwritten_quotient, int) { int q = divided(a, b); if (c) q = x[1]; x[0] = q; }
