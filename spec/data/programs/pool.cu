// A pool that tells NVTX of its suballocations. The argument names a case.
#include <cstdio>
#include <cstring>
#include <nvtx3/nvToolsExtMem.h>

__global__ void put(float *x, int at) { x[at] = 1; }
__global__ void put_through(float **table, int at) { table[0][at] = 1; }
__global__ void fill(float *begin, float *end) {
    for (; begin != end; begin++) *begin = 2;
}
__global__ void measure(float *x, float *y) { *x = *y = x == y ? -1 : y - x; }

static nvtxDomainHandle_t domain;
static nvtxMemHeapHandle_t heap;

static float *take(float *start, size_t count, const char *name) {
    nvtxMemVirtualRangeDesc_t range = {count * sizeof(float), start};
    nvtxMemRegionsRegisterBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                           heap, 1, sizeof range, &range};
    nvtxMemRegionsRegister(domain, &batch);
    nvtxMemRegionNameDesc_t entry = {NVTX_MEM_REGION_REF_TYPE_POINTER, NVTX_MESSAGE_TYPE_ASCII, {start}, {name}};
    nvtxMemRegionsNameBatch_t names = {NVTX_EXT_COMPATID_MEM, sizeof names, 0, 1, sizeof entry, &entry};
    nvtxMemRegionsName(domain, &names);
    return start;
}

static void give_back(float *start) {
    nvtxMemRegionRef_t region = {start};
    nvtxMemRegionsUnregisterBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER,
                                             1, sizeof region, &region};
    nvtxMemRegionsUnregister(domain, &batch);
}

static void resize(float *start, size_t count) {
    nvtxMemVirtualRangeDesc_t range = {count * sizeof(float), start};
    nvtxMemRegionsResizeBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                         1, sizeof range, &range};
    nvtxMemRegionsResize(domain, &batch);
}

int main(int, char **argv) {
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    float *pool, **table, host[64] = {};
    domain = nvtxDomainCreateA("pool");
    is("managed") ? cudaMallocManaged(&pool, sizeof host) : cudaMalloc(&pool, sizeof host);
    cudaMalloc(&table, sizeof pool);
    nvtxMemVirtualRangeDesc_t whole = {sizeof host, pool};
    nvtxMemHeapDesc_t description = {NVTX_EXT_COMPATID_MEM, sizeof description, 0, NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                                     NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof whole, &whole};
    heap = nvtxMemHeapRegister(domain, &description);
    float *a = take(pool, 8, "a"), *b = take(pool + 8, 8, "b");
    cudaMemcpy(table, &b, sizeof b, cudaMemcpyHostToDevice);
    cudaMemset(pool, 0, sizeof host);

    if (is("neighbour") || is("managed")) put<<<1, 1>>>(a + 2, 6);
    if (is("gap")) put_through<<<1, 1>>>(table, 8);
    if (is("freed")) give_back(b), put<<<1, 1>>>(b, 0);
    if (is("reset")) nvtxMemHeapReset(domain, heap), put<<<1, 1>>>(b, 0);
    if (is("copy")) cudaMemcpy(b, host, 9 * sizeof(float), cudaMemcpyHostToDevice);
    if (is("copy_into_neighbour")) cudaMemcpy(a, host, 9 * sizeof(float), cudaMemcpyHostToDevice);
    if (is("fill_of_gap")) cudaMemset(b + 8, 0, sizeof(float));
    if (is("fill_of_both")) cudaMemset(a, 0, 16 * sizeof(float));
    if (is("overlap")) take(a + 7, 1, "c");
    if (is("gap_after_held_work")) {
        cudaLaunchHostFunc(0, [](void *) {}, nullptr);
        put<<<1, 1>>>(a, 0);
        give_back(a);
        cudaDeviceSynchronize();
        put_through<<<1, 1>>>(table, 8);
    }
    if (!is("clean")) return 0;
    cudaMemset(b + 8, 0, 48 * sizeof(float)); // the rest of the pool
    cudaMemset2D(a, 8 * sizeof(float), 0, sizeof(float), 2);
    fill<<<1, 1>>>(a, b);
    measure<<<1, 1>>>(a + 6, b + 2);
    resize(b, 9);
    put_through<<<1, 1>>>(table, 8);
    cudaLaunchHostFunc(0, [](void *) {}, nullptr);
    put_through<<<1, 1>>>(table, 0); // still queued when its memory is given back
    put<<<1, 1>>>(b, 1);
    give_back(b);
    cudaDeviceSynchronize();
    nvtxMemHeapUnregister(domain, (nvtxMemHeapHandle_t)pool); // its address is a handle too
    put<<<1, 1>>>(pool, 63);
    cudaMemcpy(host, pool, sizeof host, cudaMemcpyDeviceToHost);
    printf("%g %g %g %g %g %g\n", host[6], host[7], host[8], host[9], host[16], host[63]);
}
