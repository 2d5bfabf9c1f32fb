// Keeps as many allocations alive as its argument says, with launches and syncs among them, and then frees them.
#include <cstdlib>
#include <vector>

__global__ void set(int *p) { *p = 1; }

int main(int, char **arguments) {
    std::vector<int *> live(atoi(arguments[1]));
    for (size_t i = 0; i < live.size(); i++) {
        cudaMalloc(&live[i], 256);
        if (i % 10 == 0) set<<<1, 1>>>(live[i / 2]);
        if (i % 100 == 0) cudaDeviceSynchronize();
    }
    for (int *p : live) cudaFree(p);
    return cudaGetLastError();
}
