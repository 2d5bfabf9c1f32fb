// The state of the whole stand-in, its settings, and what every call begins with.
#include <stdio.h>

#include "runtime/base/rng.h"
#include "spec/standin/cudart/internal.h"

enum { CALLS_BEFORE_NOTICING = 4 };

machine standin;
_Thread_local int current_device;

static struct {
    uint64_t random, calls;
    const char *call, *failed_call;
    bool has_been_called;
} progress;

// A worker's standard error may go unread, so tests name a file as well.
static void add_to_log(const char *what, const char *detail) {
    const char *path = getenv("STANDIN_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (!log) return;
    fprintf(log, "%s %s%s\n", what, progress.call, detail);
    fclose(log);
}

void broken(const char *format, ...) {
    gh_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    gh_text_add(&text, ": ");
    gh_text_vprintf(&text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "stand-in: broken contract in %s%s\n", progress.call, text.data);
    add_to_log("broken", text.data);
    abort();
}

void must(gh_status status) { REQUIRE(!status, "the emulator failed: %s", status->message); }

uint64_t draw(uint64_t limit) { return gh_rng_next(&progress.random) % limit; }

const char *standin_failed_call(void) { return progress.failed_call; }

void standin_start(standin_settings settings) {
    if (!settings.arch) settings.arch = UNKNOWN_ARCH;
    standin = (machine){.settings = settings};
    memset(&progress, 0, sizeof progress);
    progress.random = settings.seed;
    current_device = 0;
    must(gh_emu_open(&(gh_emu_options){.arch = settings.arch}, &standin.emulator));
    must(standin.emulator->calls->describe(standin.emulator, 0, &standin.info));
}

void standin_stop(void) {
    progress.call = "the end of the process";
    bool was_refused = progress.failed_call && standin.settings.failure == STANDIN_LASTING;
    // Releasing may wait for the device, so giving up on one that is lost or hung is no leak.
    if (!standin.fault && !was_refused && !has_hung_work()) require_no_leaks();
    destroy_all_queues();
    forget_all_regions();
    destroy_all_objects();
    discard_output();
    standin.emulator->calls->close(standin.emulator);
    standin.emulator = NULL;
}

static uint64_t number_from(const char *variable) {
    const char *text = getenv(variable);
    char *end = NULL;
    uint64_t number = text ? strtoull(text, &end, 10) : 0;
    REQUIRE(!end || !*end, "%s is not a number: %s", variable, text);
    return number;
}

static int choice_from(const char *variable, const char *const *names) {
    const char *text = getenv(variable);
    for (int i = 0; names[i]; i++) {
        if (!text || strcmp(text, names[i]) == 0) return i;
    }
    broken("%s cannot be %s", variable, text);
}

static void start_from_environment(void) {
    static const char *const machines[] = {
        "healthy", "one_device", "no_driver",       "old_driver",    "stub_driver",  "mismatched_driver", "no_device",
        "busy",    "no_mapping", "no_entry_points", "no_parameters", "no_libraries", "no_kernel_calls",   NULL};
    static const char *const failures[] = {"once", "lasting", "fault", NULL};
    progress.call = "the settings";
    standin_start((standin_settings){.seed = number_from("STANDIN_SEED"),
                                     .arch = (int)number_from("STANDIN_ARCH"),
                                     .machine = choice_from("STANDIN_MACHINE", machines),
                                     .clock_jump = number_from("STANDIN_CLOCK_JUMP"),
                                     .refusals = number_from("STANDIN_REFUSALS"),
                                     .failing_call = number_from("STANDIN_FAIL"),
                                     .counted = getenv("STANDIN_COUNT"),
                                     .failure = choice_from("STANDIN_FAILURE", failures)});
    if (!&standin_outlives_main) atexit(standin_stop);
}

static bool is_eager(const char *loading) { return loading && strcmp(loading, "EAGER") == 0; }

cudaError_t enter_runtime(const char *call, cudaError_t failure) {
    if (!standin.emulator) start_from_environment();
    if (!progress.has_been_called) standin.loads_eagerly = is_eager(getenv("CUDA_MODULE_LOADING"));
    progress.has_been_called = true;
    progress.call = call;
    bool is_lasting = progress.failed_call && standin.settings.failure == STANDIN_LASTING;
    bool counts = !standin.settings.counted || strcmp(call, standin.settings.counted) == 0;
    if (!counts || ++progress.calls != standin.settings.failing_call) return is_lasting ? failure : cudaSuccess;
    progress.failed_call = call;
    add_to_log("failed", "");
    if (standin.settings.failure != STANDIN_FAULT) return failure;
    standin.fault_is_noticed = true;
    return standin.fault = cudaErrorIllegalAddress;
}

cudaError_t enter_driver(const char *call, cudaError_t failure) {
    RETURN_IF_ERROR(enter_runtime(call, failure));
    switch (standin.settings.machine) {
    case STANDIN_NO_DRIVER:
    case STANDIN_OLD_DRIVER: return cudaErrorInsufficientDriver;
    case STANDIN_STUB_DRIVER: return cudaErrorStubLibrary;
    case STANDIN_MISMATCHED_DRIVER: return cudaErrorSystemDriverMismatch;
    case STANDIN_NO_DEVICE: return cudaErrorNoDevice;
    default: return cudaSuccess;
    }
}

int driver_version(void) {
    switch (standin.settings.machine) {
    case STANDIN_NO_DRIVER:
    case STANDIN_STUB_DRIVER: return 0;
    case STANDIN_OLD_DRIVER: return 11040;
    case STANDIN_NO_KERNEL_CALLS: return 12020;
    default: return CUDART_VERSION;
    }
}

int device_count(void) { return standin.settings.machine == STANDIN_ONE_DEVICE ? 1 : DEVICES; }

void require_device(int ordinal) {
    REQUIRE(ordinal >= 0 && ordinal < device_count(), "there is no device %d", ordinal);
}

cudaError_t create_context(int device) {
    if (standin.settings.machine == STANDIN_BUSY && device == 0) return cudaErrorDevicesUnavailable;
    standin.has_context[device] = true;
    return cudaSuccess;
}

cudaError_t noticed_fault(void) {
    if (standin.fault && !draw(CALLS_BEFORE_NOTICING)) standin.fault_is_noticed = true;
    return standin.fault_is_noticed ? standin.fault : cudaSuccess;
}

cudaError_t enter_with_context(const char *call, cudaError_t failure) {
    RETURN_IF_ERROR(enter_driver(call, failure));
    REQUIRE(standin.has_context[current_device], "no context is current");
    return noticed_fault();
}

cudaError_t enter(const char *call, cudaError_t failure) {
    RETURN_IF_ERROR(enter_driver(call, failure));
    RETURN_IF_ERROR(create_context(current_device));
    run_ahead();
    return noticed_fault();
}
