// Launches for capture_test.py, chosen by name. Most fail only if their data is just as the host left it, and then
// spoil that data, so a capture that is incomplete or late gives another verdict.
#include <cstring>
#include <vector>

template <class T> T *put(const std::vector<T> &values) {
    T *buffer;
    cudaMalloc(&buffer, values.size() * sizeof(T));
    cudaMemcpy(buffer, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return buffer;
}

__global__ void before(int *index, int *out) { out[index[0]++] = 1; }

__global__ void interior(const int *middle, int *end, const int *far, int back) { end[*middle + far[back]] = 1; }

struct small { short step; float scale; int *out; bool on; };
__global__ void by_value(small p) { if (p.on) p.out[int(p.step * p.scale)] = 1; }

struct large { int padding[300]; int *out; int at; };
struct __attribute__((packed)) tight { char at; int *out; };
__global__ void wide(large p, tight q) { p.out[p.at + p.padding[299] + q.out[q.at]] = 1; }

struct node { node *next; int *value; };
__global__ void walk(node *at, int steps, int *out) {
    int sum = 0;
    for (; steps--; at = at->next) sum += *at->value;
    out[sum] = 1;
}

__constant__ int weights[4] = {1, 1, 1, 1};
__device__ int *target;
namespace ns { static __device__ int counter = 1; }
__global__ void variables(int i) { target[weights[i] + ns::counter++] = 1; }

__global__ void undefined(const int *in, int *out) { if (in[threadIdx.x] > 0) out[threadIdx.x] = 1; }

__global__ void follow(int **table, int *out) { *out = *table[1]; }

__global__ void stray(const int *in, int *out) { *out = *in; }

__global__ void spin(volatile int *flag) { while (!*flag) {} }

__global__ void shared(int *out) {
    extern __shared__ int tile[];
    tile[threadIdx.x + threadIdx.y * blockDim.x + blockIdx.z] = 1;
    *out = 0;
}

__global__ void fault(const int *in, double d, float f, long long n) {
    if (*in == 7 && d == 0.1 && isinf(f) && n == -(1LL << 40)) __trap();
}

namespace ns { template <class T, int N> __global__ void named(T *out) { out[N] = 1; } }

__global__ void clean(int *out, int value) { *out += value; }

int main(int, char **argv) {
    auto is = [&](const char *name) { return strcmp(argv[1], name) == 0; };
    int *out = put(std::vector<int>(8)), *gone = put<int>({1});
    if (is("before")) before<<<1, 1>>>(put<int>({11}), out);
    if (is("interior")) interior<<<1, 1>>>(put<int>({0, 0, 5}) + 2, out + 8, put<int>({3}) + 1000000, -1000000);
    if (is("by_value")) by_value<<<1, 1>>>({4, 2.5f, out + 1, true});
    if (is("wide")) {
        large p = {{}, out, 5};
        p.padding[299] = 7;
        wide<<<1, 1>>>(p, {1, put<int>({0, 9})});
    }
    if (is("walk")) {
        // A ring of many allocations, which starts in one that holds many pointers.
        std::vector<node> first(12);
        node *ring = put(first), *next = ring;
        for (int i = 0; i < 120; i++) next = put<node>({{next, put<int>({i % 3})}});
        for (int i = 0; i < 12; i++) first[i] = {i < 11 ? ring + i + 1 : next, put<int>({0, 1}) + 1};
        cudaMemcpy(ring, first.data(), 12 * sizeof(node), cudaMemcpyHostToDevice);
        walk<<<1, 1>>>(ring, 140, out);
    }
    if (is("variables")) {
        int values[] = {2, 3, 20, 5}, *inside = out + 2;
        cudaMemcpyToSymbol(weights, values, sizeof values);
        cudaMemcpyToSymbol(target, &inside, sizeof inside);
        cudaMemcpyToSymbol(ns::counter, values + 1, sizeof(int));
        variables<<<1, 1>>>(2);
    }
    if (is("undefined")) {
        int *in;
        cudaMalloc(&in, 64 * sizeof(int));
        cudaMemset(in, 0, 5 * sizeof(int));
        for (int i = 6; i < 64; i += 2) cudaMemset(in + i, 0, sizeof(int));
        undefined<<<1, 7>>>(in, out);
    }
    if (is("follow")) {
        int **table = put<int *>({out, gone});
        cudaFree(gone);
        follow<<<1, 1>>>(table, out);
    }
    if (is("freed")) cudaFree(gone), stray<<<1, 1>>>(gone, out);
    if (is("freed_in_order")) cudaMallocAsync(&gone, 4, 0), cudaFreeAsync(gone, 0), stray<<<1, 1>>>(out, gone);
    if (is("peer")) cudaSetDevice(1), gone = put<int>({1}), cudaSetDevice(0), stray<<<1, 1>>>(gone, out);
    if (is("registered")) {
        static int host[64];
        cudaHostRegister(host, 8 * sizeof(int), 0);
        before<<<1, 1>>>(put<int>({8}), host);
    }
    if (is("race")) {
        cudaStream_t other;
        cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
        cudaDeviceSynchronize();
        clean<<<1, 1>>>(out, 1), clean<<<1, 1, 0, other>>>(out, 1);
    }
    if (is("early_free")) {
        cudaStream_t other;
        cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
        cudaMallocAsync(&gone, 4, 0), cudaDeviceSynchronize();
        stray<<<1, 1>>>(out, gone), cudaFreeAsync(gone, other);
    }
    if (is("spin")) spin<<<1, 1>>>(out);
    if (is("wild")) stray<<<1, 1>>>((int *)0x1234500, out);
    if (is("managed")) {
        int *index;
        cudaMallocManaged(&index, sizeof(int));
        *index = 13;
        before<<<1, 1>>>(index, out);
    }
    if (is("shared")) shared<<<dim3(1, 1, 2), dim3(4, 2), 32>>>(out);
    if (is("fault")) fault<<<1, 1>>>(put<int>({7}), 0.1, INFINITY, -(1LL << 40));
    if (is("named")) ns::named<int, 9><<<1, 1>>>(out);
    for (int i = 0; is("clean") && i < 12; i++) clean<<<1, 1>>>(out, 5);
    return cudaDeviceSynchronize(), 0;
}
