#include "linked.h"

static __device__ int mine = 1;
__device__ int *counter_address = &counter;

static __global__ void greet() { printf("main %d\n", mine); }
__global__ void work() { *counter_address = twice(shared_with_host) + operation(1); }
__global__ void overrun(int *out) { store(out, 1); }

int main(int count, char **) {
    int value, *out;
    shared_with_host += 3;
    work<<<1, 1>>>();
    OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    CHECK(value == 22);
    greet<<<1, 1>>>();
    greet_from_other();
    take_ticket<<<1, 1, 4>>>(&shared_with_host);
    OK(cudaDeviceSynchronize());
    CHECK(shared_with_host == 3);
    OK(cudaDeviceReset());
    CHECK(shared_with_host == 7);
    OK(cudaMalloc(&out, sizeof *out));
    if (count > 1) overrun<<<1, 1>>>(out);
}
