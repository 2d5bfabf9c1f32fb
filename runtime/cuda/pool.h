// Blocks of memory kept for reuse, because giving one back to CUDA waits for the whole device.
#pragma once

#include "runtime/base/memory.h"

typedef struct cuda_bin {
    size_t size;
    GH_VEC(void *) blocks;
} cuda_bin;

// All zeros is empty.
typedef struct cuda_pool {
    GH_VEC(cuda_bin) bins;
    size_t bytes;
} cuda_pool;

// The size of the block that serves a request: never 0, and at most an eighth or 2 MiB larger than a sizeable one.
size_t cuda_block_size(size_t bytes);

void cuda_pool_put(cuda_pool *pool, void *block, size_t size);
// NULL if there is none of that size.
void *cuda_pool_take(cuda_pool *pool, size_t size);
// NULL once the pool is empty, and it then holds no memory of its own either.
void *cuda_pool_take_any(cuda_pool *pool);
