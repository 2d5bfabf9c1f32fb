// A kernel for each way of touching memory, and of getting an address. With `slip` 0 all are right.
#include <mma.h>

#define KERNEL extern "C" __global__ void

__device__ unsigned shared_address(const void *pointer) { return (unsigned)__cvta_generic_to_shared(pointer); }

KERNEL widths(int slip, const int *in, int *out) {
    int t = threadIdx.x;
    int4 four = ((const int4 *)in)[t / 2 + slip];
    long long wide = ((const long long *)in)[t - slip];
    out[t] = four.x + four.y + four.z + four.w + (int)(wide >> 7) + ((const short *)in)[4 * t + 3 + slip];
    ((int2 *)out)[16 + t / 2 + slip] = make_int2(5, 6);
}

KERNEL atomics(int slip, const int *, int *out) {
    __shared__ int bins[32];
    int t = threadIdx.x;
    bins[t] = 3;
    __syncthreads();
    int before = atomicExch(&bins[t + slip], t) + atomicCAS(&out[32 + t + slip], 0, 9);
    __syncthreads();
    out[t] = before + bins[t];
}

// The last lanes copy less, and then nothing, from addresses that are outside.
KERNEL async_copies(int slip, const int *in, int *out) {
    __shared__ __align__(16) int tile[128];
    int t = threadIdx.x, bytes = max(0, min(16, 248 + 16 * slip - 16 * t));
    for (int i = t; i < 128; i += 32) tile[i] = -1;
    __syncthreads();
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(tile + 4 * t)), "l"(in + 4 * t),
                 "r"(t == 15 ? 8 : bytes));
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    asm volatile("{ .reg .pred skip; setp.gt.u32 skip, %2, 15; cp.async.ca.shared.global [%0], [%1], 4, skip; }" ::"r"(
                     shared_address(tile + 96 + t + slip)),
                 "l"(in + 48 + t), "r"(t));
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    out[t] = tile[2 * t + 8], out[32 + t] = tile[96 + t];
}

KERNEL matrices(int slip, const int *in, int *out) {
    __shared__ __align__(16) int tile[64];
    int t = threadIdx.x, a, b, c, d;
    tile[t] = in[t], tile[32 + t] = in[32 + t];
    __syncthreads();
    // Lanes that give no row may have any address.
    unsigned row = shared_address(tile + 4 * (t + slip));
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "r"(row));
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(c), "=r"(d) : "r"(row));
#if __CUDA_ARCH__ >= 900
    __syncthreads();
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" ::"r"(row), "r"(a), "r"(b));
    __syncthreads();
#endif
    out[t] = a + 3 * c + tile[t], out[32 + t] = b + 3 * d + tile[32 + t];
}

// Checked loads stand between the instructions that pass a carry and a borrow on.
KERNEL carries(int slip, const int *in, int *out) {
    int t = threadIdx.x;
    asm("{ .reg .b32 x; ld.u32 x, [%2]; add.cc.u32 %0, x, 0x80000000; ld.u32 x, [%3]; addc.u32 %0, x, 0; "
        "sub.cc.u32 %1, x, 0x80000000; ld.u32 x, [%4]; subc.u32 %1, x, 0; }"
        : "=r"(out[t]), "=r"(out[32 + t])
        : "l"(in + t), "l"(in + 32 + (t + slip) % 40), "l"(in + 63 - t % 20 + slip));
}

struct Shape {
    __device__ virtual int at(const int *from, int index) const { return from[index]; }
};

struct Mirrored : Shape {
    __device__ int at(const int *from, int index) const override { return from[63 - index]; }
};

__device__ __noinline__ int deepest(const int *from, int depth) {
    return depth ? 2 * deepest(from + 16, depth - 1) + from[0] : from[threadIdx.x];
}

KERNEL calls(int slip, const int *in, int *out) {
    Shape plain;
    Mirrored mirrored;
    Shape *volatile shape = threadIdx.x % 2 ? &plain : &mirrored;
    int own[64];
    for (int i = 0; i < 64; i++) own[i] = i;
    out[threadIdx.x] = shape->at(in, 32 + threadIdx.x + slip) + deepest(in + slip, 2) + deepest(own, 1);
    if (slip < 0) printf("%s\n", "never");
}

__constant__ int fixed[32] = {4, 5, 6};

struct Large {
    int values[1020];
};

__device__ __noinline__ int through(const int *from, int index) { return from[index]; }

__device__ __noinline__ int letter(const char *text, int index) { return text[index]; }

// Its parameters leave no room below 4 KiB for another.
KERNEL spaces(const __grid_constant__ Large large, const int *in, int *out) {
    int t = threadIdx.x;
    out[t] = through(large.values, t) + through(fixed, t) + letter("a string", t % 8);
    out[32 + t] = in[32 + t + large.values[0]];
}

KERNEL chase(int slip, int *const *rows, int *out) {
    int sum = 0;
    for (int i = 0; i < 4; i++) {
        const int *row = rows[i % 2];
#pragma unroll 1
        for (int k = threadIdx.x; k < 64 + slip; k += 32) sum += row[k];
    }
    out[threadIdx.x] = sum;
}

KERNEL fragments(int slip, const float *in, float *out, int stride) {
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> tile;
    load_matrix_sync(tile, in + 8 * (slip == 1), stride, nvcuda::wmma::mem_row_major);
    store_matrix_sync(out + 8 * (slip == 2), tile, 16, nvcuda::wmma::mem_col_major);
}
