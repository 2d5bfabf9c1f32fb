// What linked_main.cu and linked_other.cu share. Each also has private things with the other's names.
#include "check.h"

extern __device__ int counter;
extern __managed__ int shared_with_host;
extern __device__ int (*operation)(int);
__device__ int twice(int value);
__device__ void store(int *out, int index);
void greet_from_other();

inline __device__ __noinline__ int next_ticket() {
    static int ticket;
    return ++ticket;
}

template <class T> __global__ void __launch_bounds__(64, 2) take_ticket(T *out) {
    extern __shared__ int scratch[];
    scratch[0] = next_ticket();
    *out = scratch[0];
}
