// A shared library, or with MAIN or NESTED a program, whose variable has the name of one in calls.cu.
#include "check.h"

static __device__ int total = 100;
static __global__ void advance() { total++; }

extern "C" int next() {
    int value = 0;
    advance<<<1, 1>>>();
    cudaMemcpyFromSymbol(&value, total, sizeof value);
    return value;
}

#ifdef NESTED
__global__ void launch_from_kernel() { advance<<<1, 1>>>(); }

int main(int count, char **) {
    cudaFuncAttributes of;
    OK(cudaFuncGetAttributes(&of, advance));
    CHECK(of.ptxVersion == 80 && next() == 101);
    if (count > 1) launch_from_kernel<<<1, 1>>>();
}
#elif defined(MAIN)
int main() { return next() == 101 ? 0 : 3; }
#endif
