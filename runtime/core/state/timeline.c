#include "runtime/core/state/timeline.h"

#include "runtime/base/interrupt.h"
#include "runtime/core/state/thread.h"

enum { HOST_TRACK = 0 };

void gh_trace_emit(gh_runtime *runtime, const gh_trace_event *event) {
    runtime->hooks.trace(runtime->hooks.context, event);
}

static void emit_on_host(gh_runtime *runtime, gh_trace_event event) {
    if (!runtime->host_is_traced) {
        gh_trace_emit(runtime, &(gh_trace_event){.kind = GH_TRACE_TRACK_NAME, .track = HOST_TRACK, .name = "host"});
    }
    runtime->host_is_traced = true;
    event.track = HOST_TRACK;
    gh_trace_emit(runtime, &event);
}

void gh_trace_wait(gh_runtime *runtime, double start) {
    if (!runtime->hooks.trace) return;
    emit_on_host(runtime, (gh_trace_event){.kind = GH_TRACE_SPAN,
                                           .category = "sync",
                                           .name = "sync",
                                           .seconds = start,
                                           .duration = gh_now() - start,
                                           .where = gh_caller()});
}

void gh_trace_mark(gh_runtime *runtime, const char *category, const char *name, const char *detail) {
    if (!runtime->hooks.trace) return;
    emit_on_host(runtime,
                 (gh_trace_event){
                     .kind = GH_TRACE_MARK, .category = category, .name = name, .seconds = gh_now(), .detail = detail});
}

void gh_trace_report(gh_runtime *runtime, const char *category, const gh_report *report) {
    if (!runtime->hooks.trace) return;
    gh_text text = {0};
    gh_report_describe(report, &text);
    gh_trace_mark(runtime, category, gh_kind_name(report->kind), text.data);
    gh_text_free(&text);
}
