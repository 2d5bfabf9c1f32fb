#include "runtime/core/doubts.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/lock.h"
#include "runtime/core/state/state.h"
#include "runtime/core/state/thread.h"

void gh_strict_begin(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    runtime->strict_depth++;
}

void gh_strict_end(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    runtime->strict_depth--;
}

bool gh_is_strict(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    return runtime->strict_depth > 0;
}

// A doubt about a kernel is placed by the kernel's line, so that a loop of launches shows it once.
static bool is_new(gh_runtime *runtime, const gh_report *doubt) {
    const char *place = doubt->file ? doubt->file : doubt->where;
    char *key = gh_format("%d %s:%d", doubt->kind, place ? place : doubt->message, doubt->line);
    bool was_shown = gh_map_get(&runtime->findings.doubts, key, strlen(key));
    if (!was_shown) gh_map_set(&runtime->findings.doubts, key, strlen(key), runtime);
    free(key);
    return !was_shown;
}

void gh_warn_of_doubt(gh_runtime *runtime, gh_report *doubt) {
    GH_LOCKED(runtime);
    if (is_new(runtime, doubt)) {
        gh_text text = {0};
        gh_report_describe(doubt, &text);
        gh_warn(runtime, "%s\n  --strict makes this a failure", text.data);
        gh_text_free(&text);
    }
    gh_report_free(doubt);
}

gh_status gh_doubt(gh_runtime *runtime, gh_report *doubt) {
    if (!doubt || gh_is_strict(runtime)) return doubt;
    if (!doubt->where) doubt->where = gh_caller();
    gh_warn_of_doubt(runtime, doubt);
    return NULL;
}

void gh_doubt_work(gh_runtime *runtime, gh_report *doubt, bool is_strict) {
    if (is_strict) {
        gh_record_finding(runtime, doubt);
    } else {
        gh_warn_of_doubt(runtime, doubt);
    }
}
