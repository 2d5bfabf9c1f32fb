// Sorts each run of 1,024 keys. It has a file to itself since CUB takes long to compile.
#include <cub/block/block_radix_sort.cuh>

extern "C" __global__ void block_sort(int, const unsigned *in, unsigned *out) {
    using Sort = cub::BlockRadixSort<unsigned, 128, 8>;
    __shared__ typename Sort::TempStorage storage;
    unsigned keys[8], first = blockIdx.x * 1024 + threadIdx.x * 8;
    for (int i = 0; i < 8; i++) keys[i] = in[first + i];
    Sort(storage).Sort(keys);
    for (int i = 0; i < 8; i++) out[first + i] = keys[i];
}
