// Streams, events and host functions. The argument names a case, which exits with 0 if each call answered as NVIDIA's
// documentation says.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(9)))
#define OK(call) REQUIRE((call) == cudaSuccess)

__global__ void add_one(int *x) { ++*x; }
__global__ void fault() { __trap(); }

static int *zero() {
    int *x;
    OK(cudaMalloc(&x, sizeof *x));
    OK(cudaMemset(x, 0, sizeof *x));
    OK(cudaDeviceSynchronize());
    return x;
}

static int value_of(const int *x) {
    int value;
    OK(cudaMemcpy(&value, x, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static cudaStream_t new_stream(unsigned flags) {
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static cudaEvent_t new_event(unsigned flags = cudaEventDefault) {
    cudaEvent_t event;
    OK(cudaEventCreateWithFlags(&event, flags));
    return event;
}

static void through_legacy(cudaStream_t first, cudaStream_t last) {
    int *x = zero();
    add_one<<<1, 1, 0, first>>>(x);
    add_one<<<1, 1>>>(x);
    add_one<<<1, 1, 0, last>>>(x);
    OK(cudaDeviceSynchronize());
}

// Two launches on streams of their own, with `between` to order them or not.
template <class F> static void two_launches(F between) {
    int *x = zero();
    cudaStream_t a = new_stream(cudaStreamNonBlocking), b = new_stream(cudaStreamNonBlocking);
    add_one<<<1, 1, 0, a>>>(x);
    between(a, b);
    add_one<<<1, 1, 0, b>>>(x);
    OK(cudaDeviceSynchronize());
}

static void ordered() {
    through_legacy(new_stream(cudaStreamDefault), cudaStreamPerThread);
    two_launches([](cudaStream_t a, cudaStream_t b) {
        cudaEvent_t event = new_event(cudaEventDisableTiming);
        OK(cudaEventRecord(event, a));
        OK(cudaStreamWaitEvent(b, event));
        OK(cudaEventRecord(event, b)); // neither this nor the next call changes the wait
        OK(cudaEventDestroy(event));
        OK(cudaStreamDestroy(a));
    });
    two_launches([](cudaStream_t a, cudaStream_t) {
        while (cudaStreamQuery(a) == cudaErrorNotReady) continue;
        OK(cudaGetLastError());
    });
    two_launches([](cudaStream_t a, cudaStream_t) {
        cudaEvent_t event = new_event();
        OK(cudaEventRecord(event, a));
        while (cudaEventQuery(event) == cudaErrorNotReady) continue;
    });
    two_launches([](cudaStream_t a, cudaStream_t) {
        std::atomic<bool> flag{false};
        OK(cudaLaunchHostFunc(
            a, [](void *flag) { *(std::atomic<bool> *)flag = true; }, &flag));
        while (!flag) std::this_thread::yield();
    });
}

static void answers() {
    int least, greatest, priority;
    unsigned flags;
    cudaStream_t stream;
    OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest - 100));
    OK(cudaStreamGetPriority(stream, &priority));
    OK(cudaStreamGetFlags(stream, &flags));
    REQUIRE(priority == greatest && greatest <= least && flags == cudaStreamNonBlocking);
    unsigned long long id, legacy_id;
    OK(cudaStreamGetId(stream, &id));
    OK(cudaStreamGetId(0, &legacy_id));
    REQUIRE(id != legacy_id);
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusActive;
    OK(cudaStreamIsCapturing(stream, &capture));
    REQUIRE(capture == cudaStreamCaptureStatusNone);
    OK(cudaStreamQuery(stream));

    cudaEvent_t start = new_event(), end = new_event();
    OK(cudaEventQuery(start));
    OK(cudaEventSynchronize(start));
    OK(cudaStreamWaitEvent(stream, start));

    // The host function blocks its own stream alone, on another thread than this one.
    int *x = zero();
    static std::mutex gate;
    gate.lock();
    float ms = -1;
    OK(cudaEventRecord(start, stream));
    OK(cudaLaunchHostFunc(
        stream, [](void *) { std::lock_guard<std::mutex> passing(gate); }, nullptr));
    OK(cudaEventRecord(end, stream));
    for (int i = 0; i < 3; i++)
        REQUIRE(cudaStreamQuery(stream) == cudaErrorNotReady && cudaEventQuery(end) == cudaErrorNotReady);
    REQUIRE(cudaEventElapsedTime(&ms, start, end) == cudaErrorNotReady);
    REQUIRE(value_of(x) == 0);
    gate.unlock();
    OK(cudaEventSynchronize(end));
    OK(cudaEventElapsedTime(&ms, start, end));
    REQUIRE(ms >= 0);
}

static void threads() {
    std::vector<std::thread> all;
    for (int i = 0; i < 4; i++) {
        all.emplace_back([] {
            int *x = zero(), calls = 0;
            for (int round = 0; round < 20; round++) {
                add_one<<<1, 1, 0, cudaStreamPerThread>>>(x);
                OK(cudaLaunchHostFunc(
                    cudaStreamPerThread, [](void *calls) { ++*(int *)calls; }, &calls));
            }
            REQUIRE(value_of(x) == 20 && calls == 20);
        });
    }
    for (std::thread &thread : all) thread.join();
}

static void two_threads_race() {
    int *x = zero();
    for (int i = 0; i < 2; i++) std::thread([=] { add_one<<<1, 1, 0, cudaStreamPerThread>>>(x); }).join();
}

static void after_a_fault() {
    static cudaError_t told = cudaSuccess;
    static bool has_run = false;
    cudaStream_t stream = new_stream(cudaStreamDefault);
    fault<<<1, 1, 0, stream>>>();
    OK(cudaLaunchHostFunc(
        stream, [](void *) { has_run = true; }, nullptr));
    OK(cudaStreamAddCallback(
        stream, [](cudaStream_t, cudaError_t status, void *) { told = status; }, nullptr, 0));
    cudaError_t status = cudaStreamSynchronize(stream);
    REQUIRE(status != cudaSuccess && told == status && !has_run);
}

static void misuses() {
    cudaStream_t stream = new_stream(cudaStreamDefault);
    cudaEvent_t untimed = new_event(cudaEventDisableTiming), unrecorded = new_event();
    float ms;
    OK(cudaStreamDestroy(stream)); // destroyed
    new_stream(cudaStreamDefault);
    REQUIRE(cudaStreamSynchronize(stream) == cudaErrorInvalidResourceHandle);
    REQUIRE(cudaStreamDestroy(0) == cudaErrorInvalidResourceHandle);
    REQUIRE(cudaStreamSynchronize((cudaStream_t)untimed) == cudaErrorInvalidResourceHandle);
    REQUIRE(cudaStreamCreateWithFlags(&stream, 8) == cudaErrorInvalidValue);
    REQUIRE(cudaEventCreateWithFlags(&untimed, cudaEventInterprocess) == cudaErrorInvalidValue);
    OK(cudaEventRecord(untimed));
    REQUIRE(cudaEventElapsedTime(&ms, untimed, untimed) == cudaErrorInvalidResourceHandle);
    REQUIRE(cudaEventElapsedTime(&ms, unrecorded, unrecorded) == cudaErrorInvalidResourceHandle);
    OK(cudaLaunchHostFunc(
        0, [](void *) { REQUIRE(cudaDeviceSynchronize() == cudaErrorNotPermitted); }, nullptr));
    OK(cudaDeviceSynchronize());
}

static void timed_too_early() {
    cudaEvent_t event = new_event();
    float ms;
    OK(cudaEventRecord(event));
    cudaEventElapsedTime(&ms, event, event);
}

int main(int, char **argv) {
    std::map<std::string, void (*)()> cases = {
        {"ordered", ordered},
        {"answers", answers},
        {"threads", threads},
        {"after_a_fault", after_a_fault},
        {"misuses", misuses},
        {"timed_too_early", timed_too_early},
        {"two_threads", two_threads_race},
        {"non_blocking", [] { through_legacy(new_stream(cudaStreamNonBlocking), 0); }},
        {"ignored_query", [] { two_launches([](cudaStream_t a, cudaStream_t) { cudaStreamQuery(a); }); }},
        {"two_callbacks",
         [] {
             two_launches([](cudaStream_t a, cudaStream_t b) {
                 OK(cudaLaunchHostFunc(
                     a, [](void *) {}, nullptr));
                 OK(cudaLaunchHostFunc(
                     b, [](void *) {}, nullptr));
                 OK(cudaStreamSynchronize(b));
             });
         }},
        {"late_record",
         [] {
             two_launches([](cudaStream_t a, cudaStream_t b) {
                 cudaEvent_t event = new_event();
                 OK(cudaStreamWaitEvent(b, event));
                 OK(cudaEventRecord(event, a));
             });
         }},
    };
    cases.at(argv[1])();
}
