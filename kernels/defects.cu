// Kernels for `gpuharness selftest`. Their arguments decide whether they are right or have one defect.
#include <assert.h>

#define KERNEL extern "C" __global__ void

KERNEL store_at(int index, int *out) { out[index] = 1; }

KERNEL load_at(int index, const int *in, int *out) { *out = in[index]; }

KERNEL copy_at(int index, const int *in, int *out) { out[index] = in[index]; }

KERNEL store_through(int **rows, int row) { rows[row][0] = 1; }

KERNEL store_at_byte(int offset, char *out) { *reinterpret_cast<int *>(out + offset) = 1; }

KERNEL branch_on(const int *in, int *out) {
    if (*in == 7) *out = 1;
}

KERNEL overrun_shared(bool broken, int *out) {
    __shared__ volatile int row[32];
    row[threadIdx.x + broken] = 1;
    out[threadIdx.x] = row[threadIdx.x + broken];
}

KERNEL load_shared(int shift, int *out) {
    __shared__ int row[32];
    row[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = row[threadIdx.x + shift];
}

KERNEL store_dynamic() {
    extern __shared__ volatile int dynamic[];
    dynamic[threadIdx.x] = 1;
}

KERNEL update_through(int **rows, int index, int bits) { atomicOr(&rows[0][index], bits); }

KERNEL overrun_local(bool broken, int *out) {
    volatile int frame[4];
    frame[3 + broken] = 1;
    *out = frame[3 + broken];
}

KERNEL skip_barrier(bool broken, int *out) {
    __shared__ int row[64];
    row[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = row[63 - threadIdx.x];
    if (!broken) __syncthreads();
    row[threadIdx.x] = 100;
}

KERNEL count_blocks(bool broken, int *counter) {
    if (broken) {
        *counter += 1;
    } else {
        atomicAdd(counter, 1);
    }
}

KERNEL split_barrier(bool broken, volatile int *out) {
    if (!broken || threadIdx.x % 2) {
        out[threadIdx.x] = 1;
        __syncthreads();
        out[threadIdx.x] = 2;
    }
    __syncthreads();
    out[threadIdx.x] = 3;
}

KERNEL leave_mask(bool broken, int *out) { out[threadIdx.x] = __shfl_sync(broken ? 0xFFFF : 0xFFFFFFFF, 1, 0); }

#line 1 "defects.cu" // keeps the build folder out of the assertion's text
KERNEL fail_assertion(bool broken) { assert(!broken); }

KERNEL run_into_trap(bool broken) {
    if (broken) __trap();
}
