// Kernels whose cost lies in the race check of shared memory.
#define KERNEL extern "C" __global__ void

// Each block has 256 threads, and runs `turns` turns between two barriers.
KERNEL look_up(int turns, unsigned *out) {
    __shared__ unsigned table[1024];
    unsigned x = blockIdx.x * 256 + threadIdx.x;
    for (int i = threadIdx.x; i < 1024; i += 256) table[i] = i * 2654435761u;
    __syncthreads();
    for (int i = 0; i < turns; i++) x = x * 5 + table[x >> 7 & 1023];
    out[blockIdx.x * 256 + threadIdx.x] = x;
}

KERNEL count(int turns, unsigned *out) {
    __shared__ unsigned bins[256];
    unsigned x = blockIdx.x * 256 + threadIdx.x;
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = 0; i < turns; i++) atomicAdd(&bins[(x = x * 1664525 + 1013904223) >> 24], 1);
    __syncthreads();
    out[blockIdx.x * 256 + threadIdx.x] = bins[threadIdx.x];
}

KERNEL own_words(int turns, unsigned *out) {
    __shared__ unsigned bins[4][256];
    unsigned x = blockIdx.x * 256 + threadIdx.x;
    for (int i = 0; i < 4; i++) bins[i][threadIdx.x] = 0;
    for (int i = 0; i < turns; i++) bins[(x = x * 1664525 + 1013904223) >> 30][threadIdx.x] += x;
    out[blockIdx.x * 256 + threadIdx.x] = bins[x & 3][threadIdx.x];
}
