// The debugger's tests name these lines by their comments.
struct Base { int id; };
struct Particle : Base {
    float position[2];
    const double *mass;
    unsigned flags : 3;
    int charge : 5;
    bool is_alive;
    __device__ float along(int axis) const {
        return position[axis];  // MEMBER
    }
};
__constant__ int bias[2] = {10, 20};

__device__ __forceinline__ float scale(float value, int factor) {
    float scaled = value * factor;  // INLINED
    return scaled;                  // INLINED_RETURN
}
__device__ __noinline__ float twice_scaled(const Particle &p, int factor) {
    return scale(p.along(1), factor) + scale(p.position[0], 2);  // CALLS
}
__global__ void particles(Particle first, float *out, int turns) {  // HEADING
    __shared__ int grid[2][4];
    extern __shared__ float extra[];
    int t = threadIdx.x;  // FIRST
    Particle p = first;
    p.id = t;
    grid[t / 4][t % 4] = t + bias[1];
    extra[t] = t / 2.0f;
    __syncthreads();  // BARRIER
    float total = 0;  // TOTAL
    for (int turn = 0; turn < turns; turn++)  // LOOP
        total += twice_scaled(p, turn);       // BODY
    int side = 1;
    if (t % 2)
        side = 2;  // ODD
    else
        side += 10;  // EVEN
    out[t] = total + side * turns + grid[0][0] + extra[0];  // STORE
}

__global__ void stores(int *out) {
    if (threadIdx.x == 3) *(int4 *)out = make_int4(1, 2, 3, 4);  // VECTOR
    __syncthreads();
    atomicAdd(out + 2, 10);  // ADD
    __syncthreads();
    atomicCAS(out + 2, 43, threadIdx.x + 100);  // SWAP
}

__global__ void chooses(const int *unset, int *out) {
    int value = *unset > 0 ? 1 : 2;  // CHOICE
    out[threadIdx.x] = threadIdx.x < 99 ? 0 : value;
}

enum Shade : unsigned char { DARK, BRIGHT = 200 };
enum Sign : signed char { MINUS = -1, PLUS = 1 };
__device__ int limit = 1;
namespace other { __device__ int limit = 3, only = 4; }
namespace own {
__device__ int limit = 2;
__global__ void named(int *out, Shade shade, Sign sign, int spare) {
    int t = threadIdx.x;
    out[t] = limit + ::limit + other::limit + other::only + shade + sign;  // BEFORE_OVERWRITING
    spare = t + 8;
    if (t)
        spare *= 2;  // DOUBLING
    out[t] = spare;
}
}
