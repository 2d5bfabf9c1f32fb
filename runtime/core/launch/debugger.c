// Stands between the backend and a debugger, to add what only the core knows of a launch.
#include "runtime/core/debugger.h"

#include "runtime/core/launch/observer.h"
#include "runtime/core/state/lock.h"

typedef struct go_between {
    gh_debugger base;
    gh_debugger *client;
    gh_runtime *runtime;
} go_between;

static gh_status ask(const gh_stop *stop, const gh_query *question, gh_value *out) {
    const gh_stop *inner = stop->context;
    if (question->kind != GH_ASK_SOURCE || !inner->observer) return inner->ask(inner, question, out);
    gh_program *program = ((const gh_observed_launch *)inner->observer->context)->program;
    bool is_line = question->number.is_integer && question->number.integer > 0 && question->number.integer <= INT32_MAX;
    char *text = program && is_line ? gh_program_quote(program, question->text, (int)question->number.integer) : NULL;
    *out = gh_text_value(text);
    free(text);
    return NULL;
}

// A program's stop has no observer, and its own core has been here already.
static gh_status stopped(gh_debugger *debugger, gh_stop *inner) {
    const go_between *self = (const go_between *)debugger;
    gh_stop stop = *inner;
    stop.ask = ask;
    stop.context = inner;
    if (inner->observer) {
        const gh_observed_launch *observed = inner->observer->context;
        stop.kernel = observed->op->label.kernel;
        stop.where = observed->op->label.where;
        gh_annotate(observed, stop.finding);
    }
    const char *caller = gh_caller();
    self->runtime->is_at_stop = true;
    gh_status status = self->client->stopped(self->client, &stop);
    self->runtime->is_at_stop = false;
    gh_set_caller(caller);
    return status;
}

bool gh_can_debug(const gh_runtime *runtime) { return runtime->backend->calls->set_debugger; }

void gh_set_debugger(gh_runtime *runtime, gh_debugger *debugger) {
    GH_LOCKED(runtime);
    GH_ASSERT(gh_can_debug(runtime) && !runtime->is_at_stop);
    free(runtime->debugger);
    runtime->debugger =
        debugger ? gh_copy_bytes(&(go_between){{debugger->plan, stopped}, debugger, runtime}, sizeof(go_between))
                 : NULL;
    GH_BACKEND(runtime, set_debugger, runtime->debugger);
}

void gh_set_post_mortem(gh_runtime *runtime, bool on) {
    GH_LOCKED(runtime);
    runtime->is_post_mortem = on && gh_can_debug(runtime);
}
