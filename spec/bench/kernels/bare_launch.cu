// Prints the seconds that one launch of many takes with nothing but the CUDA Runtime.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "timing.cu"

static void require(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    std::exit(1);
}

int main() {
    const int launches = 10000;
    float *buffer;
    cudaStream_t stream;
    cudaEvent_t start, end;
    require(cudaMalloc(&buffer, 1024));
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    require(cudaEventCreate(&start));
    require(cudaEventCreate(&end));

    float best = INFINITY;
    for (int round = 0; round < 3; round++) {
        float milliseconds;
        require(cudaEventRecord(start, stream));
        for (int i = 0; i < launches; i++) nothing<<<1, 32, 0, stream>>>(buffer, buffer);
        require(cudaGetLastError());
        require(cudaEventRecord(end, stream));
        require(cudaEventSynchronize(end));
        require(cudaEventElapsedTime(&milliseconds, start, end));
        best = std::min(best, milliseconds);
    }
    std::printf("%g\n", best / 1e3 / launches);
}
