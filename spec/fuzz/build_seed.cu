// What the seeds of build_fuzz are built from.
__device__ int table[2] = {1, 2};

__device__ __forceinline__ int look_up(int i) { return table[i]; }

extern "C" __global__ void k(int *p) { *p = look_up(*p); }

extern "C" __global__ void other() {}
