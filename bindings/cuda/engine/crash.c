// The handler allocates and takes locks, which a crash may have left in any state. So it first sets a timer that ends
// the process with the same signal.
#include "bindings/cuda/engine/crash.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "bindings/cuda/engine/host_lines.h"
#include "runtime/core/checks.h"
#include "runtime/core/pointers.h"

enum { SECONDS_TO_EXPLAIN = 10 };

static gh_runtime *_Atomic crashing_runtime;
static pid_t owner; // the child of a fork must not touch the runtime

static bool set_deadline(int number) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    return timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
           timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = SECONDS_TO_EXPLAIN}, NULL) == 0;
}

#ifdef __x86_64__
static uintptr_t pc_of(const ucontext_t *context) { return (uintptr_t)context->uc_mcontext.gregs[REG_RIP]; }

// The processor does not say which address it refused if that is not canonical, as the emulator's are. A register
// holds it. If several point into different buffers, none is named.
static gh_report *explain_by_registers(gh_runtime *runtime, const ucontext_t *context) {
    gh_report *found = NULL;
    uint64_t start = 0;
    for (int i = REG_R8; i < REG_RSP; i++) {
        uint64_t value = (uint64_t)context->uc_mcontext.gregs[i];
        gh_pointer_info info = gh_pointer_describe(runtime, value);
        if (info.kind != GH_MEMORY_DEVICE || info.start == start) continue;
        if (found) {
            gh_report_free(found);
            return gh_fail(GH_INVALID_ARGUMENT, "the host used a bad pointer, most likely one to device memory; copy "
                                                "the data with cudaMemcpy, or use cudaMallocManaged");
        }
        found = gh_explain_host_fault(runtime, value);
        start = info.start;
    }
    return found;
}
#else
static uintptr_t pc_of(const ucontext_t *context) { return (uintptr_t)context->uc_mcontext.pc; }

static gh_report *explain_by_registers(GH_UNUSED gh_runtime *runtime, GH_UNUSED const ucontext_t *context) {
    return NULL;
}
#endif

static void explain(gh_runtime *runtime, int number, const siginfo_t *info, const ucontext_t *context) {
    const char *where = gh_host_place_at(pc_of(context))->where;
    gh_report *cause = NULL;
    if (number == SIGSEGV || number == SIGBUS) {
        cause = info->si_code == SI_KERNEL ? explain_by_registers(runtime, context)
                                           : gh_explain_host_fault(runtime, (uintptr_t)info->si_addr);
    }
    if (cause) {
        cause->where = where;
        gh_keep_failure(runtime, cause);
    } else if (where) {
        char *message = gh_format("%s: the program crashed here (%s)", where, strsignal(number));
        gh_device_warn(gh_runtime_chosen_device(runtime), message);
        free(message);
    }
    // A GPU's findings arrive only with a wait.
    gh_status status = gh_runtime_is_entered(runtime) ? NULL : gh_collect_findings_and_fault(runtime);
    if (status) gh_keep_failure(runtime, status);
}

static void on_crash(int number, siginfo_t *info, void *context) {
    (void)signal(number, SIG_DFL);
    if (getpid() == owner && set_deadline(number)) explain(crashing_runtime, number, info, context);
    (void)raise(number);
}

void gh_explain_crashes(gh_runtime *runtime) {
    if (crashing_runtime || atomic_exchange(&crashing_runtime, runtime)) return;
    owner = getpid();
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < GH_COUNT(fatal); i++) {
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) != 0 || action.sa_handler != SIG_DFL) continue;
        action = (struct sigaction){.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_NODEFER};
        sigaction(fatal[i], &action, NULL);
    }
}
