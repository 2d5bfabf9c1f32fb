// Each function is a case, which the first argument names. The expected codes are those of cuda_runtime_api.h.
#include <cassert>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

// NVIDIA's wheels for the compiler lack the header of these.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

struct Inner { char tag; int *out; };
struct Outer { double scale; Inner inner[2]; };
struct __attribute__((packed)) Packed { char tag; int *out; };

__device__ int total = 5;
__constant__ int steps[2] = {10, 20};

__global__ void put(int *out, int value) { out[threadIdx.x] = value; }
__global__ void put_nested(Outer outer) { *outer.inner[1].out = outer.scale * outer.inner[0].tag; }
__global__ void put_packed(Packed packed) { *packed.out = packed.tag; }
__global__ void put_if(bool is_on, int *out) { if (is_on) *out = 1; }
__global__ void add_step() { total += steps[1]; }
__global__ void say(int n) { printf("thread %d of %d\n", threadIdx.x, n); }
__global__ void insist(int n) { assert(n == 1); }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void use_shared(int *out, int last) {
    __shared__ volatile int fixed[256];
    extern __shared__ int dynamic[];
    fixed[last % 256] = dynamic[last] = 7;
    *out = fixed[last % 256] + dynamic[last];
}

static int *new_int() {
    int *pointer;
    OK(cudaMalloc(&pointer, sizeof *pointer));
    return pointer;
}

static int fetch(const int *pointer) {
    int value;
    OK(cudaMemcpy(&value, pointer, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static int fetch_total() {
    int value;
    OK(cudaMemcpyFromSymbol(&value, total, sizeof value));
    return value;
}

static void launches() {
    int *out = new_int(), *other = new_int(), value = 2;
    put<<<1, 1>>>(out, (put<<<1, 1>>>(other, 8), 1));
    CHECK(fetch(out) == 1 && fetch(other) == 8);

    void *arguments[] = {&out, &value};
    OK(cudaLaunchKernel(put, 1, 1, arguments));
    CHECK(fetch(out) == 2);
    value = 3;
    OK(cudaLaunchCooperativeKernel(put, 1, 1, arguments));
    CHECK(fetch(out) == 3);
    cudaKernel_t handle;
    value = 4;
    OK(cudaGetKernel(&handle, put));
    OK(cudaLaunchKernel((const void *)handle, 1, 1, arguments, 0, 0));
    CHECK(fetch(out) == 4);
    cudaLaunchAttribute priority = {cudaLaunchAttributePriority};
    cudaLaunchConfig_t config = {1, 1, 0, 0, &priority, 1};
    OK(cudaLaunchKernelEx(&config, put, out, 5));
    CHECK(fetch(out) == 5);

    put_nested<<<1, 1>>>({1.5, {{4, nullptr}, {0, out}}});
    CHECK(fetch(out) == 6);
    put_packed<<<1, 1>>>({7, out});
    CHECK(fetch(out) == 7);
    put_if<<<1, 1>>>(false, &value);
    say<<<1, 1>>>(9);
    OK(cudaDeviceSynchronize());
}

static void attributes() {
    cudaFuncAttributes of;
    OK(cudaFuncGetAttributes(&of, use_shared));
    CHECK(of.sharedSizeBytes == 1024 && of.maxDynamicSharedSizeBytes == 47 * 1024 && of.ptxVersion == 80);
    CHECK(of.numRegs > 0 && of.maxThreadsPerBlock == 1024);
    OK(cudaFuncGetAttributes(&of, bounded));
    CHECK(of.maxThreadsPerBlock == 64);
    const char *name;
    OK(cudaFuncGetName(&name, put));
    CHECK(!strcmp(name, "_Z3putPii"));
    size_t offset, size;
    OK(cudaFuncGetParamInfo((const void *)put, 1, &offset, &size));
    CHECK(offset == 8 && size == 4);
    FAILS(cudaFuncGetParamInfo((const void *)put, 2, &offset, &size), cudaErrorInvalidValue);

    // Both an A100 and an H100 hold 2,048 threads or 32 blocks on a multiprocessor, and reserve 1 KiB for a block.
    int blocks, grid, threads, shared;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, put, 256, 0));
    CHECK(blocks == 8);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, put, 32, 0));
    CHECK(blocks == 32);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, use_shared, 32, 64 << 10));
    CHECK(blocks == 0);
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &threads, bounded));
    CHECK(threads == 64);

    OK(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 128 << 10));
    OK(cudaFuncSetCacheConfig(use_shared, cudaFuncCachePreferShared));
    OK(cudaDeviceGetAttribute(&shared, cudaDevAttrMaxSharedMemoryPerMultiprocessor, 0));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, use_shared, 32, 64 << 10));
    CHECK(blocks == shared / (66 << 10));
    OK(cudaOccupancyAvailableDynamicSMemPerBlock(&size, use_shared, 2, 32));
    CHECK(size == shared / 2 - 2048);
    int *out = new_int();
    use_shared<<<1, 1, 64 << 10>>>(out, (16 << 10) - 1);
    CHECK(fetch(out) == 14);
}

static void clusters() {
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {16, 1, 1};
    cudaLaunchConfig_t config = {16, 1, 0, 0, &cluster, 1};
    int size, count;
    OK(cudaOccupancyMaxPotentialClusterSize(&size, bounded, &config));
    CHECK(size == 8);
    FAILS(cudaLaunchKernelEx(&config, bounded), cudaErrorInvalidClusterSize);
    OK(cudaFuncSetAttribute(bounded, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    OK(cudaOccupancyMaxActiveClusters(&count, bounded, &config));
    CHECK(count > 0);
    OK(cudaLaunchKernelEx(&config, bounded));
    config.gridDim = 17;
    FAILS(cudaLaunchKernelEx(&config, bounded), cudaErrorInvalidClusterSize);
}

static void settings() {
    size_t limit;
    unsigned flags;
    int device, version;
    char bus[16];
    OK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    OK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
    CHECK(limit == 4096);
    OK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    OK(cudaGetDeviceFlags(&flags));
    CHECK(flags == (cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
    OK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
    OK(cudaDeviceGetByPCIBusId(&device, bus));
    CHECK(device == 0 && strlen(bus) == 12);
    OK(cudaRuntimeGetVersion(&version));
    CHECK(version / 1000 == CUDART_VERSION / 1000);
    CHECK(!strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady"));
    CHECK(!strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
    OK(cudaProfilerStart());
    OK(cudaProfilerStop());

    add_step<<<1, 1>>>();
    CHECK(fetch_total() == 25);
    int *before = new_int();
    OK(cudaDeviceReset());
    cudaPointerAttributes pointer;
    OK(cudaPointerGetAttributes(&pointer, before));
    OK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
    CHECK(fetch_total() == 5 && limit == 1024 && pointer.type == cudaMemoryTypeUnregistered);
}

static void devices() {
    add_step<<<1, 1>>>();
    OK(cudaSetDevice(1));
    CHECK(fetch_total() == 5);
    OK(cudaSetDevice(0));
    CHECK(fetch_total() == 25);
}

static void *count_up(void *) {
    int *out = new_int(), device;
    for (int i = 0; i < 20; i++) {
        put<<<1, 1, 0, cudaStreamPerThread>>>(out, i);
        CHECK(fetch(out) == i);
    }
    OK(cudaGetDevice(&device));
    CHECK(device == 0 && cudaGetLastError() == cudaSuccess);
    return nullptr;
}

// A thread has its own device and last error.
static void threads() {
    int count;
    OK(cudaGetDeviceCount(&count));
    OK(cudaSetDevice(count - 1));
    void *memory;
    CHECK(cudaMalloc(&memory, (size_t)1 << 50) == cudaErrorMemoryAllocation);
    pthread_t each[4];
    for (pthread_t &thread : each) pthread_create(&thread, nullptr, count_up, nullptr);
    for (pthread_t &thread : each) pthread_join(thread, nullptr);
    CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
}

static void overrun() { put<<<1, 2>>>(new_int(), 1); }

static void wait_for(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void children() {
    pid_t child = fork();
    if (!child) overrun(), exit(0);
    wait_for(child);
    add_step<<<1, 1>>>();
    if (!(child = fork())) exit(0);
    wait_for(child);
    if (!(child = fork())) execl("/proc/self/exe", "calls", "overrun", nullptr);
    wait_for(child);
    CHECK(fetch_total() == 25);
}

static void libraries() {
    for (int round = 0; round < 3; round++) {
        void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
        CHECK(library);
        auto next = (int (*)())dlsym(library, "next");
        CHECK(next() == 101 && next() == 102 && fetch_total() == 5);
        CHECK(dlclose(library) == 0);
    }
}

static void bad_launches() {
    int *out = new_int(), value = 1, multiprocessors;
    put<<<0, 1>>>(out, 1);
    LAUNCH_FAILS(cudaErrorInvalidConfiguration);
    put<<<1, dim3(64, 32)>>>(out, 1);
    LAUNCH_FAILS(cudaErrorInvalidConfiguration);
    bounded<<<1, 65>>>();
    LAUNCH_FAILS(cudaErrorLaunchOutOfResources);
    use_shared<<<1, 1, 47 * 1024 + 1>>>(out, 0);
    LAUNCH_FAILS(cudaErrorInvalidValue);
    void *arguments[] = {&out, &value};
    OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    FAILS(cudaLaunchCooperativeKernel(put, 2 * multiprocessors + 1, 1024, arguments), cudaErrorCooperativeLaunchTooLarge);
    FAILS(cudaLaunchKernel((const void *)new_int, 1, 1, arguments, 0, 0), cudaErrorInvalidDeviceFunction);
    FAILS(cudaLaunchKernel(put, 1, 1, nullptr), cudaErrorInvalidValue);
    void (*volatile plain)() = bounded;
    plain();
    LAUNCH_FAILS(cudaErrorMissingConfiguration);
    put<<<1, 1>>>(out, 2);
    CHECK(fetch(out) == 2);
}

static void bad_settings() {
    int value;
    FAILS(cudaSetDevice(99), cudaErrorInvalidDevice);
    FAILS(cudaGetDevice(nullptr), cudaErrorInvalidValue);
    FAILS(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield), cudaErrorInvalidValue);
    FAILS(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)9999, 0), cudaErrorInvalidValue);
    FAILS(cudaFuncSetAttribute(put, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20), cudaErrorInvalidValue);
    FAILS(cudaMemcpyFromSymbol(&value, "total", sizeof value), cudaErrorInvalidSymbol);
    say<<<1, 1>>>(1);
    FAILS(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 2 << 20), cudaErrorInvalidValue);
}

static void require_sticky(cudaError_t error) {
    int *pointer, device;
    OK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize() == error && cudaGetLastError() == error && cudaGetLastError() == error);
    CHECK(cudaMalloc(&pointer, 4) == error);
    OK(cudaGetDevice(&device));
}

static void host_pointer() {
    int on_stack;
    put_if<<<1, 1>>>(true, &on_stack);
    require_sticky(cudaErrorIllegalAddress);
}

static void assertion() {
    insist<<<1, 1>>>(2);
    require_sticky(cudaErrorAssert);
}

static void refused() {
    void *function;
    FAILS(cudaIpcCloseMemHandle(nullptr), cudaErrorNotSupported);
    OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault));
    CHECK(function);
    FAILS(cudaGetDriverEntryPointByVersion("cuMemMap", &function, 12000, cudaEnableDefault), cudaErrorNotSupported);
}

// Its constructor runs before `main`, and its destructor after.
static struct Global {
    int *out = nullptr;
    Global() {
        if (getenv("USE_GLOBAL")) out = new_int();
    }
    ~Global() {
        if (!out) return;
        put<<<1, 1>>>(out, 6);
        printf("at exit %d\n", fetch(out));
        OK(cudaFree(out));
    }
} global;

int main(int, char **words) {
#define CASE(name) if (!strcmp(words[1], #name)) return name(), 0
    CASE(launches); CASE(attributes); CASE(settings); CASE(devices); CASE(threads); CASE(overrun); CASE(children);
    CASE(libraries); CASE(bad_launches); CASE(bad_settings); CASE(host_pointer); CASE(assertion); CASE(refused);
    CASE(clusters);
    return 4;
}
