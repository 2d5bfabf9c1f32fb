// Two threads, "first" and "second", in two blocks or two warps. `n` chooses a variant, and `out` starts as zeros.
#include <cuda/pipeline>
#include <cooperative_groups.h>

#define KERNEL extern "C" __global__ void
#define TWO_THREADS if (threadIdx.x % 32) return; bool first = !blockIdx.x && !threadIdx.x
#define STORE(how, p, v) asm volatile("st." how ".b32 [%0], %1;" ::"l"(p), "r"(v) : "memory")
#define LOAD(how, p, v) asm volatile("ld." how ".b32 %0, [%1];" : "=r"(v) : "l"(p) : "memory")

// Fixes the schedule, and orders nothing.
__device__ volatile int turn;
#define AWAIT(value) while (turn != value) {}

KERNEL read_only_after_write(int n, int *out) {
    int t = threadIdx.x;
    out[t] = 2;
    __syncthreads();
    out[64 + t] = __ldg(out + (n ? t ^ 1 : 128 + t));
}

KERNEL read_only_then_write(int n, int *out) { out[threadIdx.x] = __ldg(out + threadIdx.x) + 1; }

KERNEL narrow_store(int n, int *out) {
    TWO_THREADS;
    int seen;
    if (first && n) STORE("relaxed.cta", out, 1);
    if (first && !n) STORE("relaxed.gpu", out, 1);
    if (!first) LOAD("relaxed.gpu", out, seen);
}

KERNEL narrow_load(int n, int *out) {
    TWO_THREADS;
    int seen;
    if (first) atomicAdd(out, 1);
    if (!first && n) LOAD("acquire.cta", out, seen);
    if (!first && !n) LOAD("acquire.sys", out, seen);
}

// The release goes on through its own thread's relaxed store, but does not cover what came between the two.
KERNEL release_sequence(int n, int *out) {
    TWO_THREADS;
    if (first) {
        if (!n) out[1] = 7;
        STORE("release.gpu", out, 10);
        if (n) out[1] = 7;
        STORE("relaxed.gpu", out, 20);
    } else {
        int seen;
        do LOAD("acquire.gpu", out, seen); while (seen != 20);
        out[2] = out[1];
    }
}

// An acquire reaches back to its thread's relaxed read of the same word, and of no other.
KERNEL acquire_sequence(int n, int *out) {
    TWO_THREADS;
    if (first) {
        out[1] = 7;
        STORE("release.gpu", out, 10);
    } else {
        int seen;
        do LOAD("relaxed.gpu", out, seen); while (seen != 10);
        STORE("relaxed.gpu", out, 0);
        LOAD("acquire.gpu", out + 3 * n, seen);
        out[2] = out[1];
    }
}

// A look shows the plain access what came before the look, and nothing later.
KERNEL look(int n, int *out) {
    TWO_THREADS;
    int seen;
    if (first) {
        if (n) LOAD("relaxed.gpu", out, seen);
        turn = 1;
        AWAIT(2);
        if (!n) LOAD("relaxed.gpu", out, seen);
        out[1] = out[0];
        turn = 0;
    } else {
        AWAIT(1);
        atomicMax(out, 6);
        turn = 2;
    }
}

// The thread resets the flag that it saw, and then uses the word plainly.
KERNEL look_and_reset(int n, int *out) {
    TWO_THREADS;
    volatile int *flag = out;
    if (first) {
        *flag = 1;
    } else {
        while (!*flag) {}
        *flag = 0;
        asm volatile("" ::: "memory");
        out[0] += 5;
    }
}

// Three blocks read, and the writer waits for all but block `n`.
KERNEL third_reader(int n, int *out) {
    if (blockIdx.x < 3) {
        out[8 + blockIdx.x] = out[0];
        __threadfence();
        atomicExch(out + 4 + blockIdx.x, 1);
        atomicAdd(out + 1, 1);
        return;
    }
    for (int seen, i = 0; i < 3; i++) {
        do {
            if (i == n) LOAD("relaxed.gpu", out + 4 + i, seen);
            if (i != n) LOAD("acquire.gpu", out + 4 + i, seen);
        } while (!seen);
    }
    out[0] = 1;
}

KERNEL greet_uncached(int n, int *out) {
    out[blockIdx.x] = 1;
    while (!__ldcg(out + 1 - blockIdx.x)) __nanosleep(50);
}

KERNEL greet_plainly(int n, int *out) {
    out[blockIdx.x] = 1;
    int turns = 0, seen;
    do asm volatile("ld.global.b32 %0, [%1];" : "=r"(seen) : "l"(out + 1 - blockIdx.x) : "memory"); while (turns++, !seen);
    out[2 + blockIdx.x] = turns;
}

// Doubts: `n` takes the order away.

KERNEL volatile_message(int n, volatile int *out) {
    TWO_THREADS;
    if (first) {
        out[0] = 314;
        if (!n) __threadfence();
        out[1] = 1;
    } else {
        while (!out[1]) __nanosleep(20);
        out[2] = out[0];
    }
}

KERNEL volatile_reduction(int n, int *out) {
    __shared__ volatile int sums[64];
    int t = threadIdx.x;
    sums[t] = t;
    if (!n) __syncthreads();
    if (t >= 32) return;
    for (int d = 32; d; d /= 2) sums[t] += sums[t + d];
    out[t] = sums[t];
}

__device__ __noinline__ int peek(volatile int *flag) { return *flag; }

// Only the flag passes between the two, and it is polled through a call and through shared memory.
KERNEL flags(int n, volatile int *out) {
    __shared__ int seen;
    if (!blockIdx.x) {
        if (!threadIdx.x) out[0] = out[1] = 1;
        return;
    }
    while (!peek(out)) {}
    if (n) return;
    for (bool done = false; !done;) {
        if (!threadIdx.x) seen = out[1];
        __syncthreads();
        done = seen;
        __syncthreads();
    }
}

KERNEL look_before_atomic(int n, int *out) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    if (t > *(volatile int *)out) atomicMax(out, t);
}

// Thread `n` takes the lock without a fence.
KERNEL lock(int n, int *out) {
    TWO_THREADS;
    while (atomicCAS(out, 0, 1)) {}
    if (n != (first ? 1 : 2)) __threadfence();
    out[1] = first;
    __threadfence();
    atomicExch(out, 0);
}

// What a thread stores for itself before its fence is no reason to doubt the lock.
KERNEL lock_with_own_store(int n, int *out) {
    TWO_THREADS;
    int turns = 0;
    while (atomicCAS(out, 0, 1)) turns++;
    out[2 + first] = turns;
    __threadfence();
    out[1]++;
    __threadfence();
    atomicExch(out, 0);
}

// A later atomic of wider scope does not stand for a narrow one.
KERNEL narrow_then_wide(int n, int *out) {
    if (n == blockIdx.x + 1) atomicAdd_block(out, 1);
    out[1 + blockIdx.x] = atomicAdd(out, 1);
}

// One polled word does not make flags of its neighbours.
KERNEL data_beside_a_flag(int n, volatile int *out) {
    int t = threadIdx.x;
    out[t] = 1;
    if (!n) __syncthreads();
    out[64 + t] = out[t ^ 32];
    __syncthreads();
    while (!out[0]) {}
}

// Data that ends a loop is still data: as its bound, in a search, or as a counter.
KERNEL data_in_loops(int n, volatile int *out) {
    TWO_THREADS;
    if (first) {
        for (int i = 0; i < 8; i++) out[i] = 3;
    } else if (n == 1) {
#pragma unroll 1
        for (int i = -1; i < out[1]; i++) out[20 + i] = i;
    } else if (n == 2) {
        int low = 0, high = 8;
        while (low < high) (out[(low + high) / 2] < 2 ? low = (low + high) / 2 + 1 : high = (low + high) / 2);
        out[20] = low;
    } else if (n == 3) {
        volatile int *counter = out;
        for (int i = 0; i < 20;) *counter = (i = *counter) + 1;
    }
}

// A value that is tested and then kept is more than a look.
KERNEL tested_data(int n, int *out) {
    TWO_THREADS;
    if (first) {
        atomicAdd(out + 1, 5);
        if (!n) __threadfence();
        atomicExch(out, 1);
    } else {
        while (!*(volatile int *)out) {}
        int value = *(volatile int *)(out + 1);
        if (value > 0) out[2] = value;
    }
}

KERNEL early_exit(int n, volatile int *out) {
    if (out[0]) return;
    if (threadIdx.x == 40) out[0] = 1;
}

// A slot that is claimed and never given back is no lock, and needs no acquire.
KERNEL claim(int n, int *out) {
    TWO_THREADS;
    if (!atomicCAS(out, 0, 1)) {
        out[1] = 7;
        __threadfence();
        atomicExch(out, 2);
    } else {
        while (atomicAdd(out, 0) != 2) {}
        __threadfence();
        out[2] = out[1];
    }
}

KERNEL ticket(int n, int *out) {
    out[1 + blockIdx.x] = 1;
    __threadfence();
    if (atomicAdd(out, 1) != 1) return;
    if (!n) __threadfence();
    out[3] = out[1] + out[2];
}

KERNEL same_value(int n, int *out) {
    if (n || threadIdx.x < 32) out[0] = 1;
}

KERNEL guess(int n, int *out) {
    int old, assumed;
    if (n) old = *out;
    if (!n) old = *(volatile int *)out;
    do old = atomicCAS(out, assumed = old, assumed + 1); while (old != assumed);
}

KERNEL skipped_barrier(int n, int *out) {
    if (n && threadIdx.x >= 40) return;
    __syncthreads();
    out[threadIdx.x] = 1;
}

// NVIDIA's own use of mbarriers must break no rule.
KERNEL pipeline(int n, int *out) {
    __shared__ int tiles[2][64];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cooperative_groups::this_thread_block();
    auto pipe = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int used = 0, fetched = 0; used < n; used++) {
        for (; fetched < n && fetched < used + 2; fetched++) {
            pipe.producer_acquire();
            cuda::memcpy_async(block, tiles[fetched % 2], out + 64 * (1 + fetched % 2), sizeof tiles[0], pipe);
            pipe.producer_commit();
        }
        pipe.consumer_wait();
        sum += tiles[used % 2][63 - threadIdx.x];
        pipe.consumer_release();
    }
    out[threadIdx.x] = sum;
}
