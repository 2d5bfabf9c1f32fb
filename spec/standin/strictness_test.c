// The stand-in is as awkward and as strict as docs/internals.md says. Otherwise passing on it would mean little.
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spec/standin/support.h"

#define OK(call) assert_int_equal(call, cudaSuccess)
#define DRIVER(name) (__extension__(PFN_##name##_v10020) entry_point(#name))

enum { LATE = 2, PROMPT = 1, BYTES = 16, GRANULE = 2 << 20 };

static const CUmemAllocationProp on_device_0 = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};

static cudaStream_t stream, other_stream;
static cudaEvent_t event;
static cudaLibrary_t library;
static uint8_t *device, *host;

static void set_up(uint64_t seed) {
    standin_start((standin_settings){.seed = seed});
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&other_stream, cudaStreamNonBlocking));
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    OK(cudaLibraryLoadData(&library, probes_ptx(), NULL, NULL, 0, NULL, NULL, 0));
    OK(cudaMalloc((void **)&device, BYTES));
    OK(cudaHostAlloc((void **)&host, BYTES, cudaHostAllocPortable));
}

static void tear_down(void) {
    cudaDeviceSynchronize();
    cudaStreamDestroy(stream);
    cudaStreamDestroy(other_stream);
    cudaEventDestroy(event);
    cudaLibraryUnload(library);
    cudaFree(device);
    cudaFreeHost(host);
    standin_stop();
}

static void *entry_point(const char *name) {
    void *function;
    OK(cudaGetDriverEntryPointByVersion(name, &function, CUDART_VERSION, cudaEnableLegacyStream, NULL));
    return function;
}

static cudaError_t launch(const char *name, uint64_t argument, size_t shared_bytes) {
    cudaKernel_t kernels[16];
    const char *found = "";
    PFN_cuKernelGetName_v12030 get_name = __extension__(PFN_cuKernelGetName_v12030) entry_point("cuKernelGetName");
    OK(cudaLibraryEnumerateKernels(kernels, GH_COUNT(kernels), library));
    size_t index = 0;
    for (; strcmp(found, name) != 0; index++) OK(get_name(&found, kernels[index]));
    cudaLaunchConfig_t config = {{1, 1, 1}, {1, 1, 1}, shared_bytes, stream, NULL, 0};
    return cudaLaunchKernelExC(&config, kernels[index - 1], (void *[]){&argument});
}

static uint8_t first_byte(void) {
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpyAsync(host, device, BYTES, cudaMemcpyDefault, stream));
    OK(cudaDeviceSynchronize());
    return host[0];
}

static CUdeviceptr map_granule(bool grants_access) {
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    CUmemAccessDesc access = {on_device_0.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(DRIVER(cuMemAddressReserve)(&address, 3 * GRANULE, GRANULE, 0, 0));
    OK(DRIVER(cuMemCreate)(&handle, GRANULE, &on_device_0, 0));
    OK(DRIVER(cuMemMap)(address + GRANULE, GRANULE, 0, handle, 0));
    OK(DRIVER(cuMemRelease)(handle));
    if (grants_access) OK(DRIVER(cuMemSetAccess)(address + GRANULE, GRANULE, &access, 1));
    return address + GRANULE;
}

TEST(fresh_memory_is_garbage_and_barely_aligned) {
    set_up(LATE);
    assert_in_range(host[0], 1, 254);
    assert_in_range(first_byte(), 1, 254);
    assert_int_equal((uintptr_t)device % 512, 256);
    tear_down();
}

TEST(a_copy_reads_pinned_memory_late) {
    set_up(LATE);
    host[0] = 1;
    OK(cudaMemcpyAsync(device, host, BYTES, cudaMemcpyHostToDevice, stream));
    host[0] = 2;
    assert_int_equal(cudaStreamQuery(stream), cudaErrorNotReady);
    assert_int_equal(first_byte(), 2);
    tear_down();
}

TEST(with_an_odd_seed_work_runs_unasked) {
    set_up(PROMPT);
    host[0] = 0;
    OK(cudaMemcpyAsync(host, device, BYTES, cudaMemcpyDeviceToHost, stream));
    for (int calls = 0; calls < 20; calls++) OK(cudaEventRecord(event, other_stream));
    assert_int_not_equal(host[0], 0);
    tear_down();
}

// Bit n is set if the stream that writes n came last under some seed.
static unsigned last_writers(bool second_waits) {
    unsigned seen = 0;
    for (uint64_t seed = 0; seed < 4 * SEEDS; seed++) {
        set_up(seed);
        OK(cudaMemsetAsync(device, 0, BYTES, stream));
        OK(cudaEventRecord(event, stream));
        if (second_waits) OK(cudaStreamWaitEvent(other_stream, event, 0));
        OK(cudaMemsetAsync(device, 1, BYTES, other_stream));
        seen |= 1U << first_byte();
        tear_down();
    }
    return seen;
}

TEST(streams_run_in_any_order_that_events_allow) {
    assert_int_equal(last_writers(false), 1 << 0 | 1 << 1);
    assert_int_equal(last_writers(true), 1 << 1);
}

TEST(a_fault_surfaces_later_and_sticks) {
    set_up(LATE);
    OK(launch("read_byte", 0, 0));
    assert_int_equal(cudaStreamQuery(stream), cudaErrorNotReady);
    cudaError_t error;
    while ((error = cudaStreamQuery(stream)) == cudaErrorNotReady) continue;
    assert_int_equal(error, cudaErrorIllegalAddress);
    assert_int_equal(cudaStreamQuery(other_stream), cudaErrorIllegalAddress);
    assert_int_equal(cudaFree(device), cudaErrorIllegalAddress);
    tear_down();
}

static cudaError_t read_near_a_mapping(int64_t offset, bool grants_access, bool unmaps_early) {
    set_up(LATE);
    CUdeviceptr address = map_granule(grants_access);
    OK(launch("read_byte", address + (uint64_t)offset, 0));
    if (unmaps_early) OK(DRIVER(cuMemUnmap)(address, GRANULE));
    cudaError_t error = cudaDeviceSynchronize();
    if (!error) OK(DRIVER(cuMemUnmap)(address, GRANULE));
    if (!error) OK(DRIVER(cuMemAddressFree)(address - GRANULE, 3 * GRANULE));
    tear_down();
    return error;
}

TEST(only_what_is_mapped_and_granted_when_the_kernel_runs_can_be_read) {
    OK(read_near_a_mapping(0, true, false));
    OK(read_near_a_mapping(GRANULE - 1, true, false));
    assert_int_equal(read_near_a_mapping(-1, true, false), cudaErrorIllegalAddress);
    assert_int_equal(read_near_a_mapping(GRANULE, true, false), cudaErrorIllegalAddress);
    assert_int_equal(read_near_a_mapping(0, false, false), cudaErrorIllegalAddress);
    assert_int_equal(read_near_a_mapping(0, true, true), cudaErrorIllegalAddress);
}

TEST(shared_memory_above_48_kib_needs_an_opt_in) {
    set_up(LATE);
    OK(launch("nothing", 0, 48 << 10));
    assert_int_equal(launch("nothing", 0, (48 << 10) + 1), cudaErrorInvalidValue);
    tear_down();
}

// Loads the PTX, and launches its one kernel with no word about clusters.
static cudaError_t run_alone(const char *ptx, unsigned blocks) {
    cudaLibrary_t loaded;
    cudaKernel_t kernel;
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    set_up(LATE);
    cudaError_t error = cudaLibraryLoadData(&loaded, ptx, NULL, NULL, 0, NULL, NULL, 0);
    if (!error) {
        OK(cudaLibraryEnumerateKernels(&kernel, 1, loaded));
        error = cudaLaunchKernelExC(&(cudaLaunchConfig_t){{blocks, 1, 1}, {1, 1, 1}, 0, stream, NULL, 0}, kernel, NULL);
        OK(cudaDeviceSynchronize());
        OK(cudaLibraryUnload(loaded));
    }
    tear_down();
    return error;
}

// The emulator would run each of these.
TEST(ptx_must_satisfy_the_assembler) {
    OK(run_alone(PTX("7.0", "sm_80", REDUCE), 1));
    assert_int_equal(run_alone(PTX("7.0", "sm_75", REDUCE), 1), cudaErrorInvalidPtx);
    assert_int_equal(run_alone(PTX("19.4", "sm_80", REDUCE), 1), cudaErrorUnsupportedPtxVersion);
}

TEST(a_kernels_own_clusters_are_checked) {
    OK(run_alone(PTX("8.0", "sm_90", ".entry k() .explicitcluster .reqnctapercluster 1 { ret; }"), 1));
    assert_int_equal(run_alone(PTX("8.0", "sm_90", ".entry k() .explicitcluster { ret; }"), 1),
                     cudaErrorInvalidClusterSize);
    assert_int_equal(run_alone(PTX("8.0", "sm_90", ".entry k() .reqnctapercluster 16 { ret; }"), 16),
                     cudaErrorInvalidClusterSize);
}

TEST(printed_text_waits_for_a_synchronising_call) {
    char *text = NULL;
    size_t size = 0;
    FILE *real = stdout;
    set_up(LATE);
    OK(launch("greet", 0, 0));
    stdout = open_memstream(&text, &size);
    while (cudaStreamQuery(stream) == cudaErrorNotReady) continue;
    long after_queries = ftell(stdout);
    cudaDeviceSynchronize();
    fclose(stdout);
    stdout = real;
    assert_int_equal(after_queries, 0);
    assert_string_equal(text, "device\n");
    free(text);
    tear_down();
}

// Returns in a child, which is to break a contract. The parent requires that it aborts and says `complaint`.
static bool is_child_that_must_say(const char *complaint) {
    int ends[2], status;
    char said[1024] = "";
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (!child) {
        dup2(ends[1], STDERR_FILENO);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGABRT, SIG_DFL);
        set_up(LATE);
        return true;
    }
    close(ends[1]);
    waitpid(child, &status, 0);
    if (read(ends[0], said, sizeof said - 1) <= 0 || !strstr(said, complaint)) fail_msg("%s, not %s", said, complaint);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    close(ends[0]);
    return false;
}

#define ABORTS(complaint, ...) (is_child_that_must_say(complaint) ? ((void)(__VA_ARGS__), _exit(0)) : (void)0)

TEST(broken_contracts_abort) {
    static uint8_t pageable[BYTES];
    void *unused;
    ABORTS("stream 0", cudaMemsetAsync(device, 0, BYTES, NULL));
    ABORTS("blocking stream", cudaStreamCreateWithFlags(&stream, 0));
    ABORTS("not a live stream", cudaStreamDestroy(stream), cudaStreamQuery(stream));
    ABORTS("but 1 is current", cudaSetDevice(1), launch("nothing", 0, 0));
    ABORTS("never been recorded", cudaStreamWaitEvent(stream, event, 0));
    ABORTS("the event is device 1's", cudaSetDevice(1), cudaEventCreateWithFlags(&event, 0),
           cudaEventRecord(event, stream));
    ABORTS("timing disabled", cudaEventRecord(event, stream), cudaEventElapsedTime(&(float){0}, event, event));
    ABORTS("pageable", cudaMemcpyAsync(device, pageable, BYTES, cudaMemcpyDefault, stream));
    ABORTS("leave their allocation", cudaMemcpyAsync(device + 1, host, BYTES, cudaMemcpyDefault, stream));
    ABORTS("overlap", cudaMemcpyAsync(device + 1, device, 2, cudaMemcpyDefault, stream));
    ABORTS("direction", cudaMemcpyAsync(device, host, BYTES, cudaMemcpyDeviceToHost, stream));
    ABORTS("still uses this pinned", cudaMemcpyAsync(device, host, 1, cudaMemcpyDefault, stream), cudaFreeHost(host));
    ABORTS("still uses this kernel", launch("nothing", 0, 0), cudaLibraryUnload(library));
    ABORTS("not the start of a live", cudaFree(device), cudaFree(device));
    ABORTS("0 bytes", cudaMalloc(&unused, 0));
    ABORTS("not exactly one mapping", DRIVER(cuMemUnmap)(map_granule(true), GRANULE / 2));
    ABORTS("still mapped", DRIVER(cuMemAddressFree)(map_granule(true) - GRANULE, 3 * GRANULE));
    ABORTS("a leaked device allocation", cudaMalloc(&unused, 1), tear_down());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fresh_memory_is_garbage_and_barely_aligned),
        cmocka_unit_test(a_copy_reads_pinned_memory_late),
        cmocka_unit_test(with_an_odd_seed_work_runs_unasked),
        cmocka_unit_test(streams_run_in_any_order_that_events_allow),
        cmocka_unit_test(a_fault_surfaces_later_and_sticks),
        cmocka_unit_test(only_what_is_mapped_and_granted_when_the_kernel_runs_can_be_read),
        cmocka_unit_test(shared_memory_above_48_kib_needs_an_opt_in),
        cmocka_unit_test(ptx_must_satisfy_the_assembler),
        cmocka_unit_test(a_kernels_own_clusters_are_checked),
        cmocka_unit_test(printed_text_waits_for_a_synchronising_call),
        cmocka_unit_test(broken_contracts_abort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
