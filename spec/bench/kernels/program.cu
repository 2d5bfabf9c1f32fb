// For program_bench.sh: `program CALL ROUNDS`, as calls.lua.
#include <stdlib.h>
#include <string.h>

__global__ void number(float *x) { x[threadIdx.x] = threadIdx.x; }

int main(int, char **words) {
    float host[32] = {}, *x, *other;
    cudaMalloc(&x, sizeof host);
    for (int round = atoi(words[2]); round > 0; round--) {
        if (!strcmp(words[1], "launch")) number<<<1, 32>>>(x);
        if (!strcmp(words[1], "copy")) cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
        if (!strcmp(words[1], "alloc")) cudaMalloc(&other, sizeof host), cudaFree(other);
    }
    return cudaFree(x);
}
