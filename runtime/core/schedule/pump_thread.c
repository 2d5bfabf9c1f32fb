// Two things are deferred. An emulated kernel that polls the host's memory would otherwise block the very thread that
// it waits for. And a callback may signal the host, so its start orders the host after the stream. If it ran at once,
// that would hide every missing sync behind it. So the thread holds each job back until a wait needs that one, or until
// its patience runs out, which suggests that the host is waiting for the signal. Each time that happens, it becomes
// less patient.
#include "runtime/core/schedule/pump_thread.h"

#include <signal.h>

#include "runtime/core/schedule/queue.h"

enum { FIRST_PATIENCE_MS = 128, LEAST_PATIENCE_MS = 1 };

typedef struct gh_pump_thread {
    pthread_t thread;
    pthread_cond_t wake;
    size_t jobs;
    uint64_t jobs_done;
    bool is_hurried;   // a job has been marked as needed
    bool is_impatient; // every job is due
    bool must_stop;
} gh_pump_thread;

static struct timespec time_after(long milliseconds) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long nanoseconds = time.tv_nsec + milliseconds * 1000000;
    return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static void *serve(void *context) {
    gh_runtime *runtime = context;
    GH_LOCKED(runtime);
    gh_pump_thread *pump = runtime->pump_thread;
    for (long patience = FIRST_PATIENCE_MS; !pump->must_stop;) {
        while (!pump->jobs && !pump->must_stop) gh_await_signal(runtime, &pump->wake, NULL);
        struct timespec deadline = time_after(patience);
        while (pump->jobs && !pump->must_stop && !pump->is_impatient) {
            if (!pump->is_hurried) pump->is_impatient = !gh_await_signal(runtime, &pump->wake, &deadline);
            pump->is_hurried = false;
            uint64_t done = pump->jobs_done;
            if (!pump->must_stop) gh_pump(runtime, true);
            if (pump->is_impatient && pump->jobs_done > done) patience = GH_MAX(patience / 2, LEAST_PATIENCE_MS);
        }
        pump->is_impatient = false;
    }
    return NULL;
}

// Signals that are sent to the process belong to the client's threads. Those that an instruction raises cannot be
// blocked.
static int start_thread(gh_runtime *runtime, pthread_t *out) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    static const int raised[] = {SIGSEGV, SIGBUS, SIGTRAP, SIGFPE, SIGILL};
    for (size_t i = 0; i < GH_COUNT(raised); i++) sigdelset(&blocked, raised[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = pthread_create(out, NULL, serve, runtime);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static gh_status start(gh_runtime *runtime) {
    gh_pump_thread *pump = GH_NEW(gh_pump_thread);
    int error = start_thread(runtime, &pump->thread);
    if (error) {
        free(pump);
        return gh_fail(GH_OUT_OF_MEMORY, "cannot start the thread that runs callbacks: %s", strerror(error));
    }
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pump->wake, &attributes);
    pthread_condattr_destroy(&attributes);
    runtime->pump_thread = pump;
    return NULL;
}

gh_status gh_pump_thread_add_job(gh_runtime *runtime) {
    GH_ASSERT(gh_holds_lock(runtime));
    if (!runtime->pump_thread) GH_RETURN_IF_FAILED(start(runtime));
    if (runtime->pump_thread->jobs++ == 0) pthread_cond_signal(&runtime->pump_thread->wake);
    return NULL;
}

void gh_pump_thread_remove_job(gh_runtime *runtime) {
    if (!runtime->pump_thread) return;
    runtime->pump_thread->jobs--;
    runtime->pump_thread->jobs_done++;
}

// A wait is bound to an earlier record, so the chain ends.
static gh_op *first_obstacle(const gh_stream *stream) {
    gh_op *head = stream->held.first;
    for (gh_stream *other; head && head->class->awaits && (other = head->class->awaits(head));)
        head = other->held.first;
    return head;
}

void gh_pump_thread_hurry(gh_stream *stream) {
    gh_pump_thread *pump = stream->device->runtime->pump_thread;
    gh_op *obstacle = pump ? first_obstacle(stream) : NULL;
    if (!obstacle || !obstacle->is_deferred) return;
    obstacle->is_needed = pump->is_hurried = true;
    pthread_cond_signal(&pump->wake);
}

bool gh_is_due(const gh_op *op) {
    const gh_pump_thread *pump = gh_runtime_of(op)->pump_thread;
    return pump && pthread_equal(pump->thread, pthread_self()) && (op->is_needed || pump->is_impatient);
}

static gh_pump_thread *ask_to_stop(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_pump_thread *pump = runtime->pump_thread;
    if (!pump) return NULL;
    pump->must_stop = true;
    pthread_cond_signal(&pump->wake);
    return pump;
}

void gh_pump_thread_stop(gh_runtime *runtime) {
    gh_pump_thread *pump = ask_to_stop(runtime);
    if (!pump) return;
    pthread_join(pump->thread, NULL);
    runtime->pump_thread = NULL;
    pthread_cond_destroy(&pump->wake);
    free(pump);
}
