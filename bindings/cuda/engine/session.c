#include "bindings/cuda/engine/session.h"

#include <pthread.h>
#include <stdio.h>

#include "runtime/core/checks.h"

static pthread_once_t opening = PTHREAD_ONCE_INIT;
static gh_runtime *runtime;
static bool is_adopted;

static void show(const gh_report *report) {
    gh_text text = {0};
    gh_report_describe(report, &text);
    fprintf(stderr, "%s\n", text.data);
    gh_text_free(&text);
}

static void open_runtime(void) {
    if (is_adopted) return;
    gh_backend *backend = NULL;
    gh_status status = gh_emu_open(&(gh_emu_options){.checks = GH_CHECK_ALL, .arch = 80}, &backend);
    if (!status) status = gh_runtime_open(backend, &(gh_runtime_options){0}, &runtime);
    if (status) show(status);
    gh_report_free(status);
}

gh_status gh_session_runtime(gh_runtime **out) {
    pthread_once(&opening, open_runtime);
    if (!runtime) return gh_fail(GH_NOT_FOUND, "the device could not be opened");
    *out = runtime;
    return NULL;
}

void gh_session_adopt(gh_runtime *owned) {
    runtime = owned;
    is_adopted = true;
}

void gh_session_excused(gh_report *failure) { gh_report_free(failure); }

void gh_session_call_ended(const gh_call *call) {
    if (is_adopted) return;
    gh_report_list findings = gh_take_findings(call->runtime);
    GH_EACH (finding, &findings) show(*finding);
    gh_report_list_free(&findings);
}
