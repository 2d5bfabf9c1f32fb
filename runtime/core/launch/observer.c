// Takes what a checking backend sees of a launch.
#include "runtime/core/launch/observer.h"

#include "runtime/core/doubts.h"
#include "runtime/core/launch/reach.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/state/findings.h"

enum { MAX_QUOTE = 160 };

static char *quote(gh_program *program, const char *file, int line) {
    char *text = program && file && line > 0 ? gh_program_quote(program, file, line) : NULL;
    if (!text) return NULL;
    const char *start = text + strspn(text, " \t");
    char *trimmed = gh_format("%.*s%s", MAX_QUOTE, start, strlen(start) > MAX_QUOTE ? "..." : "");
    free(text);
    return trimmed;
}

void gh_quote_lines(gh_program *program, gh_report *place) {
    if (!place->quote) place->quote = quote(program, place->file, place->line);
    for (gh_report *call = place->callers; call; call = call->next) {
        if (!call->quote) call->quote = quote(program, call->file, call->line);
    }
}

gh_report *gh_annotate(const gh_observed_launch *observed, gh_report *report) {
    for (gh_report *part = report; part; part = part->other) {
        if (part == report || (part->has_thread && !part->kernel)) gh_attribute(part, &observed->op->label);
        if (observed->program) gh_program_blame_caller(observed->program, part);
        gh_quote_lines(observed->program, part);
    }
    return report;
}

gh_status gh_annotate_failure(const gh_observed_launch *observed, gh_status status) {
    bool may_be_earlier = status && gh_kind_loses_device(status->kind) && !status->has_thread;
    return may_be_earlier ? status : gh_annotate(observed, status);
}

static void on_finding(void *context, gh_report *report) {
    const gh_observed_launch *observed = context;
    gh_record_finding(gh_runtime_of(observed->op), gh_annotate(observed, report));
}

static void on_doubt(void *context, gh_report *report) {
    const gh_observed_launch *observed = context;
    gh_doubt_work(gh_runtime_of(observed->op), gh_annotate(observed, report), observed->op->label.is_strict);
}

static void on_touch(void *context, const gh_touch *touch) {
    const gh_observed_launch *observed = context;
    gh_reach_touched(observed->op, touch);
    if (observed->uses_footprint) gh_races_check_touch(observed->op, touch);
}

static void on_warning(void *context, const char *message) {
    const gh_op *op = ((const gh_observed_launch *)context)->op;
    gh_warn(gh_runtime_of(op), "kernel %s, launched at %s: %s", op->label.kernel, gh_where_text(op->label.where),
            message);
}

static void on_progress(void *context, uint64_t blocks_done, uint64_t blocks_total) {
    const gh_op *op = ((const gh_observed_launch *)context)->op;
    const gh_runtime_hooks *hooks = &gh_runtime_of(op)->hooks;
    if (hooks->progress) hooks->progress(hooks->context, op->label.kernel, blocks_done, blocks_total);
}

gh_launch_observer gh_observer_for(gh_observed_launch *observed) {
    return (gh_launch_observer){observed, on_finding, on_doubt, on_touch, on_warning, on_progress};
}
