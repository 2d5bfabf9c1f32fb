// The seed of debug_fuzz: one of each thing that debugging information describes.
struct Base {
    int id;
};
struct Cell : Base {
    float at[2];
    Cell *next;
    int bits : 5;
    __device__ __forceinline__ float along(int axis) const { return at[axis]; }
};
__constant__ int bias[2] = {1, 2};

__device__ __noinline__ float weigh(const Cell &cell, int axis) { return cell.along(axis) + bias[axis]; }

__device__ __forceinline__ int next(int value) {
    int sum = value + 1;
    return sum;
}

__global__ void walk(float *out, int n) {
    __shared__ int tile[2];
    Cell cell;
    cell.id = cell.bits = n;
    cell.at[0] = cell.at[1] = 1;
    cell.next = &cell;
    tile[threadIdx.x] = next(n);
    __syncthreads();
    for (int i = 0; i < n; i++) {
        if (i == threadIdx.x) out[i] = weigh(cell, i) + tile[1 - i];
    }
}
