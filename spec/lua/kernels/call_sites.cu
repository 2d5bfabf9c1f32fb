#include "call_sites.cuh"

__global__ void store_twice(float *a) {
    store(a + 32, 1);
    store(a + 4000, 2);
}

__device__ __forceinline__ void store_behind(float *a) { store(a + 32, 1); }

__global__ void store_nested(float *a) {
    store_behind(a); // two calls deep
}
