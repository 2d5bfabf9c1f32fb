// Kernels for hazards_spec.lua. Each is right unless `flaw` names something to leave out. A comment in capitals marks a
// line that the spec names.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/barrier>
#include <cuda/pipeline>
namespace cg = cooperative_groups;

#define AT(p) ((unsigned)__cvta_generic_to_shared(p))
#define ASM(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define INIT(bar, count) ASM("mbarrier.init.shared.b64 [%0], %1;", "r"(AT(bar)), "r"(count))
#define ARRIVE(bar) ASM("mbarrier.arrive.shared.b64 _, [%0];", "r"(AT(bar)))
#define EXPECT(bar, bytes) ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(AT(bar)), "r"(bytes))
#define WAIT(bar, parity) \
    ASM("{ .reg .pred p; W: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra W; }", "r"(AT(bar)), "r"(parity))
#define LOAD(to, from, bytes, bar) \
    ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];", "r"(AT(to)), \
        "l"(from), "r"(bytes), "r"(AT(bar)))
#define STORE(to, from, bytes) \
    ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;", "l"(to), \
        "r"(AT(from)), "r"(bytes))

enum { NONE, FENCE, BARRIER, WAITING, FULL_WAIT, LAST_WAIT, FEW_BYTES, MANY_BYTES, EARLY_FENCE };
enum { WIDTH = 64, BYTES = WIDTH * sizeof(int), TILES = 4 };

// Each kernel has 64 threads unless it says otherwise, and sets out[t] to the sum of in[t + 64 * k].
extern "C" {

__global__ void refill(int *out, int *in, int flaw) {
    __shared__ alignas(128) int stage[WIDTH];
    __shared__ unsigned long long full;
    int t = threadIdx.x, sum = 0;
    if (!t) INIT(&full, 1);
    __syncthreads();
    for (int k = 0; k < TILES; k++) {
        if (!t) EXPECT(&full, flaw == FEW_BYTES ? BYTES / 2 : flaw == MANY_BYTES ? 2 * BYTES : BYTES); // EXPECT
        for (int half = 0; half < 2 && !t; half++) LOAD(stage + 32 * half, in + WIDTH * k + 32 * half, BYTES / 2, &full); // REFILL
        if (flaw != WAITING || t < 32) WAIT(&full, k & 1);
        if (flaw == EARLY_FENCE) ASM("fence.proxy.async;");
        sum += stage[t]; // USE
        if (flaw != FENCE && flaw != EARLY_FENCE) ASM("fence.proxy.async.shared::cta;");
        __syncthreads();
    }
    out[t] = sum;
}

// As in CUTLASS: a third warp produces, and the others hand each stage back with no fence. It has 96 threads.
__global__ void specialised(int *out, int *in, int flaw) {
    __shared__ alignas(128) int stages[2][WIDTH];
    __shared__ unsigned long long full[2], empty[2];
    int t = threadIdx.x, sum = 0;
    if (t < 2) {
        INIT(full + t, 1);
        INIT(empty + t, WIDTH);
    }
    __syncthreads();
    for (int k = 0; k < TILES && t == WIDTH; k++) {
        WAIT(empty + k % 2, k / 2 & 1 ^ 1);
        EXPECT(full + k % 2, BYTES);
        LOAD(stages[k % 2], in + WIDTH * k, BYTES, full + k % 2); // PRODUCE
    }
    for (int k = 0; k < TILES && t < WIDTH; k++) {
        WAIT(full + k % 2, k / 2 & 1);
        if (flaw == BARRIER) ARRIVE(empty + k % 2);
        sum += stages[k % 2][t]; // CONSUME
        if (flaw != BARRIER) ARRIVE(empty + k % 2);
    }
    if (t < WIDTH) out[t] = sum;
}

// The running sum goes out through a bulk copy each time, and is read back.
__global__ void drain(int *out, int *in, int flaw) {
    __shared__ alignas(128) int stage[WIDTH];
    int t = threadIdx.x, sum = 0;
    for (int k = 0; k < TILES; k++) {
        stage[t] = sum + in[WIDTH * k + t]; // FILL
        if (flaw != FENCE) ASM("fence.proxy.async;");
        if (flaw != BARRIER) __syncthreads();
        if (!t) STORE(out, stage, BYTES); // DRAIN
        if (k == TILES - 1 && flaw == LAST_WAIT) return;
        if (flaw == FULL_WAIT) ASM("cp.async.bulk.wait_group.read 0;");
        else if (flaw != WAITING) ASM("cp.async.bulk.wait_group 0;");
        __syncthreads();
        sum = out[t]; // READ_BACK
    }
}

// The sum goes to global memory, and comes back through a bulk copy whose source is then cleared.
__global__ void through_global(int *out, int *in, int flaw) {
    __shared__ alignas(128) int stage[WIDTH];
    __shared__ unsigned long long full;
    int t = threadIdx.x;
    if (!t) INIT(&full, 1);
    in[t] += in[t + WIDTH] + in[t + 2 * WIDTH] + in[t + 3 * WIDTH]; // PREPARE
    if (flaw == FENCE) ASM("fence.proxy.async.shared::cta;");
    else ASM("fence.proxy.async.global;");
    __syncthreads();
    if (!t) EXPECT(&full, BYTES);
    if (!t) LOAD(stage, in, BYTES, &full); // FETCH
    __syncthreads();
    if (flaw != WAITING) WAIT(&full, 0);
    in[t] = 0; // CLEAR
    WAIT(&full, 0);
    out[t] = stage[t];
}

__global__ void with_a_barrier(int *out, int *in, int flaw) {
    __shared__ alignas(16) int stage[WIDTH];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> ready;
    auto block = cg::this_thread_block();
    int t = threadIdx.x, sum = 0;
    if (!t) init(&ready, WIDTH);
    block.sync();
    for (int k = 0; k < TILES; k++) {
        cuda::memcpy_async(block, stage, in + WIDTH * k, cuda::aligned_size_t<16>(BYTES), ready); // LIBRARY_COPY
        auto token = ready.arrive();
        if (flaw != WAITING) ready.wait(std::move(token));
        sum += stage[t]; // LIBRARY_USE
        if (flaw == WAITING) ready.wait(std::move(token));
        block.sync();
    }
    out[t] = sum;
}

__global__ void with_a_pipeline(int *out, int *in, int) {
    __shared__ alignas(16) int stages[2][WIDTH];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto block = cg::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    int sum = 0;
    for (int k = 0, fetched = 0; k < TILES; k++) {
        for (; fetched < TILES && fetched < k + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(block, stages[fetched % 2], in + WIDTH * fetched, cuda::aligned_size_t<16>(BYTES), pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        sum += stages[k % 2][threadIdx.x];
        pipeline.consumer_release();
    }
    out[threadIdx.x] = sum;
}
}
