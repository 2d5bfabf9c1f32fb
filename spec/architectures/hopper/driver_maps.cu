// Makes tensor maps with the driver's calls, and prints what they load.
#include <cstdio>
#include <cudaTypedefs.h>

#define AT(p) ((unsigned)__cvta_generic_to_shared(p))

__global__ void show(const __grid_constant__ CUtensorMap map, bool is_im2col) {
    __shared__ alignas(128) int box[8];
    __shared__ unsigned long long full;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 32;" ::"r"(AT(&full)) : "memory");
    if (is_im2col)
        asm volatile("cp.async.bulk.tensor.3d.im2col.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {0, 1, 0}], [%2], {1};" ::"r"(AT(box)), "l"(&map), "r"(AT(&full)) : "memory");
    else
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {0, 1, 0}], [%2];" ::"r"(AT(box)), "l"(&map), "r"(AT(&full)) : "memory");
    asm volatile("{ .reg .pred p; W: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra W; }" ::"r"(AT(&full)) : "memory");
    printf("%d %d\n", box[0], box[4]);
}

#ifdef LINKED
#define DRIVER(name) name
#else
#define DRIVER(name) ((PFN_##name##_v12000)find(#name))
static void *find(const char *name) {
    void *function = nullptr;
    cudaDriverEntryPointQueryResult found;
    cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, &found);
    return function;
}
#endif

#ifndef ROW
#define ROW 4
#endif
#define PLAIN \
    CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE

int main() {
#ifdef OTHER_CALL
    cuCtxSynchronize();
#endif
    int values[48], *tensors;
    for (int i = 0; i < 48; i++) values[i] = i;
    cudaMalloc(&tensors, sizeof values);
    cudaMemcpy(tensors, values, sizeof values, cudaMemcpyHostToDevice);
    const cuuint64_t shape[] = {4, 3, 2}, strides[] = {16, 48};
    const cuuint32_t box[] = {ROW, 1, 2}, steps[] = {1, 1, 1};
    const int lower[] = {0}, upper[] = {-1};
    CUtensorMap map;
    CUresult result = DRIVER(cuTensorMapEncodeTiled)(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 3, tensors, shape, strides, box, steps, PLAIN);
    if (result) return printf("refused with %d, last error %d\n", result, cudaGetLastError()), 0;
    show<<<1, 1>>>(map, false);
    DRIVER(cuTensorMapReplaceAddress)(&map, tensors + 24);
    show<<<1, 1>>>(map, false);
    DRIVER(cuTensorMapEncodeIm2col)(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 3, tensors, shape, strides, lower, upper, 4, 2, steps, PLAIN);
#ifdef FREED
    cudaFree(tensors);
#endif
    show<<<1, 1>>>(map, true);
    return cudaDeviceSynchronize();
}
