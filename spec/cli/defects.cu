extern "C" __global__ void iota(int n, int *out) {
    if (threadIdx.x <= n) out[threadIdx.x] = threadIdx.x; // one too many
}

extern "C" __global__ void spin(volatile int *count) {
    while (*count >= 0) *count = (*count + 1) % 1000;
}

extern "C" __global__ void give_up() { __trap(); }

extern "C" __global__ void greet() { printf("hello from the device\n"); }

extern "C" __global__ void wait_for(volatile int *flag) {
    while (!*flag) continue;
}
