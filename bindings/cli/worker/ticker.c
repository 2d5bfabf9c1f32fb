#include "bindings/cli/worker/ticker.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <time.h>

static struct {
    pthread_mutex_t lock; // for those who start and stop; the thread never takes it
    int waits;
    void (*show)(int seconds);
    bool has_thread;
    pthread_t thread;
    sem_t stopped;
} ticker = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *tick(void *unused) {
    struct timespec start, due;
    clock_gettime(CLOCK_MONOTONIC, &start);
    due = (struct timespec){start.tv_sec + 1, start.tv_nsec};
    for (; sem_clockwait(&ticker.stopped, CLOCK_MONOTONIC, &due) != 0; due.tv_sec++) {
        ticker.show((int)(due.tv_sec - start.tv_sec));
    }
    return unused;
}

// Signals must go on reaching the thread that waits.
static bool start_thread(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&ticker.thread, NULL, tick, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void gh_ticker_start(void (*show)(int seconds)) {
    pthread_mutex_lock(&ticker.lock);
    if (ticker.waits++ == 0) {
        ticker.show = show;
        show(0);
        sem_init(&ticker.stopped, 0, 0);
        ticker.has_thread = start_thread();
    }
    pthread_mutex_unlock(&ticker.lock);
}

void gh_ticker_stop(void) {
    pthread_mutex_lock(&ticker.lock);
    if (--ticker.waits == 0) {
        sem_post(&ticker.stopped);
        if (ticker.has_thread) pthread_join(ticker.thread, NULL);
        sem_destroy(&ticker.stopped);
        ticker.show(-1);
    }
    pthread_mutex_unlock(&ticker.lock);
}
