#include "linked.h"

__device__ int counter;
__managed__ int shared_with_host = 7;
static __device__ int mine = 2;

__device__ int twice(int value) { return 2 * value; }
__device__ int (*operation)(int) = twice;
__device__ void store(int *out, int index) { out[index] = 1; }

static __global__ void greet() { printf("other %d %d\n", mine, next_ticket()); }

void greet_from_other() {
    greet<<<1, 1>>>();
    take_ticket<<<1, 1, 4>>>(&shared_with_host);
}
