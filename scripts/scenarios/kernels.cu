// The kernels of the examples.
#define KERNEL extern "C" __global__ void

KERNEL twice(int n, const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * in[i];
}

// One block for each row.
KERNEL scale_rows(float **rows, float factor) { rows[blockIdx.x][threadIdx.x] *= factor; }

// Writes whole groups of four, so it is right only if n is a multiple of 4.
KERNEL clear_in_fours(int n, float *out) {
    int first = 4 * threadIdx.x;
    for (int i = first; first < n && i < first + 4; i++) out[i] = 0;
}
