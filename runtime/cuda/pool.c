#include "runtime/cuda/pool.h"

size_t cuda_block_size(size_t bytes) {
    enum { FINEST_STEP = 512, COARSEST_STEP = 2 << 20, STEPS = 16 };
    size_t step = FINEST_STEP;
    while (step < COARSEST_STEP && step * STEPS < bytes) step *= 2;
    return gh_round_up(GH_MAX(bytes, 1), step);
}

static cuda_bin *find_bin(cuda_pool *pool, size_t size) {
    GH_EACH (bin, &pool->bins) {
        if (bin->size == size) return bin;
    }
    return NULL;
}

static void *take_from(cuda_pool *pool, cuda_bin *bin) {
    if (!bin || bin->blocks.count == 0) return NULL;
    pool->bytes -= bin->size;
    return bin->blocks.items[--bin->blocks.count];
}

void cuda_pool_put(cuda_pool *pool, void *block, size_t size) {
    cuda_bin *bin = find_bin(pool, size);
    if (!bin) {
        GH_PUSH(&pool->bins, (cuda_bin){.size = size});
        bin = &pool->bins.items[pool->bins.count - 1];
    }
    GH_PUSH(&bin->blocks, block);
    pool->bytes += size;
}

void *cuda_pool_take(cuda_pool *pool, size_t size) { return take_from(pool, find_bin(pool, size)); }

void *cuda_pool_take_any(cuda_pool *pool) {
    for (; pool->bins.count > 0; pool->bins.count--) {
        cuda_bin *last = &pool->bins.items[pool->bins.count - 1];
        if (last->blocks.count > 0) return take_from(pool, last);
        GH_VEC_FREE(&last->blocks);
    }
    GH_VEC_FREE(&pool->bins);
    return NULL;
}
