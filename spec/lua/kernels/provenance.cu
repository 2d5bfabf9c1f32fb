// Kernels for provenance_spec.lua. A comment in capitals names its line.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ int gid() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ float table[4] = {1, 2, INFINITY, 4};

__global__ void roots(const float *x, float *y, int n) {
    int i = gid();
    if (i >= n) return;
    float root = sqrtf(x[i]); // ROOT
    y[i] = root;              // ROOT_STORE
}

__global__ void increment(float *y) {
    float old = y[gid()]; // INCREMENT_LOAD
    y[gid()] = old + 1;   // INCREMENT
}

// Which line stores depends on what it overwrites.
__global__ void collatz(volatile int *y) {
    if (y[gid()] % 2) {
        y[gid()] = 3 * y[gid()] + 1; // ODD
        __threadfence();
    } else {
        y[gid()] = y[gid()] / 2; // EVEN
    }
}

__global__ void scatter(const int *places, float *y) {
    y[places[gid()]] = gid(); // SCATTER
}

__global__ void quads(float4 *y) {
    y[gid()] = make_float4(1, 2, 3, 4); // QUAD
}

// Lanes make NaNs on two lines, and then pass them round.
__global__ void relay(const float *x, float *y) {
    __shared__ float tile[64];
    int t = threadIdx.x;
    float a = sqrtf(x[t]);                     // RELAY_ROOT
    float b = x[t + 64] / x[t + 64];           // RELAY_QUOTIENT
    float value = t % 2 ? a : b;
    value = __shfl_xor_sync(0xffffffff, value, 1);
    tile[t] = value;
    __syncthreads();
    y[t] = 2 * tile[63 - t];
}

__device__ __noinline__ float halve(float value) { return value / 2; }

__global__ void softmax(const float *x, float *y) {
    float e = expf(x[threadIdx.x]); // EXPONENTIAL
    float sum = e;
    for (int d = 16; d; d /= 2) sum += __shfl_xor_sync(0xffffffff, sum, d);
    float share = e / sum; // SHARE
    y[threadIdx.x] = halve(share);
}

// The first NaN is harmless: fmaxf drops it.
__global__ void second_nan(const double *x, double *y) {
    double clamped = fmax(sqrt(x[0]), 0.0);
    double logarithm = log(clamped - 1); // LOGARITHM
    y[0] = logarithm + 1;
}

__global__ void narrow(const float *x, __half2 *halves, __nv_bfloat16 *brains) {
    __half2 pair = __floats2half2_rn(x[0], x[1]); // NARROW
    halves[0] = __hadd2(pair, pair);
    float root = sqrtf(-x[0]); // BRAIN_ROOT
    brains[0] = __float2bfloat16(root);
}

__global__ void widen(const __nv_bfloat16 *x, float *y) { y[0] = __bfloat162float(x[0]) + 1; }

__global__ void two_halves(const float *x, __half *y) {
    float root = sqrtf(x[0]);
    if (threadIdx.x == 0) y[0] = __float2half(root);
    float quotient = x[1] / x[1];
    if (threadIdx.x == 1) y[1] = __float2half(quotient);
}

__global__ void copy_word(const unsigned *x, unsigned *y) { *y = *x; }

__global__ void accumulate(const float *x, float *sum) {
    atomicAdd(sum, x[gid()]); // ACCUMULATE
}

__global__ void claim(int *owner) {
    atomicCAS(owner, -1, gid()); // CLAIM
}

__global__ void fill(float *y, float value) {
    y[gid()] = value; // FILL
}

__global__ void look_up(float *y) {
    float entry = table[threadIdx.x]; // LOOK_UP
    y[threadIdx.x] = entry * 2;
}

__global__ void tensor_core(const float *x, float *y) {
    __half2 root = __float2half2_rn(sqrtf(x[threadIdx.x])); // FRAGMENT
    unsigned a = *(unsigned *)&root, ones = 0x3C003C00;
    float d[4] = {};
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%5,%5}, {%5,%5}, {%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a), "r"(ones));
#endif
    y[threadIdx.x] = d[0];
}

// Takes a block if `*kept` is null, and leaves it there if it is to `keep` it.
__global__ void through_heap(volatile float **kept, size_t bytes, bool keep, const float *x, float *y) {
    volatile float *block = *kept ? *kept : (float *)malloc(bytes);
    if (!block) {
        *y = 2;
        return;
    }
    *block = sqrtf(*x); // HEAP_ROOT
    *y = *block;        // HEAP_STORE
    *kept = keep ? block : nullptr;
    if (!keep) free((void *)block);
}

__global__ void hoisted(const float *x, float *y, int n) {
    float sum = x[0] + x[1];
    for (int i = 0; i < n; i++) {
        float share = 1.0f / sum; // HOISTED
        y[i] = x[i] * share;
    }
}

// `x` is { -1, 0, 3e38 }, and `y` starts as zeros.
__global__ void atomics(const float *x, float *y) {
    __shared__ float sum;
    float infinity = 1 / x[1]; // ATOMIC_INFINITY
    float nan = sqrtf(x[0]);   // ATOMIC_NAN
    atomicAdd(y, infinity);
    atomicAdd(y, nan);
    atomicMax((int *)y + 1, __float_as_int(-x[2] * x[2]));
    atomicMax((int *)y + 1, __float_as_int(infinity));
    atomicAdd(y + 2, infinity);
    atomicAdd(y + 2, -infinity); // ATOMIC_DIFFERENCE
    sum = x[2];
    atomicAdd(&sum, x[2]); // ATOMIC_SHARED
    atomicAdd(y + 3, sum);
}

__global__ void remainders(const float *x, float *y) {
    float root = sqrtf(x[0]);
    y[0] = fmodf(root, 2);
    y[1] = fmodf(2, x[1]); // REMAINDER
}

__global__ void raw_product(const unsigned *a, float *y) {
    float d[4] = {};
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%5,%5}, {%5,%5}, {%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(*a), "r"(0x3C003C00));
#endif
    y[threadIdx.x] = d[0];
}
