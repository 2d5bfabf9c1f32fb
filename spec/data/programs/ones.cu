__global__ void ones(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
int main() {
    float *x;
    cudaMalloc(&x, 1000 * sizeof *x);
    ones<<<4, 256>>>(x);
}
