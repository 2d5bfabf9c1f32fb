#include "runtime/core/schedule/queue.h"

#include "runtime/base/interrupt.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/flight.h"
#include "runtime/core/schedule/legacy.h"
#include "runtime/core/schedule/pump_thread.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/schedule/stream.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/schedule/trace.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"

void *gh_op_create(const gh_op_class *class, size_t size, gh_stream *stream) {
    gh_op *op = gh_alloc(1, size);
    op->class = class;
    op->stream = stream;
    op->label = gh_new_op_label(stream->device->runtime, class->action);
    op->label.stream = stream->name;
    op->is_held = true;
    return op;
}

void gh_op_use(gh_op *op, gh_view view, unsigned accesses, gh_precision precision) {
    GH_ASSERT(op->is_held);
    GH_ASSERT(view.offset + gh_view_bytes(view) <= view.storage->identity->bytes);
    GH_PUSH(&op->uses, (gh_use){gh_view_retain(view), accesses, precision, 0});
    view.storage->uses++;
    view.storage->own_uses += op->stream->is_own;
    view.storage->held_uses++;
}

static void stop_holding(gh_op *op) {
    if (!op->is_held) return;
    op->is_held = false;
    if (op->is_pump_job) gh_pump_thread_remove_job(gh_runtime_of(op));
    GH_EACH (use, &op->uses) use->view.storage->held_uses--;
    gh_moment_free(&op->queued_after);
}

void gh_op_destroy(gh_op *op) {
    stop_holding(op);
    gh_trace_finish(op);
    if (op->class->destroy) op->class->destroy(op);
    GH_EACH (use, &op->uses) {
        use->view.storage->uses--;
        use->view.storage->own_uses -= op->stream->is_own;
        gh_view_release(&use->view);
    }
    GH_VEC_FREE(&op->uses);
    free(op);
}

void gh_op_cancel(gh_op *op) {
    GH_ASSERT(op->is_held);
    if (op->class->cancel) op->class->cancel(op);
    gh_op_destroy(op);
}

void gh_op_list_add(gh_op_list *list, gh_op *op) {
    op->next = NULL;
    *(list->last ? &list->last->next : &list->first) = op;
    list->last = op;
    list->count++;
}

gh_op *gh_op_list_take(gh_op_list *list) {
    gh_op *op = list->first;
    if (!op) return NULL;
    list->first = op->next;
    if (!list->first) list->last = NULL;
    list->count--;
    return op;
}

static bool must_cancel(const gh_op *op) {
    if (gh_runtime_of(op)->fault) return !op->class->survives_faults;
    return op->stream->error && !op->class->survives_errors;
}

static gh_readiness readiness_of(gh_op *op, bool run_user_code) {
    if (op->stream->is_running) return GH_SOON;
    if (must_cancel(op)) return GH_READY;
    if (op->class->runs_user_code && !run_user_code) return GH_STUCK;
    if (op->is_deferred && !gh_is_due(op)) return GH_SOON;
    if (op->class->on_host && !gh_flight_poll(op->stream)) return GH_SOON;
    return op->class->readiness && !must_cancel(op) ? op->class->readiness(op) : GH_READY;
}

static gh_status run(gh_op *op) {
    GH_ASSERT(op->is_held && !op->stream->is_running && op->stream->queue);
    gh_stream *stream = op->stream;
    if (!stream->is_own) {
        gh_moment_join(&stream->moment, &op->queued_after);
        stream->moment.tick++;
        gh_races_check_uses(op);
    }
    stream->is_running = true;
    gh_trace_begin(op);
    gh_work *work = &gh_runtime_of(op)->backend->work;
    *work = (gh_work){op->label.action, op->label.where, op->label.kernel, op->label.config, stream->is_own, NULL};
    gh_status status = gh_store_fault(gh_runtime_of(op), op->class->run ? op->class->run(op) : NULL);
    *work = (gh_work){0};
    gh_trace_end(op);
    stream->launched = NULL;
    stream->is_running = false;
    return status;
}

// Submits or cancels an operation that has left the head of its stream.
static gh_status dispatch(gh_op *op) {
    gh_runtime *runtime = gh_runtime_of(op);
    gh_status status = must_cancel(op) ? NULL : gh_stream_require_queue(op->stream);
    if (!status && !must_cancel(op)) status = gh_await_preparations(op);
    if (status || must_cancel(op)) {
        gh_op_cancel(op);
        return gh_store_fault(runtime, status);
    }
    status = run(op);
    if (status && !status->where) gh_attribute(status, &op->label);
    stop_holding(op);
    // Even after a failure, part of it may have been submitted.
    gh_flight_add(op);
    return status;
}

static void hold(gh_op *op) {
    GH_ASSERT(op->stream->is_active && !op->stream->is_own);
    gh_runtime *runtime = gh_runtime_of(op);
    gh_stream *stream = op->stream;
    gh_op_list_add(&stream->held, op);
    runtime->held_count++;
    if (!stream->is_holding) GH_PUSH(&runtime->holding, gh_stream_retain(stream));
    stream->is_holding = true;
}

static gh_status prepare(gh_op *op) {
    if (op->is_implicit) return NULL;
    GH_RETURN_IF_FAILED(gh_legacy_catch_up(op->stream));
    gh_legacy_note_work(op->stream);
    if (op->is_deferred) GH_RETURN_IF_FAILED(gh_pump_thread_add_job(gh_runtime_of(op)));
    op->is_pump_job = op->is_deferred;
    return NULL;
}

gh_status gh_enqueue(gh_op *op) {
    GH_ASSERT(gh_holds_lock(gh_runtime_of(op)));
    GH_ASSERT(op->is_held);
    gh_runtime *runtime = gh_runtime_of(op);
    gh_stream *stream = op->stream;
    if (stream->is_own) return dispatch(op);
    gh_status status = prepare(op);
    if (status) {
        gh_op_cancel(op);
        return status;
    }
    gh_stream_activate(stream);
    runtime->latest_queued = GH_MAX(runtime->latest_queued, op->label.serial);
    gh_publish_moment(runtime, &op->queued_after);
    if (stream->error && !op->class->survives_errors) {
        gh_warn(runtime, "%s: the %s is skipped, since stream \"%s\" is in the error state until it is reset",
                gh_where_text(op->label.where), op->label.action, stream->name);
    }
    if (!stream->held.first && readiness_of(op, false) == GH_READY) return dispatch(op);
    hold(op);
    return NULL;
}

// The call that queued held work has long returned, so its failure is kept for the next wait.
static void keep_failure(gh_stream *stream, gh_status status) {
    gh_runtime *runtime = stream->device->runtime;
    if (status->kind == GH_INTERRUPTED) {
        runtime->interruption = gh_first_failure(runtime->interruption, status);
    } else {
        gh_stream_fail(stream, status);
    }
}

// Returns the readiness of the first operation that stays held; GH_STUCK if there is none.
static gh_readiness pump_stream(gh_stream *stream, bool run_user_code, bool *moved) {
    gh_runtime *runtime = stream->device->runtime;
    while (stream->held.first) {
        if (gh_interrupted()) return GH_SOON;
        gh_readiness readiness = readiness_of(stream->held.first, run_user_code);
        if (readiness != GH_READY) return readiness;
        gh_status status = dispatch(gh_op_list_take(&stream->held));
        runtime->held_count--;
        if (status) keep_failure(stream, status);
        *moved = true;
    }
    return stream->is_running ? GH_SOON : GH_STUCK;
}

static void prune_holding(gh_runtime *runtime) {
    size_t kept = 0;
    GH_EACH (entry, &runtime->holding) {
        gh_stream *stream = *entry;
        stream->is_holding = stream->held.first || stream->is_running;
        if (stream->is_holding) {
            runtime->holding.items[kept++] = stream;
        } else {
            gh_stream_release(stream);
        }
    }
    runtime->holding.count = kept;
}

// An operation that was held stays counted while it runs.
static bool counts_all_held(const gh_runtime *runtime) {
    size_t held = 0, running = 0;
    GH_EACH (stream, &runtime->holding) {
        held += (*stream)->held.count;
        running += (*stream)->is_running;
    }
    return runtime->held_count >= held && runtime->held_count <= held + running;
}

gh_readiness gh_pump(gh_runtime *runtime, bool run_user_code) {
    GH_ASSERT(gh_holds_lock(runtime));
    gh_readiness rest = GH_STUCK;
    for (bool moved = true; moved;) {
        moved = false;
        rest = GH_STUCK;
        // A callback may change the list, in which case there is another pass.
        for (size_t i = 0; i < runtime->holding.count; i++) {
            gh_stream *stream = gh_stream_retain(runtime->holding.items[i]);
            if (pump_stream(stream, run_user_code, &moved) == GH_SOON) rest = GH_SOON;
            gh_stream_release(stream);
        }
        prune_holding(runtime);
    }
    GH_ASSERT(counts_all_held(runtime));
    return rest;
}

void gh_cancel_held(gh_runtime *runtime) {
    GH_EACH (stream, &runtime->holding) {
        for (gh_op *op; (op = gh_op_list_take(&(*stream)->held)); runtime->held_count--) gh_op_cancel(op);
    }
    prune_holding(runtime);
}
