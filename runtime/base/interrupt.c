#include "runtime/base/interrupt.h"

#include <stdatomic.h>
#include <time.h>

static atomic_bool requested;

void gh_interrupt_request(void) { atomic_store(&requested, true); }

void gh_interrupt_clear(void) { atomic_store(&requested, false); }

bool gh_interrupted(void) { return atomic_load_explicit(&requested, memory_order_relaxed); }

double gh_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}
