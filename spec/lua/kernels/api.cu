// Small kernels for the specs of the Lua API.
#include <assert.h>
#include <cuda_fp16.h>
#include <stdint.h>
#define KERNEL extern "C" __global__ void

KERNEL count_up(int n, int *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = i;
}

KERNEL copy_ints(int n, const int *in, int *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i];
}

KERNEL copy_bytes(const uint8_t *in, uint8_t *out) { out[threadIdx.x] = in[threadIdx.x]; }

KERNEL bump_floats(float *x) { x[threadIdx.x] += 1.0f; }

KERNEL bump_doubles(double *x) { x[threadIdx.x] += 1.0; }

KERNEL write_strided(int *out, int first, int stride) { out[first + stride * threadIdx.x] = 1; }

KERNEL add_atomically(int *total) { atomicAdd(total, 1); }

KERNEL write_through(int **table) { table[blockIdx.x][threadIdx.x] = blockIdx.x; }

KERNEL require_nonzero(int n) { assert(n != 0); }

KERNEL echo(bool flag, int8_t tiny, uint32_t word, int64_t wide, float single, __half half, double *out) {
    out[0] = flag, out[1] = tiny, out[2] = word, out[3] = wide, out[4] = single, out[5] = __half2float(half);
}

struct Inner {
    int8_t tag;
    double weight;
};

struct Outer {
    int16_t offset;
    Inner inner;
    double *out;
};

KERNEL unpack(Outer outer) { outer.out[outer.offset] = outer.inner.tag * outer.inner.weight; }

KERNEL report_shape(int *out) {
    extern __shared__ int scratch[];
    if (threadIdx.x + threadIdx.y + threadIdx.z + blockIdx.x + blockIdx.y + blockIdx.z) return;
    out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z;
    out[3] = blockDim.x, out[4] = blockDim.y, out[5] = blockDim.z;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(out[6]));
}

extern "C" __global__ void __launch_bounds__(64) at_most_64() {}

__device__ int tally;

template <int Step> __global__ void add_to_tally() { tally += Step; }
