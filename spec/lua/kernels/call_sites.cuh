// The specs name the lines of this file and of call_sites.cu.
__device__ __forceinline__ void store(float *p, float v) { *p = v; }
