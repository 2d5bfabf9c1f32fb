// A shared library, or with MAIN a program, whose variable has the name of one in calls.cu.
#include "check.h"

static __device__ int total = 100;
static __global__ void advance() { total++; }

extern "C" int next() {
    int value = 0;
    advance<<<1, 1>>>();
    cudaMemcpyFromSymbol(&value, total, sizeof value);
    return value;
}

#ifdef MAIN
int main() { return next() == 101 ? 0 : 3; }
#endif
