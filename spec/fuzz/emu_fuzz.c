// Whatever PTX parses can be decoded and run. It may be refused, fault or be stopped, but it cannot harm the host.
#include <signal.h>
#include <sys/time.h>

#include "runtime/base/interrupt.h"
#include "runtime/emu/run/launch.h"
#include "runtime/ptx/ptx.h"
#include "spec/fuzz/fuzz.h"
#include "spec/support/emu_rig.h"

enum { MAX_VARIABLE_BYTES = 1 << 16, BUFFER_BYTES = 4096, MICROSECONDS_PER_INPUT = 20000 };

static void interrupt(GH_UNUSED int number) { gh_interrupt_request(); }

static bool is_small(const ptx_module *module) {
    for (size_t i = 0; i < module->variable_count; i++) {
        if (module->variables[i]->size > MAX_VARIABLE_BYTES) return false;
    }
    return true;
}

// Every 8-byte parameter points to one buffer, and every other is 40.
static void launch(rig *r, const char *name, uint64_t buffer) {
    gh_function_info info;
    if (r->backend->calls->find_function(r->backend, r->image, name, &info)) abort();
    const gh_slot *last = info.parameter_count ? &info.parameters[info.parameter_count - 1] : NULL;
    uint8_t *arguments = gh_alloc(last ? (size_t)last->offset + last->size : 0, 1);
    for (size_t i = 0; i < info.parameter_count; i++) {
        gh_slot slot = info.parameters[i];
        memcpy(arguments + slot.offset, &(uint64_t){slot.size == sizeof buffer ? buffer : 40},
               GH_MIN(slot.size, sizeof buffer));
    }
    gh_launch_observer observer = {.context = r, .finding = rig_note_finding, .touched = rig_note_touch};
    gh_launch request = {info.function,        {2, 1, 1}, {64, 1, 1}, .shared_bytes = 16384, .arguments = arguments,
                         .observer = &observer};
    gh_report_free(emu_launch_run(emu_machine_of(r->backend), &request));
    free(arguments);
}

static void run_kernels(const ptx_module *module) {
    static const uint8_t zeros[BUFFER_BYTES / 2];
    rig r = rig_open(GH_CHECK_ALL, 1);
    gh_memory buffer = rig_put(&r, "buffer", NULL, BUFFER_BYTES);
    rig_write(&r, buffer.address, zeros, sizeof zeros);
    rig_require(r.backend->calls->load(r.backend, 0, &(gh_code){.name = "input", .tree = module}, &r.image));
    const char *name;
    for (size_t i = 0; (name = r.backend->calls->kernel_name(r.backend, r.image, i)); i++)
        launch(&r, name, buffer.address);
    rig_close(&r);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ptx_module *module;
    gh_status status = ptx_parse("input", (const char *)data, size, &module);
    if (status) {
        gh_report_free(status);
        return 0;
    }
    gh_interrupt_clear();
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = MICROSECONDS_PER_INPUT}, NULL);
    if (is_small(module)) run_kernels(module);
    ptx_free(module);
    return 0;
}
