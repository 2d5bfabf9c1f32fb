// The process's stop flag, for Ctrl-C and timeouts. Every long loop polls it and fails with GH_INTERRUPTED.
#pragma once

#include <stdbool.h>

// Safe in a signal handler. The flag stays up until it is cleared.
void gh_interrupt_request(void);
void gh_interrupt_clear(void);
bool gh_interrupted(void);

// Monotonic seconds.
double gh_now(void);
