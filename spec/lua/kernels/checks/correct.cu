// Correct kernels, each of which needs every barrier, fence and bounds test that it has. They all take `n` integers,
// and an output of zeros.
#define KERNEL extern "C" __global__ void

KERNEL doubled(int n, const int *in, int *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * in[i];
}

KERNEL tree_sum(int n, const int *in, int *out) {
    __shared__ int sums[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    sums[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (int d = 64; d > 16; d /= 2) {
        if (t < d) sums[t] += sums[t + d];
        __syncthreads();
    }
    for (int d = 16; d > 0; d /= 2) {
        if (t < d) sums[t] += sums[t + d];
        __syncwarp();
    }
    if (t == 0) atomicAdd(out, sums[0]);
}

KERNEL block_scan(int n, const int *in, int *out) {
    __shared__ int sums[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    int sum = i < n ? in[i] : 0;
    for (int d = 1; d < 128; d *= 2) {
        sums[t] = sum;
        __syncthreads();
        if (t >= d) sum += sums[t - d];
        __syncthreads();
    }
    if (i < n) out[i] = sum;
}

KERNEL last_digits(int n, const int *in, int *out) {
    __shared__ int counts[10];
    int t = threadIdx.x;
    if (t < 10) counts[t] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + t, turn = 0; turn < 2; turn++, i += gridDim.x * blockDim.x) {
        if (i < n) atomicAdd(&counts[in[i] % 10], 1);
    }
    __syncthreads();
    if (t < 10) atomicAdd(&out[t], counts[t]);
}

KERNEL sum_under_lock(int n, const int *in, int *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int value = i < n ? in[i] : 0;
    while (atomicCAS(out + 1, 0, 1)) {}
    __threadfence();
    out[0] += value;
    __threadfence();
    atomicExch(out + 1, 0);
}
