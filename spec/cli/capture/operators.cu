// A library for library_test.py.
#include <cstdint>
#include <cstring>
#include <cuda_fp16.h>

__global__ void times(float *x, float factor) { x[threadIdx.x] *= factor; }

extern "C" {
int scale(float *x, int n, float factor, cudaStream_t stream) {
    times<<<1, n, 0, stream>>>(x, factor);  // LAUNCH
    return cudaGetLastError();
}
int download(float *to, const float *from, size_t n) { return cudaMemcpy(to, from, n * 4, cudaMemcpyDeviceToHost); }
void *make(size_t bytes) {
    void *memory = nullptr;
    cudaMalloc(&memory, bytes);
    return memory;
}
int destroy(void *memory) { return cudaFree(memory); }
double mix(int8_t a, uint16_t b, float c, int64_t d, bool e, double f, uint32_t g, __half h, short i, char j) {
    return a + b + double(c) + d + e + f + g + __half2float(h) + i + j;
}
int8_t negate(int8_t x) { return -x; }
float halve(float x) { return x / 2; }
bool is_null(const void *p) { return !p; }
const char *tail(const char *text) { return *text ? text + 1 : nullptr; }
void nothing() {}
int fetch(void *to, const void *from, size_t bytes) { return cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost); }
int end_stream(cudaStream_t stream) { return cudaStreamDestroy(stream); }
int end_device() { return cudaDeviceReset(); }
void keep_workspaces() {
    static struct workspace {
        void *memory = make(64);
        ~workspace() { if (cudaFree(memory)) __builtin_trap(); }
    } freed_at_exit;
    void *pinned;
    cudaStream_t stream;
    make(64), cudaMallocHost(&pinned, 64), cudaStreamCreate(&stream), cudaMallocAsync(&pinned, 64, stream);
}
}

enum class mode { add, subtract };
namespace ops {
int size(const float *) { return 4; }
int size(const double *) { return 8; }
int apply(mode how, int a, int b) { return how == mode::add ? a + b : a - b; }
template <int N> int constant() { return N; }
template int constant<3>();
}
