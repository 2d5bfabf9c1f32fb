// A strict stand-in for the CUDA Runtime, which executes on the emulator: see docs/internals.md.
//
// It starts at the first CUDA call, with settings from the environment, and stops when the process exits. A test can
// start and stop it by hand instead. Calls may come from any thread, but one at a time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum standin_machine {
    STANDIN_HEALTHY,
    STANDIN_ONE_DEVICE,
    STANDIN_NO_DRIVER,
    STANDIN_OLD_DRIVER,
    STANDIN_STUB_DRIVER,
    STANDIN_MISMATCHED_DRIVER,
    STANDIN_NO_DEVICE,
    STANDIN_BUSY, // another process has device 0 to itself
    STANDIN_NO_MAPPING,
    STANDIN_NO_ENTRY_POINTS, // for mapping
    STANDIN_NO_PARAMETERS,   // the driver describes none
    STANDIN_NO_LIBRARIES,    // the driver starts, but is too old to load one
    STANDIN_NO_KERNEL_CALLS, // or is that of CUDA 12.2, which cannot name a kernel
} standin_machine;

typedef enum standin_failure {
    STANDIN_ONCE,
    STANDIN_LASTING, // every later call fails too
    STANDIN_FAULT,   // the device is lost
} standin_failure;

typedef struct standin_settings {
    uint64_t seed; // work is late if it is even, and prompt if it is odd
    int arch;      // 90 for sm_90; 0 for one that no compiler knows, which is therefore given PTX
    standin_machine machine;
    uint64_t clock_jump;   // seconds that the device's clock gains after its first reading
    uint64_t refusals;     // how many rewritten modules the compiler refuses before it judges one
    uint64_t failing_call; // counted from 1; 0 for none
    const char *counted;   // the one function whose calls count, or NULL for all
    standin_failure failure;
} standin_settings;

void standin_start(standin_settings settings);
// Aborts if anything is left that could have been released.
void standin_stop(void);
// Runs all queued work, which no CUDA call can do once every call fails.
void standin_finish_work(void);
// The name of the first call that was made to fail, or NULL.
const char *standin_failed_call(void);
// Where this is defined, the stand-in is not stopped at exit, and so looks for no leaks.
extern const bool standin_outlives_main __attribute__((weak));
