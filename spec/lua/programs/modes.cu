// One program for many tests, since building one is slow. Each argument names a step, and the steps run in order.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

__global__ void iota(int *out) { out[threadIdx.x] = threadIdx.x; }  // IOTA
__global__ void give_up() { __trap(); }
__global__ void spin(volatile int *turns) { for (;;) *turns += 1; }  // SPIN
__global__ void divide(int *out, int by) { *out = 7 / by; }

static int fill(int threads) {
    int *out, last = 0;
    if (cudaMalloc(&out, 8 * sizeof *out)) exit(3);  // ALLOCATION
    iota<<<1, threads>>>(out);  // LAUNCH
    cudaMemcpy(&last, out + 7, sizeof last, cudaMemcpyDeviceToHost);  // COPY
    cudaFree(out);
    return last;
}

static int *zero() {
    int *word = nullptr;
    cudaMalloc(&word, sizeof *word);  // ZERO
    cudaMemset(word, 0, sizeof *word);
    return word;
}

// Without room for both planes it does without, and may forget the first.
static void recover(bool forgets) {
    int *keys, *values;
    if (cudaMalloc(&keys, 128)) return;  // KEYS
    if (!cudaMalloc(&values, 128)) cudaFree(values);
    else if (forgets) return;
    cudaFree(keys);
}

struct Padded { char tag; double value; };
__global__ void pad(Padded *out) { out[threadIdx.x].tag = 1, out[threadIdx.x].value = 2; }
__global__ void bump(int *out) { out[threadIdx.x] += 1; }

// The kernel has `threads` threads, and all eight results are fetched.
template <class T> static void fetch(void (*kernel)(T *), int threads, bool is_pinned = false) {
    T *out, pageable[8], *host = pageable;
    cudaMalloc(&out, sizeof pageable);
    if (is_pinned) cudaMallocHost(&host, sizeof pageable);
    kernel<<<1, threads>>>(out);
    cudaMemcpyAsync(host, out, sizeof pageable, cudaMemcpyDeviceToHost);  // FETCH
    cudaFree(out);
}

static struct Global {
    int *owned;
    bool overruns;
    ~Global() {
        if (overruns) iota<<<1, 9>>>(owned);
        if (owned) cudaFree(owned);
    }
} global;

static void in_child(void (*work)()) {
    if (fork() == 0) work(), exit(0);
    wait(nullptr);
}

int main(int, char **words) {
    setbuf(stdout, nullptr);
    while (*++words) {
        std::string step = *words;
        int *memory = nullptr;
        if (step == "clean") printf("last %d\n", fill(8));
        else if (step == "overrun") fill(9);
        else if (step == "overruns") for (int i = 0; i < 50; i++) fill(9 + i / 49);
        else if (step == "unwaited") cudaMalloc(&memory, 32), iota<<<1, 9>>>(memory);
        else if (step == "trap") give_up<<<1, 1>>>();
        else if (step == "spin") spin<<<1, 1>>>(zero()), cudaDeviceSynchronize();
        else if (step == "divide") divide<<<1, 1>>>(memory = zero(), 0), cudaFree(memory);
        else if (step == "short" || step == "short_pinned") fetch(iota, 7, step != "short");
        else if (step == "padded" || step == "short_padded") fetch(pad, step == "padded" ? 8 : 7);
        else if (step == "bumped") fetch(bump, 8);
        else if (step == "too_big") iota<<<1, 2000>>>(nullptr);
        else if (step == "refused") cudaIpcCloseMemHandle(nullptr);
        else if (step == "leak") zero();
        else if (step == "keep") cudaMalloc(&memory, 4);
        else if (step == "recover" || step == "forget") recover(step == "forget");
        else if (step == "unchecked") { if (cudaMalloc(&memory, 4)) abort(); cudaFree(memory); }
        else if (step == "retry") { while (cudaMalloc(&memory, 4)) {} cudaFree(memory); }
        else if (step == "global") cudaMalloc(&global.owned, 32);
        else if (step == "late") global.overruns = true;
        else if (step == "child") in_child([] { fill(9); });
        else if (step == "child_asks") in_child([] { printf("child %d\n", cudaFree(nullptr)); });
        else if (step == "close") for (int descriptor = 3; descriptor < 100; descriptor++) close(descriptor);
        else if (step == "threads") {
            std::vector<std::thread> threads;
            for (int i = 0; i < 4; i++) threads.emplace_back([] { for (int j = 0; j < 5; j++) fill(9); });
            for (auto &thread : threads) thread.join();
        }
        else if (step == "dlopen") dlopen(*++words, RTLD_NOW);
        else if (step == "echo") for (int c; (c = getchar()) != EOF;) fputc(c, stderr);
        else if (step == "pid") { FILE *file = fopen("pid", "w"); fprintf(file, "%d\n", getpid()); fclose(file); }
        else if (step == "hang") pause();
        else if (step == "crash") raise(SIGSEGV);
        else if (step == "_exit") _exit(0);
        else return std::stoi(step);
    }
}
