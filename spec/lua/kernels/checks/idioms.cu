// Correct kernels that lean on the execution model. Each writes one integer for each thread into an output of zeros.
#define KERNEL extern "C" __global__ void
#define THREAD int t = blockIdx.x * blockDim.x + threadIdx.x

KERNEL reconverges(int *out) {
    THREAD;
    volatile int *own = out + t;
    for (int i = 0; i < 40; i++) {
        if (i == t % 7) break;
        if (t % 3) *own = i;
    }
    *own = __popc(__activemask());
}

KERNEL shuffles_from_two_lines(int *out) {
    THREAD;
    if (t % 2) {
        asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // odd" : "=r"(out[t]) : "r"(t));
    } else {
        asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // even" : "=r"(out[t]) : "r"(-t));
    }
}

KERNEL shuffles_in_segments(int *out) {
    THREAD;
    out[t] = __shfl_up_sync(~0u, t, 3, 8) + 100 * __shfl_down_sync(~0u, t, 2, 16) + 10000 * __shfl_sync(~0u, t, 5, 4);
}

KERNEL votes(int *out) {
    THREAD;
    unsigned half = t % 32 < 16 ? 0xffff : 0xffff0000;
    out[t] = __popc(__ballot_sync(half, t % 4 == 0)) + 10 * __all_sync(half, t < 20) + 100 * __any_sync(half, t == 20) +
             1000 * __popc(__match_any_sync(~0u, t % 32 / 5)) + 10000 * __reduce_max_sync(half, -t);
}

KERNEL barrier_reductions(int *out) {
    THREAD;
    out[t] = __syncthreads_count(t % 4 == 0) + 100 * __syncthreads_and(t < 64) + 1000 * __syncthreads_or(t == 127);
}

__device__ __noinline__ int fibonacci(int n) {
    volatile int kept[2] = {n - 1, n - 2};
    return n < 2 ? n : fibonacci(kept[0]) + fibonacci(kept[1]);
}

KERNEL recursion(int *out) {
    THREAD;
    out[t] = fibonacci(t % 9);
}

struct Record {
    char tag;
    double weight;
    short items[5];
};

__device__ __noinline__ Record bumped(Record r, int which) {
    r.items[which] += r.tag;
    return r;
}

KERNEL structs_by_value(int *out) {
    THREAD;
    Record r = bumped({-3, 0.5, {10, 20, 30, 40, (short)t}}, t % 5);
    out[t] = r.items[t % 5] + (int)(2 * r.weight);
}

__device__ int twice(int x) { return 2 * x; }
__device__ int negated(int x) { return -x; }
__device__ int (*functions[2])(int) = {twice, negated};
__device__ int offsets[3] = {5, 6};
__device__ int *second_offset = offsets + 1;

KERNEL function_pointers(int *out) {
    THREAD;
    out[t] = functions[t % 2](t) + second_offset[0] + second_offset[1];
}

KERNEL generic_pointers(int *out) {
    THREAD;
    __shared__ int tile[64];
    int own[2] = {0, 0};
    int *volatile place = t % 3 == 0 ? out + t : t % 3 == 1 ? tile + threadIdx.x : own + t % 2;
    *place = t;
    out[t] = *place + 1000 * __isShared(place) + 2000 * __isLocal(place) + 4000 * __isGlobal(place);
}

// NVIDIA's example of the last block: a ticket with no fence after it, and a plain store to reset the counter.
__device__ unsigned tickets;
__device__ int partial[2];

KERNEL ticket_without_second_fence(int *out) {
    __shared__ bool is_last;
    if (threadIdx.x == 1) partial[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicInc(&tickets, gridDim.x) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    out[threadIdx.x] = out[64 + threadIdx.x] = partial[0] + partial[1];
    if (threadIdx.x == 0) tickets = 0;
}

KERNEL guess_then_swap(int *out) {
    THREAD;
    int *largest = out + t % 2, old = *largest, assumed;
    do {
        assumed = old;
        old = atomicCAS(largest, assumed, max(assumed, t));
    } while (old != assumed);
}

// Each block waits for the next one, which a GPU has also started.
KERNEL blocks_in_reverse(int *out) {
    THREAD;
    __shared__ int from_next;
    __device__ static int ready[2];
    if (threadIdx.x == 0) {
        int seen = blockIdx.x;
        while (!seen) asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(ready + 1) : "memory");
        from_next = blockIdx.x ? 0 : out[127];
    }
    __syncthreads();
    out[t] = t + from_next;
    __syncthreads();
    if (threadIdx.x == 0) asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(ready + blockIdx.x) : "memory");
}

__device__ int source[128] = {1, 2, 3, 4};

KERNEL copies_through_mbarrier(int *out) {
    THREAD;
    __shared__ int tile[64];
    __shared__ unsigned long long barrier;
    unsigned at = __cvta_generic_to_shared(&barrier), to = __cvta_generic_to_shared(tile + threadIdx.x);
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(at) : "memory");
    __syncthreads();
    for (int phase = 0, done; phase < 2; phase++) {
        if (!phase) asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(source + t % 4), "r"(t % 8 ? 4 : 0));
        asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0]; mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at) : "memory");
        do {
            asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                         : "=r"(done) : "r"(at), "r"(phase) : "memory");
        } while (!done);
        if (!phase) out[t] = tile[63 - threadIdx.x];
    }
    tile[threadIdx.x] = 0;
}

KERNEL atomics(int *out) {
    THREAD;
    atomicMin(out, -t);
    atomicMax((unsigned *)out + 1, (unsigned)-t);
    atomicInc((unsigned *)out + 2, 9);
    atomicDec((unsigned *)out + 3, 9);
    atomicOr(out + 4, 1 << t % 5);
    atomicXor(out + 5, t + 1);
    atomicAdd((unsigned long long *)(out + 6), 1ull << 31);
    atomicAdd((float *)out + 8, 0.5f);
}

struct Fields {
    unsigned char unset : 3, set : 5;
};

KERNEL bit_fields(int *out) {
    THREAD;
    __shared__ Fields all[64];
    Fields own;
    own.set = t % 32;
    all[threadIdx.x].set = own.set;
    __syncthreads();
    if (all[threadIdx.x ^ 1].set == 3) out[t] = 1;
}

KERNEL waits_for_the_clock(int *out) {
    THREAD;
    for (long long start = clock64(); clock64() - start < 100000;) {}
    out[t] = 1;
}

KERNEL switches(int *out) {
    THREAD;
    asm volatile("{ cases: .branchtargets a, b, c; brx.idx %1, cases;"
                 "a: mov.u32 %0, 5; bra end; b: mov.u32 %0, 6; bra end; c: mov.u32 %0, 7; end: }"
                 : "=r"(out[t]) : "r"(t % 3));
}
