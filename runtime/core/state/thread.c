#include "runtime/core/state/thread.h"

#include "runtime/core/doubts.h"
#include "runtime/core/state/lock.h"

static _Thread_local const char *caller, *graph_launch;
static _Thread_local struct { const char *where, *callers; } outer;
static _Thread_local bool own_work;
static _Thread_local gh_op *running_callback;

void gh_set_caller(const char *where) { caller = where; }

const char *gh_caller(void) { return caller; }

void gh_set_outer_callers(const char *where, const char *callers) {
    outer.where = where;
    outer.callers = callers;
}

const char *gh_caller_in_full(void) {
    if (!caller || caller != outer.where || !outer.callers) return gh_where_in_words(caller);
    char *text = gh_format("%s%s", caller, outer.callers);
    const char *whole = gh_intern(text);
    free(text);
    return whole;
}

void gh_set_graph_launch(const char *where) { graph_launch = where; }

bool gh_set_own_work(bool on) {
    bool before = own_work;
    own_work = on;
    return before;
}

bool gh_is_own_work(void) { return own_work; }

gh_op_label gh_new_op_label(gh_runtime *runtime, const char *action) {
    GH_ASSERT(gh_holds_lock(runtime));
    return (gh_op_label){.serial = ++runtime->serial,
                         .action = action,
                         .where = caller,
                         .graph_launch = graph_launch,
                         .is_strict = gh_is_strict(runtime)};
}

gh_op *gh_running_callback(void) { return running_callback; }

void gh_set_running_callback(gh_op *op) { running_callback = op; }
