// Calls for host_lines_test.py. Each overrun reports where it was launched, and where its buffer was allocated.
#include <dlfcn.h>
#include <thread>
#include <thrust/device_malloc.h>

__attribute__((noinline)) int *allocate() {
    int *buffer;
    cudaMalloc(&buffer, sizeof(int));  // ALLOCATE
    return buffer;
}

__global__ void plain(int *x) { x[1] = 1; }
static __global__ void own(int *x) { x[2] = 1; }
extern "C" __global__ void unmangled(int *x) { x[3] = 1; }
namespace ns { template <int N> __global__ void general(int *x) { x[N] = 1; } }
namespace { __global__ void hidden(int *x) { x[5] = 1; } }

extern "C" int entry() {
    for (int round = 0; round < 2; round++) {
        plain<<<1, 1>>>(allocate());  // CASE 1
        own<<<1, 1>>>(allocate());  // CASE 2
        unmangled<<<1, 1>>>(allocate());  // CASE 3
        ns::general<4><<<1, 1>>>(allocate());  // CASE 4
        hidden<<<1, 1>>>(allocate());  // CASE 5
    }
    ns::general<6><<<1, 1>>>(thrust::device_malloc<int>(1).get());  // CASE 6
    std::thread([] {
        ns::general<7><<<1, 1>>>(allocate());  // CASE 7
        cudaDeviceSynchronize();
    }).join();
    return cudaDeviceSynchronize();
}

int main(int argc, char **argv) {
    cudaFree(allocate());
    int status = (argc > 1 ? (int (*)())dlsym(dlopen(argv[1], RTLD_NOW), "entry") : entry)();
    return status != 0;
}
