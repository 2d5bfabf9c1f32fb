// Kernels of a known cost, for measuring what the harness adds.

extern "C" __global__ void nothing(const float *, float *) {}

// Time in proportion to `turns`, with a load and a store in each so that a memory checker has its usual work.
extern "C" __global__ void churn(int turns, const volatile float *in, volatile float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int turn = 0; turn < turns; turn++) out[i] = in[i] * 0.5f + turn;
}
