// Kernels for clusters_spec.lua. With `fixed` each is right; without, it has one defect. A comment in capitals marks a
// line that the spec names.
#include <cooperative_groups.h>
#include <cuda/atomic>
namespace cg = cooperative_groups;

#define AT(p) ((unsigned)__cvta_generic_to_shared(p))
#define ASM(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define INIT(bar, count) ASM("mbarrier.init.shared.b64 [%0], %1;", "r"(AT(bar)), "r"(count))
#define EXPECT(bar, bytes) ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(AT(bar)), "r"(bytes))
#define WAIT(bar, parity) \
    ASM("{ .reg .pred p; W: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra W; }", "r"(AT(bar)), "r"(parity))
#define RELAXED_SYNC() ASM("barrier.cluster.arrive.relaxed; barrier.cluster.wait;")

__device__ unsigned in_block(const void *p, unsigned rank) {
    unsigned mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(AT(p)), "r"(rank));
    return mapped;
}

extern "C" {

__global__ void places(unsigned *out) {
    __shared__ int word;
    auto cluster = cg::this_cluster();
    auto *next = cluster.map_shared_rank(&word, (cluster.block_rank() + 1) % cluster.num_blocks());
    dim3 within = cluster.block_index(), which = __clusterIdx();
    out += 4 * (blockIdx.y * gridDim.x + blockIdx.x);
    out[0] = 100 * cluster.block_rank() + 10 * within.y + within.x;
    out[1] = 100 * __clusterGridDimInClusters().x + 10 * which.y + which.x;
    out[2] = cluster.query_shared_rank(next);
    out[3] = 10 * __isCtaShared(next) + __isClusterShared(next);
}

__global__ void __cluster_dims__(2) read_too_early(int *out, bool fixed) {
    __shared__ int tile[64];
    auto cluster = cg::this_cluster();
    cluster.sync();
    tile[threadIdx.x] = 100 * blockIdx.x + threadIdx.x; // EARLY_WRITE
    if (fixed) cluster.sync(); else __syncthreads();
    out[64 * blockIdx.x + threadIdx.x] = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[threadIdx.x]; // EARLY_READ
    cluster.sync();
}

__global__ void __cluster_dims__(2) write_before_start(int *out, bool fixed) {
    __shared__ int tile[64];
    auto cluster = cg::this_cluster();
    if (fixed) RELAXED_SYNC();
    cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[threadIdx.x] = 100 * blockIdx.x + threadIdx.x; // UNSTARTED
    cluster.sync();
    out[64 * blockIdx.x + threadIdx.x] = tile[threadIdx.x];
}

__global__ void __cluster_dims__(2) read_after_exit(int *out, bool fixed) {
    __shared__ int tile[64];
    auto cluster = cg::this_cluster();
    tile[threadIdx.x] = 100 * blockIdx.x + threadIdx.x;
    cluster.sync();
    out[64 * blockIdx.x + threadIdx.x] = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[threadIdx.x]; // EXITED
    if (fixed) RELAXED_SYNC();
}

__global__ void __cluster_dims__(2) read_past_the_end(int *out, bool fixed) {
    __shared__ int tile[64], after[64];
    auto cluster = cg::this_cluster();
    tile[threadIdx.x] = after[threadIdx.x ^ !fixed] = 100 * blockIdx.x + threadIdx.x;
    cluster.sync();
    int value = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[threadIdx.x + 2000 * !fixed]; // BEYOND
    out[64 * blockIdx.x + threadIdx.x] = value + after[1] - after[0] - 1;
    cluster.sync();
}

// Each thread sends one word to the other block.
__device__ void exchange(int *out, int expected, bool waits, bool publishes_init) {
    __shared__ int tile[64];
    __shared__ unsigned long long full;
    unsigned peer = __clusterRelativeBlockRank() ^ 1;
    if (!threadIdx.x) INIT(&full, 1); // INIT
    if (publishes_init) ASM("fence.mbarrier_init.release.cluster;");
    RELAXED_SYNC();
    if (!threadIdx.x) EXPECT(&full, expected); // EXPECT
    unsigned to = in_block(tile + threadIdx.x, peer), bar = in_block(&full, peer), value = 100 * blockIdx.x + threadIdx.x;
    ASM("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];", "r"(to), "r"(value), "r"(bar)); // SEND
    if (waits) WAIT(&full, 0);
    cg::this_cluster().sync();
    out[64 * blockIdx.x + threadIdx.x] = tile[threadIdx.x]; // RECEIVE
    if (!waits) WAIT(&full, 0);
}

__global__ void __cluster_dims__(2) store_not_waited_for(int *out, bool fixed) { exchange(out, 256, fixed, true); }
__global__ void __cluster_dims__(2) too_few_bytes(int *out, bool fixed) { exchange(out, fixed ? 256 : 128, true, true); }
__global__ void __cluster_dims__(2) too_many_bytes(int *out, bool fixed) { exchange(out, fixed ? 256 : 512, true, true); }
__global__ void __cluster_dims__(2) init_not_published(int *out, bool fixed) { exchange(out, 256, true, fixed); }

__global__ void __cluster_dims__(4) sums(int *out) {
    __shared__ int by_atomics, by_reductions;
    __shared__ unsigned long long full;
    auto cluster = cg::this_cluster();
    if (!threadIdx.x) {
        by_atomics = by_reductions = 0;
        INIT(&full, 1);
    }
    cluster.sync();
    atomicAdd(cluster.map_shared_rank(&by_atomics, 0), threadIdx.x);
    ASM("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.s32 [%0], %1, [%2];",
        "r"(in_block(&by_reductions, 0)), "r"(blockIdx.x), "r"(in_block(&full, 0)));
    cluster.sync();
    if (threadIdx.x || cluster.block_rank()) return;
    EXPECT(&full, 4 * 4 * blockDim.x);
    WAIT(&full, 0);
    out[0] = by_atomics;
    out[1] = by_reductions;
}

// Block 0 hands a word to block `reader`, through a flag of the cluster's scope.
__global__ void __cluster_dims__(2) scoped_flag(int *words, int reader) {
    if (blockIdx.x == 0) {
        words[1] = 7; // SCOPED_WRITE
        ASM("st.release.cluster.u32 [%0], 1;", "l"(words));
    } else if (blockIdx.x == reader) {
        ASM("{ .reg .pred p; .reg .b32 v; W: ld.acquire.cluster.u32 v, [%0]; setp.eq.u32 p, v, 0; @p bra W; }", "l"(words));
        words[2] = words[1];
    }
}

__global__ void produce(int *data, const int *input, bool reads_late) {
    int value = reads_late ? 0 : input[threadIdx.x];
    __syncthreads();
    ASM("griddepcontrol.launch_dependents;");
    if (reads_late) value = input[threadIdx.x]; // LATE_READ
    data[threadIdx.x] = value; // PRODUCE
}

// Only one thread waits, and a barrier passes that on.
__global__ void consume(int *out, const int *data, bool waits, bool passes_on) {
    if (waits && !threadIdx.x) ASM("griddepcontrol.wait;");
    if (passes_on) __syncthreads();
    out[threadIdx.x] = data[threadIdx.x] + 1; // CONSUME
}

__global__ void overwrite_source(int *data, int when) {
    __shared__ int tile[64];
    ASM("cp.async.ca.shared.global [%0], [%1], 4;", "r"(AT(tile + threadIdx.x)), "l"(data + threadIdx.x)); // COPY
    if (when == 2) ASM("cp.async.wait_all;");
    __syncthreads();
    if (when == 1) ASM("cp.async.wait_all;");
    data[threadIdx.x ^ 32] = 5; // OVERWRITE
    ASM("cp.async.wait_all;");
}

__global__ void stack(int *out, int count) {
    int *words = (int *)alloca(count * sizeof(int)), *more = (int *)alloca(count * sizeof(int));
    for (int i = 0; i < count; i++) words[i] = i + threadIdx.x, more[i] = 100 * i;
    out[threadIdx.x] = words[out[threadIdx.x]] + more[count - 1];
}
}
