// Whatever PTX parses can be decoded and run. It may be refused, fault or be stopped, but it cannot harm the host.
#include "runtime/emu/run/launch.h"
#include "spec/fuzz/fuzz.h"
#include "spec/fuzz/kernels.h"

enum { MICROSECONDS_PER_INPUT = 20000 };

// Unlike the backend's own call, it goes on after a fault.
static gh_status launch(gh_backend *backend, GH_UNUSED gh_queue *queue, const gh_launch *request) {
    return emu_launch_run(emu_machine_of(backend), NULL, request);
}

static void run(rig *r, const ptx_module *module) {
    fuzz_launch_kernels(r, module, (fuzz_launches){.threads = 64, .number = 40, .launch = launch});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_module(data, size, MICROSECONDS_PER_INPUT, run);
}
