// Whatever a program sends, the harness either acts on it or refuses it, and can print what it has kept.
#include "runtime/core/program/listener.h"
#include "spec/fuzz/fuzz.h"

static void ignore_warning(GH_UNUSED void *context, GH_UNUSED const char *message) {}

static void check_event(GH_UNUSED void *context, const gh_trace_event *event) {
    if (!event->name || (event->kind != GH_TRACE_TRACK_NAME && !event->category)) abort();
}

static gh_runtime *runtime(void) {
    static gh_runtime *opened;
    gh_backend *backend = NULL;
    gh_runtime_options options = {.hooks = {.warning = ignore_warning, .trace = check_event}};
    if (!opened &&
        (gh_emu_open(&(gh_emu_options){.arch = 80}, &backend) || gh_runtime_open(backend, &options, &opened)))
        abort();
    return opened;
}

static void print_and_free(gh_report *report) {
    gh_text text = {0};
    if (report) gh_report_describe(report, &text);
    gh_text_free(&text);
    gh_report_free(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gh_run_result result = {0};
    gh_listener listener = {.runtime = runtime(), .request = &(gh_run_request){.program = "fuzz"}, .result = &result};
    gh_peer peer = {.socket = -1};
    bool is_heard = gh_listener_feed(&listener, &peer, data, size / 2) &&
                    gh_listener_feed(&listener, &peer, data + size / 2, size - size / 2);
    gh_listener_drop(&listener, &peer);
    gh_status status = gh_listener_finish(&listener);
    if (!is_heard && !status) abort();
    print_and_free(status);
    gh_report_list findings = gh_take_findings(runtime());
    GH_EACH (finding, &findings) print_and_free(*finding);
    GH_VEC_FREE(&findings);
    gh_run_result_free(&result);
    gh_begin_test(runtime(), 0, true);
    return 0;
}
