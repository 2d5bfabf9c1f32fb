// Kernels whose use of their parameters usage_test.c knows.
#include <cstdio>

struct View {
    float *data;
    size_t stride;
    __device__ float &operator[](size_t i) const { return data[i * stride]; }
};

struct Batch {
    const float *inputs[4];
};

__device__ float history[8], scale;
__device__ unsigned launches;
__device__ float *alias = history;

static __device__ __noinline__ float *advance(float *p, int n) { return p + n; }

static __device__ __noinline__ float sum(const float *p, int n) { return n ? p[n] * sum(p, n - 1) + sum(p, n / 2) : 0; }

static __device__ void clear(float *p) { *p = 0; }

static __device__ void raise(float *p) { *p = 1; }

extern "C" {

__global__ void plain(const float *in, float *out, float *both, int *counter, float *unused, size_t n) {
    for (size_t i = threadIdx.x; i < n; i += blockDim.x) out[i] = both[i] += in[i];
    atomicAdd(counter, 1);
}

__global__ void views(View in, View out) { out[threadIdx.x] = in[threadIdx.x]; }

__global__ void one_helper(float *in, float *out, int n) { *advance(out, n) = *advance(in, n); }

__global__ void gather(const size_t *indices, const float *in, float *out) {
    out[threadIdx.x] = in[indices[threadIdx.x]];
}

__global__ void pitched(const char *in, char *out, size_t pitch) {
    out[threadIdx.y * pitch + threadIdx.x] = in[threadIdx.y * pitch + threadIdx.x];
}

__global__ void byte_offset(char *out, size_t offset) { out[offset] = 1; }

__global__ void shared_offset(char *out, size_t offset) {
    extern __shared__ char staged[];
    *out = staged[offset];
}

__global__ void tables(const float **in, float **out, int n) { out[n][1] = in[n][2]; }

__global__ void publish(float **table, float *base) { *table = base; }

__global__ void indexed(Batch batch, float *out) { *out = *batch.inputs[threadIdx.x]; }

__global__ void shuffled(float *out) { *(float *)__shfl_sync(~0U, (unsigned long long)out, 0) = 1; }

__global__ void recursive(const float *in, float *out, int n) { *out = sum(in, n); }

__global__ void indirect(float *out, int n) {
    void (*volatile action)(float *) = n ? clear : raise;
    action(out);
}

__global__ void printed(const float *in, size_t n) { printf("%p %zu %f\n", in, n, *in); }

__global__ void aligned(const float *in, float *out) {
    out[(size_t)in % 16] = *(const float *)((size_t)in & ~size_t(15));
}

__global__ void variables(int n) {
    alias[n] = scale;
    atomicInc(&launches, 9);
}
}
