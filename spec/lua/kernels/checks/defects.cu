// One defect in each kernel. A line that a finding must name ends in "// at: KERNEL", and its other line in
// "// other: KERNEL".
#define KERNEL extern "C" __global__ void

KERNEL shared_neighbour(int n, int *out) {
    __shared__ int first[32], second[32];
    second[threadIdx.x] = 2;
    first[threadIdx.x + n] = 1; // at: shared_neighbour
    __syncthreads();
    out[threadIdx.x] = first[31] + second[0];
}

KERNEL local_overrun(int n, int *out) {
    volatile int digits[8];
    for (int i = 0; i < n; i++) digits[i] = i; // at: local_overrun
    *out = digits[n & 7];
}

__device__ int counters[4];
__constant__ int limits[4] = {1, 2, 3, 4};

KERNEL variable_overrun(int n, int *) { counters[n] = 1; } // at: variable_overrun

KERNEL constant_overrun(int n, int *out) { *out = limits[n]; } // at: constant_overrun

KERNEL far_away(int n, int *out) { out[(long long)n << 30] = 1; } // at: far_away

KERNEL vector_over_the_end(int n, int *out) { ((int4 *)out)[n] = make_int4(1, 2, 3, 4); } // at: vector_over_the_end

KERNEL atomic_overrun(int n, int *out) { atomicAdd(out + n, 1); } // at: atomic_overrun

KERNEL through_table(int **table) { *table[0] = 1; } // at: through_table

KERNEL unwritten_shared(int n, int *out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = 1;
    __syncthreads();
    int value = tile[threadIdx.x + n]; // other: unwritten_shared
    if (value > 0) out[threadIdx.x] = 1; // at: unwritten_shared
}

KERNEL unwritten_local(int n, int *out) {
    volatile int slots[4];
    slots[0] = 1;
    int index = slots[n]; // other: unwritten_local
    out[index & 1] = 1;   // at: unwritten_local
}

KERNEL copy_first(const int *in, int *out) { *out = *in + 1; } // other: use_first

KERNEL use_first(const int *in, int *out) { out[*in & 1] = 1; } // at: use_first

KERNEL absent_source(int, int *out) {
    int value = __shfl_down_sync(~0u, (int)threadIdx.x, 16); // other: absent_source
    out[value & 31] = 1;                                     // at: absent_source
}

KERNEL neighbouring_bytes(int n, int *out) {
    __shared__ char flags[64];
    flags[threadIdx.x] = threadIdx.x; // at: neighbouring_bytes
    if (threadIdx.x == 5) *out = flags[5 + n]; // other: neighbouring_bytes
}

KERNEL clear_among_atomics(int, int *out) {
    __shared__ int sum;
    if (threadIdx.x == 0) sum = 0; // other: clear_among_atomics
    atomicAdd(&sum, 1);            // at: clear_among_atomics
    __syncthreads();
    *out = sum;
}

KERNEL half_a_syncwarp(int n, int *out) {
    __shared__ int box[32];
    box[threadIdx.x] = threadIdx.x; // at: half_a_syncwarp
    __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
    out[threadIdx.x] = box[threadIdx.x ^ n]; // other: half_a_syncwarp
}

// The first block hands a value to the second. With n = 0 nothing is wrong.
KERNEL handover(int n, int *out) {
    volatile int *flag = out + 1;
    if (blockIdx.x == 0) {
        if (threadIdx.x == 0) out[0] = 7; // at: handover
        if (n == 1) __threadfence_block();
        if (n == 0 || n == 3) __threadfence();
        *flag = 1;
    } else {
        while (!*flag) {}
        if (n != 3) __threadfence();
        out[2] = out[0]; // other: handover
    }
}

// The second block waits for step `n`, and reads what step 2 wrote.
KERNEL wrong_step(int n, int *out) {
    volatile int *step = out + 1;
    if (blockIdx.x == 0) {
        __threadfence();
        *step = 1;
        if (threadIdx.x == 0) out[0] = 7; // at: wrong_step
        __threadfence();
        *step = 2;
    } else {
        while (*step < n) {}
        __threadfence();
        out[2] = out[0]; // other: wrong_step
    }
}

// Three warps read, and all but warp `n` meet before one of them writes.
KERNEL third_reader(int n, int *out) {
    __shared__ int value;
    if (threadIdx.x == 0) value = 1;
    __syncthreads();
    out[threadIdx.x / 32] = value; // other: third_reader
    if (threadIdx.x / 32 == n) return;
    asm volatile("bar.sync 1, %0;" ::"r"(n < 3 ? 64 : 96) : "memory");
    if (threadIdx.x == (n + 1) % 3 * 32) value = 2; // at: third_reader
}

__device__ __noinline__ void meet() { __syncthreads(); } // at: two_calls

KERNEL two_calls(int n, int *out) {
    if (threadIdx.x < n) meet();
    out[threadIdx.x % 2] = 0;
    meet();
}

KERNEL two_counts(int n, int *) {
    asm volatile("bar.sync 1, %0;" ::"r"(threadIdx.x < 32 ? 64 : n)); // at: two_counts
}

// As Triton writes it: every thread loads one of 16 elements, and the first `n` store.
KERNEL update_in_place(int n, int *out) {
#define UPDATE "{ .reg .u32 v; .reg .pred p; ld.global.u32 v, [%0]; add.u32 v, v, 1; setp.lt.u32 p, %1, %2; @p st.global.u32 [%0], v; }"
    asm volatile(UPDATE ::"l"(out + threadIdx.x % 16), "r"(threadIdx.x), "r"(n)); // at: update_in_place
}

KERNEL copy_not_awaited(int n, int *out) {
    __shared__ int tile[32];
    unsigned to = __cvta_generic_to_shared(tile + threadIdx.x);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(out + threadIdx.x)); // other: copy_not_awaited
    asm volatile("cp.async.commit_group;");
    if (n == 0) asm volatile("cp.async.wait_group 0;");
    if (n == 1) asm volatile("cp.async.wait_group 1;");
    __syncthreads();
    out[32 + threadIdx.x] = tile[31 - threadIdx.x]; // at: copy_not_awaited
}

KERNEL two_barriers(int, int *out) {
    if (threadIdx.x < 32) {
        asm volatile("bar.sync 0;"); // at: two_barriers
        out[0] = 0;
    } else {
        out[1] = 0;
        asm volatile("barrier.sync.aligned 0;"); // other: two_barriers
    }
}

// The first `n` threads hand a value to the rest, and each side has a barrier of its own.
KERNEL parted(int n, int *out) {
    if (threadIdx.x < n) {
        if (threadIdx.x == 0) out[0] = 7;
        asm volatile("bar.sync 0;" ::: "memory");
    } else {
        asm volatile("barrier.sync.aligned 0;" ::: "memory");
        if (threadIdx.x == 63) out[1] = out[0] + 1;
    }
}

KERNEL shrinking(int, int *out) {
    for (int step = 32; step > 0; step /= 2) {
        if (threadIdx.x < step) __syncthreads();
    }
    out[threadIdx.x] = 1;
    __syncthreads();
}

KERNEL crossed_barriers(int, int *) {
    if (threadIdx.x < 32) asm volatile("bar.sync 1, 64;"); // at: crossed_barriers
    if (threadIdx.x >= 32) asm volatile("bar.sync 2, 64;");
}

KERNEL not_in_own_mask(int n, int *out) { out[threadIdx.x] = __ballot_sync(n, 1); } // at: not_in_own_mask

KERNEL wait_for_ever(int, int *out) {
    while (*(volatile int *)out == 0) {} // at: wait_for_ever
}

__device__ __noinline__ int descend(int n, int *out) { return out[0] == n ? 0 : descend(n + 1, out) * n + 1; }

KERNEL bottomless(int n, int *out) { out[1] = descend(n, out); }

KERNEL null_pointer(int *out) { *out = 1; } // at: null_pointer

// With n = 0 each block has a counter of its own.
KERNEL narrow_scope(int n, int *out) {
    if (n == 2 && blockIdx.x) atomicAdd(out, 1);
    if (n == 3 && blockIdx.x) out[1] = *(volatile int *)out;
    if (n < 2 || !blockIdx.x) atomicAdd_block(n ? out : out + blockIdx.x, 1); // at: narrow_scope
}

__device__ __forceinline__ int element(const int *row, int i) {
    return row[i]; // at: through_helper
}

__device__ __forceinline__ int pair(const int *row, int i) {
    int first = element(row, i);
    return first + element(row, i + 1); // at: pair
}

KERNEL through_helper(int n, int *out) {
    out[0] = pair(out, 1);
    out[1] = pair(out, n); // at: call_of_pair
}

KERNEL unset_sum(int n, int *out) {
    int sum;
    out[61] = 0;
#pragma unroll 1
    for (int i = 0; i < n; i++) sum += out[i]; // other: unset_sum
    if (sum > 0) out[0] = 1;                   // at: unset_sum
}

// The values differ only in their high bytes.
KERNEL halves_of_a_word(int n, int *out) {
    ((short *)out)[1] = (short)(threadIdx.x << 8);
}
