#include "bindings/cuda/engine/session.h"

#include <pthread.h>
#include <stdatomic.h>

#include "bindings/cuda/engine/host_lines.h"
#include "runtime/core/guest.h"
#include "runtime/coverage.h"

static pthread_once_t opening = PTHREAD_ONCE_INIT;
static gh_runtime *_Atomic runtime;
static bool is_adopted, is_forked;

static gh_status open_backend(const gh_guest_emulator *emulator, gh_backend **out) {
    if (!emulator) return gh_cuda_open(out);
    GH_RETURN_IF_FAILED(gh_emu_open(&emulator->options, out));
    if (emulator->coverage_folder) gh_coverage_start(*out, emulator->coverage_folder);
    return NULL;
}

static bool is_guest(void) { return runtime && !is_adopted && !is_forked; }

// Among the exit handlers this comes before that of NVIDIA's runtime, so a GPU still answers.
static void check_at_exit(void) {
    if (is_guest()) gh_guest_check(runtime);
}

// This comes after every handler, and after the destructors of all that links a front, which may still make calls.
__attribute__((destructor)) static void finish(void) {
    if (is_guest()) gh_guest_finish(runtime);
}

static void on_fork(void) {
    is_forked = true;
    gh_guest_forked();
}

static void open_runtime(void) {
    if (is_adopted) return;
    runtime = gh_guest_open(open_backend);
    if (pthread_atfork(NULL, NULL, on_fork) != 0 || atexit(check_at_exit) != 0) gh_out_of_host_memory();
}

gh_status gh_session_runtime(gh_runtime **out) {
    pthread_once(&opening, open_runtime);
    if (is_forked) gh_guest_refuse_forked();
    if (!runtime || is_forked) return gh_fail(GH_NOT_FOUND, "the device could not be opened");
    *out = runtime;
    return NULL;
}

void gh_session_adopt(gh_runtime *owned) {
    runtime = owned;
    is_adopted = true;
}

bool gh_session_is_covered(void) { return is_guest() && gh_guest_is_covered(); }

void gh_session_cover_unused(const gh_registered_code *code) { gh_guest_cover_unused(runtime, code); }

void gh_session_excused(gh_report *failure) { gh_report_free(failure); }

void gh_session_call_ended(const gh_call *call) {
    if (!is_adopted) gh_guest_update(call->runtime, gh_host_lines_were_missing());
}
