// Host callbacks. They run inside the host's waits or on the runtime's own thread, never on a thread of the driver.
#include "runtime/core/operations/operations.h"
#include "runtime/core/rules/effects.h"
#include "runtime/core/rules/inject.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"

struct gh_callback {
    size_t references;
    gh_runtime *runtime;
    gh_callback_options options;
    pthread_t creator;
    size_t pending_calls;
    gh_callback_state last_state;
    uint64_t runs;
    gh_report *error;
};

typedef struct callback_op {
    gh_op base;
    gh_callback *callback;
    gh_report *injected; // a rule's failure, which takes the place of this call
} callback_op;

static void end_call(gh_callback *callback, gh_callback_state state, const gh_report *error) {
    GH_ASSERT(callback->pending_calls > 0);
    callback->pending_calls--;
    callback->last_state = state;
    gh_report_free(callback->error);
    callback->error = gh_report_copy(error);
}

static gh_status call_user(gh_op *op, gh_callback *callback) {
    GH_ASSERT(!gh_running_callback());
    const char *caller = gh_caller();
    bool own_work = gh_set_own_work(false);
    callback->runs++;
    if (callback->options.is_asynchronous) gh_order_host_after(callback->runtime, &op->stream->moment);
    gh_set_running_callback(op);
    int depth = gh_suspend_lock(callback->runtime);
    gh_status status = callback->options.run(callback->options.context);
    gh_resume_lock(callback->runtime, depth);
    gh_set_running_callback(NULL);
    gh_set_own_work(own_work);
    gh_set_caller(caller);
    return status;
}

static gh_report *as_stream_failure(const gh_op *op, gh_report *cause) {
    gh_text text = {0};
    if (cause->kind == GH_CALLBACK_FAILED) {
        gh_text_add(&text, cause->message);
    } else {
        gh_report_describe(cause, &text);
    }
    gh_report *failure =
        gh_fail(GH_CALLBACK_FAILED, "a callback on stream \"%s\" failed: %s", op->stream->name, text.data);
    failure->injected = cause->injected;
    gh_text_free(&text);
    gh_report_free(cause);
    return gh_attribute(failure, &op->label);
}

static gh_status run_callback(gh_op *op) {
    callback_op *call = (callback_op *)op;
    gh_callback *callback = call->callback;
    gh_status status = call->injected ? gh_report_copy(call->injected) : call_user(op, callback);
    if (!status || status->kind == GH_INTERRUPTED) {
        end_call(callback, status ? GH_CALLBACK_CANCELLED : GH_CALLBACK_DONE, status);
        return status;
    }
    gh_report *failure = as_stream_failure(op, status);
    end_call(callback, GH_CALLBACK_FAILED_STATE, failure);
    if (!callback->options.only_log) return failure;
    gh_warn(callback->runtime, "%s: %s", gh_where_text(failure->where), failure->message);
    gh_report_free(failure);
    return NULL;
}

static gh_readiness callback_readiness(gh_op *op) {
    const gh_callback *callback = ((callback_op *)op)->callback;
    return !callback->options.own_thread || pthread_equal(callback->creator, pthread_self()) ? GH_READY : GH_SOON;
}

static void cancel_callback(gh_op *op) {
    const gh_report *cause = op->stream->error ? op->stream->error->report : gh_runtime_of(op)->fault;
    if (gh_runtime_of(op)->fault) {
        gh_warn(gh_runtime_of(op), "%s: the callback never ran, since the device was lost",
                gh_where_text(op->label.where));
    }
    end_call(((callback_op *)op)->callback, GH_CALLBACK_CANCELLED, cause);
}

static void destroy_callback_op(gh_op *op) {
    callback_op *call = (callback_op *)op;
    gh_report_free(call->injected);
    gh_callback_release(call->callback);
}

#define CALLBACK_CLASS \
    .action = "callback", .on_host = true, .runs_user_code = true, .readiness = callback_readiness, \
    .run = run_callback, .cancel = cancel_callback, .destroy = destroy_callback_op

static const gh_op_class callback_class = {CALLBACK_CLASS};
static const gh_op_class surviving_class = {CALLBACK_CLASS, .survives_faults = true};

bool gh_is_in_callback(void) { return gh_running_callback() != NULL; }

bool gh_is_in_asynchronous_callback(void) {
    const callback_op *op = (callback_op *)gh_running_callback();
    return op && op->callback->options.is_asynchronous;
}

gh_callback *gh_callback_create(gh_runtime *runtime, const gh_callback_options *options) {
    gh_callback *callback = GH_NEW(gh_callback);
    *callback = (gh_callback){.references = 1, .runtime = runtime, .options = *options, .creator = pthread_self()};
    return callback;
}

gh_status gh_stream_callback(gh_stream *stream, gh_callback *callback) {
    GH_LOCKED(callback->runtime);
    GH_RETURN_IF_FAILED(gh_require_device(callback->runtime));
    callback_op *op =
        gh_op_create(callback->options.survives_faults ? &surviving_class : &callback_class, sizeof *op, stream);
    op->callback = callback;
    op->base.is_deferred = callback->options.is_asynchronous;
    callback->references++;
    callback->pending_calls++;

    gh_candidate candidate = {.target = GH_TARGET_CALLBACK, .names = {stream->name}};
    gh_injection injection = gh_consult_rules(callback->runtime, &candidate);
    if (!injection.rule || injection.rule->effect != GH_EFFECT_ERROR) {
        return gh_enqueue_with_effect(&op->base, &candidate, &injection);
    }
    op->injected = gh_injected_error(&candidate, &injection);
    return gh_enqueue(&op->base);
}

gh_callback_outcome gh_callback_read_outcome(gh_callback *callback) {
    GH_LOCKED(callback->runtime);
    gh_callback_state state = callback->pending_calls ? GH_CALLBACK_PENDING : callback->last_state;
    return (gh_callback_outcome){state, callback->runs, callback->error};
}

void gh_callback_release(gh_callback *callback) {
    if (!callback) return;
    GH_LOCKED(callback->runtime);
    GH_ASSERT(callback->references > 0);
    if (--callback->references) return;
    if (callback->options.release) callback->options.release(callback->options.context);
    gh_report_free(callback->error);
    free(callback);
}
