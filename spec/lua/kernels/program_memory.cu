// Cases for program_memory_spec.lua; the argument chooses one. A comment in capitals marks a line that a finding names.
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <emmintrin.h>
#include <map>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(3)))
#define OK(call) REQUIRE((call) == cudaSuccess)
#define FAILS(call, code) REQUIRE((call) == code && cudaGetLastError() == code)

static std::map<std::string, void (*)()> cases;
#define CASE(name) \
    static void name(); \
    static const bool name##_is_listed = cases[#name] = name; \
    static void name()

constexpr int N = 64, BYTES = N * sizeof(int);
static cudaStream_t one, two;
static volatile int sink;

struct node {
    node *next;
    int *values;
};

__device__ int table[4] = {1, 2, 3, 4};
__device__ int *stored;
__constant__ int step;
#ifdef TWO_DEVICES
__device__ int total; // code with a managed variable runs on only one
#else
__managed__ int total = 5;
#endif

__global__ void count(int *p, int from) { p[threadIdx.x] = from + threadIdx.x; }
__global__ void add(int *p) { p[threadIdx.x] += step + table[1]; }
__global__ void read_into(int *to, const int *from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void tally() { atomicAdd(&total, 1); }
__global__ void keep(int *p) { stored = p; }
__global__ void follow(node *n) {
    for (; n; n = n->next) stored[threadIdx.x] += n->values[threadIdx.x];
}
__global__ void publish(int *p, volatile int *flag) {
    *p = 42;
    __threadfence_system();
    *flag = 1;
}

static int *counted(int from = 0, int n = N) {
    int *p;
    OK(cudaMalloc(&p, n * sizeof(int))); // ALLOCATED
    count<<<1, n>>>(p, from);
    OK(cudaDeviceSynchronize());
    return p;
}

static int *pinned(size_t bytes = 2 * BYTES) {
    int *p;
    OK(cudaMallocHost(&p, bytes));
    return (int *)memset(p, 0, bytes);
}

static int *managed() {
    int *p;
    OK(cudaMallocManaged(&p, 2 * BYTES));
    return p;
}

static int fetch(const int *p) {
    int value;
    OK(cudaMemcpy(&value, p, sizeof value, cudaMemcpyDefault));
    return value;
}

static int *downloading(int *to) {
    OK(cudaMemcpyAsync(to, counted(), BYTES, cudaMemcpyDeviceToHost, one)); // DOWNLOAD
    return to;
}

// Correct programs.

CASE(copies) {
    int host[N] = {}, other[N], *a = counted(), *b = counted(100), *p = pinned();
    OK(cudaMemcpy(b + 1, a + 8, 8, cudaMemcpyDeviceToDevice));
    OK(cudaMemset(b + 3, 1, 4));
    OK(cudaMemcpy(host, b, BYTES, cudaMemcpyDeviceToHost));
    REQUIRE(host[0] == 100 && host[1] == 8 && host[2] == 9 && host[3] == 0x01010101 && host[4] == 104);
    OK(cudaMemcpy(other, host, BYTES, cudaMemcpyHostToHost));
    OK(cudaMemcpyAsync(a, other, BYTES, cudaMemcpyHostToDevice, one));
    other[2] = -1; // pageable memory has been staged
    OK(cudaMemcpyAsync(other, a, BYTES, cudaMemcpyDeviceToHost, one));
    REQUIRE(other[2] == 9);
    OK(cudaMemset(p, 2, 4));
    REQUIRE(p[0] == 0x02020202);
    OK(cudaMemcpy(a, a, BYTES, cudaMemcpyDeviceToDevice));
    OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyDefault));
    OK(cudaMalloc(&b, 0));
    REQUIRE(!b);
    OK(cudaFree(b));
    FAILS(cudaMalloc(&b, size_t(1) << 50), cudaErrorMemoryAllocation);
}

CASE(pitched) {
    char in[2][3][4], out[2][3][4] = {}, *rows;
    for (int i = 0; i < 24; i++) (&in[0][0][0])[i] = i;
    size_t pitch;
    OK(cudaMallocPitch(&rows, &pitch, 4, 6));
    OK(cudaMemcpy2D(rows, pitch, in, 4, 4, 6, cudaMemcpyHostToDevice));
    OK(cudaMemset2D(rows + 1, pitch, 99, 2, 2));
    OK(cudaMemcpy2D(out, 4, rows, pitch, 3, 6, cudaMemcpyDeviceToHost));
    REQUIRE(pitch == 512 && !memcmp(out, "\0cc\0\4cc\0\10\11\12\0", 12));
    // Two columns of one allocation interleave, but do not overlap.
    OK(cudaMemcpy2D(rows + 2, pitch, rows, pitch, 2, 6, cudaMemcpyDeviceToDevice));

    cudaMemcpy3DParms p = {};
    p.extent = make_cudaExtent(4, 3, 2);
    OK(cudaMalloc3D(&p.dstPtr, p.extent));
    p.srcPtr = make_cudaPitchedPtr(in, 4, 4, 3);
    p.kind = cudaMemcpyDefault;
    OK(cudaMemcpy3D(&p));
    OK(cudaMemset3D(p.dstPtr, 77, make_cudaExtent(2, 2, 2)));
    p.srcPtr = p.dstPtr;
    p.srcPos = make_cudaPos(1, 1, 1);
    p.dstPtr = make_cudaPitchedPtr(out, 2, 2, 2);
    p.extent = make_cudaExtent(2, 2, 1);
    OK(cudaMemcpy3D(&p));
    REQUIRE(!memcmp(out, "M\22\25\26", 4));
}

CASE(symbols) {
    int ten = 10, *p = counted(), *address, back[2];
    size_t size;
    OK(cudaMemcpyToSymbol(step, &ten, 4));
    OK(cudaMemcpyToSymbol(table, p + 20, 4, 4, cudaMemcpyDeviceToDevice));
    add<<<1, N>>>(p);
    REQUIRE(fetch(p + 1) == 31);
    OK(cudaMemcpyFromSymbol(back, table, 8, 4));
    OK(cudaGetSymbolSize(&size, table));
    OK(cudaGetSymbolAddress((void **)&address, table));
    REQUIRE(back[0] == 20 && back[1] == 3 && size == 16 && fetch(address + 3) == 4);
}

CASE(managed_variable) {
    total += 2;
    tally<<<1, N>>>();
    OK(cudaDeviceSynchronize());
    int copy;
    OK(cudaMemcpyFromSymbol(&copy, total, 4));
    REQUIRE(total == 7 + N && copy == total);
}

CASE(stored_pointers) {
    node *last, first = {nullptr, counted(1000)}, *on_device;
    int *sums = counted();
    OK(cudaMallocManaged(&last, sizeof *last));
    *last = {nullptr, pinned()};
    last->values[3] = 500;
    first.next = last;
    OK(cudaMalloc(&on_device, sizeof first));
    OK(cudaMemcpy(on_device, &first, sizeof first, cudaMemcpyHostToDevice));
    keep<<<1, 1>>>(sums);
    follow<<<1, N>>>(on_device);
    REQUIRE(fetch(sums + 3) == 3 + 1003 + 500);
}

CASE(registered) {
    int *block = (int *)calloc(3000, sizeof(int)), *part = block + 3, *seen, on_stack[N];
    OK(cudaHostRegister(part, 2000 * sizeof(int), cudaHostRegisterMapped));
    FAILS(cudaHostRegister(part + 9, 4, 0), cudaErrorHostMemoryAlreadyRegistered);
    OK(cudaHostGetDevicePointer(&seen, part, 0));
    count<<<1, N, 0, one>>>(seen + 1000, 7);
    block[2] = part[999] = part[1000 + N] = 1;
    OK(cudaHostRegister(on_stack, BYTES, 0));
    OK(cudaMemcpyAsync(on_stack, seen + 1000, BYTES, cudaMemcpyDeviceToHost, one));
    OK(cudaDeviceSynchronize());
    REQUIRE(part[1000] == 7 && part[1063] == 70 && on_stack[1] == 8);
    OK(cudaHostUnregister(on_stack));
    OK(cudaHostUnregister(part));
    free(block);
}

CASE(attributes) {
    int local, *d = counted(), *p = pinned(), *m = managed(), values[2];
    cudaPointerAttributes a;
    OK(cudaPointerGetAttributes(&a, d + 1));
    REQUIRE(a.type == cudaMemoryTypeDevice && a.device == 0 && a.devicePointer == d + 1 && !a.hostPointer);
    OK(cudaPointerGetAttributes(&a, p));
    REQUIRE(a.type == cudaMemoryTypeHost && a.devicePointer == p && a.hostPointer == p);
    OK(cudaPointerGetAttributes(&a, m));
    REQUIRE(a.type == cudaMemoryTypeManaged);
    OK(cudaPointerGetAttributes(&a, &local));
    REQUIRE(a.type == cudaMemoryTypeUnregistered && !a.devicePointer);
    size_t before, after, all;
    OK(cudaMemGetInfo(&before, &all));
    OK(cudaFree(d));
    OK(cudaMemGetInfo(&after, &all));
    REQUIRE(after == before + BYTES && after < all);
#if CUDART_VERSION >= 13000
    cudaMemLocation first = {cudaMemLocationTypeDevice, 0};
    OK(cudaMemPrefetchAsync(m, BYTES, first, 0, one));
#else
    int first = 0;
    OK(cudaMemPrefetchAsync(m, BYTES, first, one));
#endif
    OK(cudaMemAdvise(m, BYTES, cudaMemAdviseSetAccessedBy, first));
    OK(cudaStreamAttachMemAsync(one, m));
    OK(cudaMemRangeGetAttribute(values, 8, cudaMemRangeAttributeAccessedBy, m, BYTES));
    REQUIRE(values[0] == 0 && values[1] == cudaInvalidDeviceId);
    OK(cudaMemRangeGetAttribute(values, 4, cudaMemRangeAttributeLastPrefetchLocation, m, BYTES));
    OK(cudaMemRangeGetAttribute(values + 1, 4, cudaMemRangeAttributePreferredLocation, m, BYTES));
    REQUIRE(values[0] == 0 && values[1] == cudaInvalidDeviceId);
}

CASE(pools) {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    properties.maxSize = 2 * BYTES;
    cudaMemPool_t pool;
    int *a, *b, result;
    uint64_t used, high;
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaDeviceSetMemPool(0, pool));
    OK(cudaMallocAsync(&a, BYTES, one));
    FAILS(cudaMallocFromPoolAsync(&b, 2 * BYTES, pool, one), cudaErrorMemoryAllocation);
    count<<<1, N, 0, one>>>(a, 3);
    OK(cudaMemcpyAsync(&result, a + 1, 4, cudaMemcpyDeviceToHost, one));
    OK(cudaFreeAsync(a, one));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &high));
    REQUIRE(result == 4 && used == 0 && high == BYTES);
    OK(cudaMemPoolDestroy(pool));
    OK(cudaMallocAsync(&b, 4 * BYTES, one));
    OK(cudaStreamSynchronize(one));
    OK(cudaFree(b));
}

CASE(peers) {
    int devices, can, *near = counted();
    OK(cudaGetDeviceCount(&devices));
    if (devices < 2) return;
    OK(cudaSetDevice(1));
    int *far = counted(100);
    OK(cudaMemcpyPeer(far, 1, near + 5, 0, 4));
    OK(cudaMemset(near + 1, 0, 4));
    REQUIRE(fetch(far) == 5 && fetch(near + 1) == 0);
    OK(cudaDeviceCanAccessPeer(&can, 1, 0));
    OK(cudaDeviceEnablePeerAccess(0, 0));
    FAILS(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
    read_into<<<1, N>>>(far, near);
    REQUIRE(can && fetch(far + 9) == 9);
    OK(cudaDeviceDisablePeerAccess(0));
    FAILS(cudaDeviceDisablePeerAccess(0), cudaErrorPeerAccessNotEnabled);
}

// Each chunk is copied and computed on its own stream, while the host works on the bytes around them.
CASE(neighbours) {
    int *p = pinned(4 * BYTES), *d = counted(0, 2 * N);
    OK(cudaMemcpyAsync(d + N, p + 2 * N, BYTES, cudaMemcpyHostToDevice, two));
    count<<<1, N, 0, one>>>(d, 1);
    OK(cudaMemcpyAsync(p + N, d, BYTES, cudaMemcpyDeviceToHost, one));
    memset(p, 7, BYTES);
    std::thread([&] { memcpy(p + 3 * N, p + 2 * N, BYTES); }).join();
    int ends[2];
    REQUIRE(!pipe(ends) && write(ends[1], p, 8) == 8 && read(ends[0], p + 3 * N, 8) == 8);
    REQUIRE(p[3 * N] == 0x07070707 && p[2 * N] == 0);
    OK(cudaStreamSynchronize(one));
    REQUIRE(p[N] == 1);
    OK(cudaFreeHost(p));
}

CASE(callbacks) {
    static int *p;
    p = downloading(pinned());
    OK(cudaLaunchHostFunc(one, [](void *) { p[0] = p[5] + 1; }, nullptr));
    int *d;
    OK(cudaMallocAsync(&d, BYTES, one));
    OK(cudaMemcpyAsync(d, p, BYTES, cudaMemcpyHostToDevice, one));
    OK(cudaStreamSynchronize(one));
    REQUIRE(fetch(d) == 6);
}

CASE(polling) {
    int *p = pinned();
    publish<<<1, 1, 0, one>>>(p, p + 1);
    while (!((volatile int *)p)[1]) continue;
    REQUIRE(*p == 42);
}

__global__ void answer(volatile int *words, int rounds) {
    for (int i = 1; i <= rounds; i++) {
        while (words[0] != i) continue;
        words[1] = i;
    }
}

CASE(kernel_waits) {
    volatile int *words = pinned();
    words[0] = words[1] = 0;
    answer<<<1, 1, 0, one>>>(words, 3);
    for (int i = 1; i <= 3; i++) {
        words[0] = i;
        while (words[1] != i) continue;
        usleep(20000); // long enough for the kernel to look stuck
    }
}

CASE(host_overruns) {
    int *p;
    OK(cudaMallocHost(&p, N * sizeof *p));
    p[N] = 1;
    OK(cudaFreeHost(p)); // HOST_OVERRUNS
}

CASE(host_underruns) { managed()[-1] = 1; }

CASE(host_reads_device) { exit(*(volatile int *)counted()); } // HOST_READS_DEVICE

CASE(host_reads_freed) {
    volatile int *p = pinned();
    OK(cudaFreeHost((void *)p));
    exit(*p); // HOST_READS_FREED
}

CASE(own_handler) {
    static sigjmp_buf back;
    int *p = downloading(pinned());
    signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
    p[N] = 1;
    if (sigsetjmp(back, 1)) return;
    *(volatile char *)mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    REQUIRE(false);
}

// The host's races.

CASE(early_read) { sink = downloading(pinned())[N - 1]; } // EARLY_READ

CASE(early_write) {
    int *p = pinned();
    OK(cudaMemcpyAsync(counted(), p, BYTES, cudaMemcpyHostToDevice, one));
    sink = p[2];
    *(volatile int *)(p + 3) = 1; // EARLY_WRITE
}

CASE(wrong_stream) {
    int *p = downloading(pinned());
    *(volatile int *)(p + N) = 1;
    OK(cudaStreamSynchronize(two));
    sink = p[1]; // WRONG_STREAM
}

CASE(wide_read) {
    int *p = pinned();
    downloading(p + 7);
    static volatile __m128i wide;
    wide = *(volatile __m128i *)(p + 4); // WIDE_READ
}

CASE(other_thread) {
    int *p = downloading(pinned());
    std::thread([p] { sink = p[2]; }).join(); // OTHER_THREAD
}

CASE(early_output) {
    int ends[2], *p = downloading(pinned());
    REQUIRE(!pipe(ends) && write(ends[1], p + 4, 8) == 8); // EARLY_OUTPUT
}

CASE(registered_read) {
    int *p = (int *)malloc(BYTES);
    OK(cudaHostRegister(p, BYTES, 0));
    sink = downloading(p)[6]; // REGISTERED_READ
}

CASE(held_copy) {
    static std::atomic<bool> may_go;
    int *p = pinned(), *d = counted();
    OK(cudaLaunchHostFunc(one, [](void *) { while (!may_go) usleep(100); }, nullptr));
    OK(cudaMemcpyAsync(p, d, BYTES, cudaMemcpyDeviceToHost, one));
    sink = p[8]; // HELD_COPY
    may_go = true;
}

CASE(managed_read) {
    int *m = managed();
    count<<<1, N>>>(m, 0);
    *(volatile int *)(m + N) = 1;
    sink = m[9]; // MANAGED_READ
}

CASE(variable_read) {
    tally<<<1, 1>>>();
    sink = total; // VARIABLE_READ
}

// The device's.

CASE(memset_then_stream) {
    int *d = counted();
    OK(cudaMemset(d, 0, BYTES));
    count<<<1, N, 0, one>>>(d, 0); // MEMSET_THEN_STREAM
}

CASE(upload_then_stream) {
    int *d = counted(), host[N] = {};
    OK(cudaMemcpy(d, host, BYTES, cudaMemcpyHostToDevice));
    count<<<1, N, 0, one>>>(d, 0); // UPLOAD_THEN_STREAM
}

CASE(before_allocation) {
    int *d;
    OK(cudaMallocAsync(&d, BYTES, one));
    count<<<1, N, 0, two>>>(d, 0); // BEFORE_ALLOCATION
}

CASE(after_async_free) {
    int *d = counted();
    OK(cudaFreeAsync(d, one));
    count<<<1, N, 0, one>>>(d, 0); // AFTER_ASYNC_FREE
}

CASE(free_does_not_wait) {
    int *d;
    OK(cudaMallocAsync(&d, BYTES, one));
    OK(cudaStreamSynchronize(one));
    OK(cudaMemsetAsync(d, 0, BYTES, one)); // FREE_DOES_NOT_WAIT
    OK(cudaFree(d));
}

CASE(managed_overrun) { count<<<1, N>>>(managed() + N + 1, 0); } // MANAGED_OVERRUN

CASE(pageable_argument) {
    for (int i = 0; i < 200; i++) counted(0, 1);
    count<<<1, 1>>>((int *)malloc(4), 0);
    FAILS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    exit(0);
}

// Misused calls.

CASE(double_free) {
    int *d = counted();
    OK(cudaFree(d)); // FREED
    FAILS(cudaFree(d), cudaErrorInvalidValue); // DOUBLE_FREE
}

CASE(late_copy) {
    int *p = pinned();
    OK(cudaFreeHost(p));
    FAILS(cudaMemcpy(counted(), p, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue); // LATE_COPY
}

CASE(interior_free) { FAILS(cudaFree(counted() + 1), cudaErrorInvalidValue); } // INTERIOR_FREE
CASE(foreign_free) { FAILS(cudaFree(malloc(4)), cudaErrorInvalidValue); } // FOREIGN_FREE
CASE(mismatched_free) { FAILS(cudaFree(pinned()), cudaErrorInvalidValue); } // MISMATCHED_FREE
CASE(not_registered) { FAILS(cudaHostUnregister(malloc(4)), cudaErrorHostMemoryNotRegistered); } // NOT_REGISTERED
CASE(long_copy) { FAILS(cudaMemcpy(pinned(), counted() + 1, BYTES, cudaMemcpyDefault), cudaErrorInvalidValue); } // LONG_COPY
CASE(long_fill) { FAILS(cudaMemset(counted(), 0, BYTES + 1), cudaErrorInvalidValue); } // LONG_FILL
CASE(long_symbol) { FAILS(cudaMemcpyToSymbol(table, pinned(), 16, 4), cudaErrorInvalidValue); } // LONG_SYMBOL
CASE(backwards) { FAILS(cudaMemcpy(pinned(), counted(), 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue); } // BACKWARDS
CASE(no_direction) { FAILS(cudaMemcpy(pinned(), counted(), 4, cudaMemcpyKind(7)), cudaErrorInvalidMemcpyDirection); } // NO_DIRECTION
CASE(wild_copy) { FAILS(cudaMemcpy((void *)4096, counted(), 4, cudaMemcpyDefault), cudaErrorInvalidValue); } // WILD_COPY
CASE(narrow_pitch) { FAILS(cudaMemcpy2D(pinned(), 4, counted(), 8, 8, 2, cudaMemcpyDefault), cudaErrorInvalidPitchValue); } // NARROW_PITCH

CASE(overlap) {
    int *d = counted();
    FAILS(cudaMemcpy(d, d + 1, 8, cudaMemcpyDeviceToDevice), cudaErrorInvalidValue); // OVERLAP
}

// For the rules.

CASE(keeps_pinned) { pinned(); }

CASE(reset) {
    pinned(), managed(), counted();
    OK(cudaDeviceReset());
}

CASE(no_pinned_memory) {
    int *p;
    FAILS(cudaMallocHost(&p, 4), cudaErrorMemoryAllocation);
}

CASE(zero_copy) { count<<<1, N>>>(pinned(), 0); } // ZERO_COPY

int main(int, char **names) {
    OK(cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&two, cudaStreamNonBlocking));
    cases.at(names[1])();
    OK(cudaDeviceSynchronize());
}
