// Small kernels whose accesses are awkward for the checks. native.c has the plain C that gives the same results.
#define KERNEL extern "C" __global__ void

__device__ inline int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL scale_float3(int n, float3 *points) {
    if (thread() >= n) return;
    float3 p = points[thread()];
    points[thread()] = make_float3(2 * p.x, 2 * p.y, 2 * p.z);
}

KERNEL rgb_to_grey(int n, const unsigned char *rgb, unsigned char *grey) {
    int i = thread();
    if (i < n) grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

KERNEL random_gather(int n, const int *from, const float *in, float *out) {
    if (thread() < n) out[thread()] = in[from[thread()]];
}

KERNEL scatter_add(int n, const int *to, const float *in, float *out) {
    if (thread() < n) atomicAdd(&out[to[thread()]], in[thread()]);
}

KERNEL atomic_sum(int n, const float *in, float *sum) {
    if (thread() < n) atomicAdd(sum, in[thread()]);
}
