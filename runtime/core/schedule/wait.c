// Every way in which the host waits. None blocks inside the backend: they poll, so that the stop flag is seen.
#include "runtime/core/schedule/wait.h"

#include <sched.h>
#include <time.h>

#include "runtime/base/interrupt.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/flight.h"
#include "runtime/core/schedule/legacy.h"
#include "runtime/core/schedule/pump_thread.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/schedule/stream.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/state/timeline.h"

enum { TURNS_BEFORE_SLEEPING = 20000, SLEEP_NANOSECONDS = 50000, MAX_GATES_NAMED = 3 };

void gh_pause(gh_runtime *runtime, unsigned *turns) {
    int depth = gh_suspend_lock(runtime);
    if (*turns < TURNS_BEFORE_SLEEPING) {
        ++*turns;
        sched_yield();
    } else {
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_NANOSECONDS}, NULL);
    }
    gh_resume_lock(runtime, depth);
}

gh_status gh_require_may_wait(gh_runtime *runtime) {
    if (!gh_running_callback()) return gh_require_device(runtime);
    return gh_fail(GH_DEADLOCK, "a callback cannot wait for the device; queue a copy to an array before it instead");
}

static gh_report *describe_deadlock(const gh_runtime *runtime) {
    gh_report *report = gh_fail(GH_DEADLOCK, "waiting for work that a closed gate holds");
    int named = 0;
    GH_EACH (stream, &runtime->holding) {
        const gh_op *head = (*stream)->held.first;
        if (!head || !head->class->is_gate || named++ >= MAX_GATES_NAMED) continue;
        size_t behind = (*stream)->held.count - 1;
        gh_report_append(report, "\nstream \"%s\" has %zu operation%s behind the gate made at %s", (*stream)->name,
                         behind, behind == 1 ? "" : "s", gh_where_text(head->label.where));
    }
    return report;
}

static gh_report *describe_interruption(gh_runtime *runtime) {
    gh_report *report = runtime->interruption;
    runtime->interruption = NULL;
    if (report) return report;
    gh_op_refs flying = {0};
    GH_EACH (stream, &runtime->active) gh_flight_list(*stream, &flying);
    report = gh_fail(GH_INTERRUPTED, "stopped while waiting for the device");
    GH_EACH (op, &flying) {
        if ((*op)->label.kernel && !report->kernel) gh_attribute(report, &(*op)->label);
    }
    GH_VEC_FREE(&flying);
    return report;
}

static gh_status drive(gh_runtime *runtime, gh_readiness (*goal)(void *context), void *context) {
    for (unsigned turns = 0;; gh_pause(runtime, &turns)) {
        gh_readiness rest = gh_pump(runtime, true);
        gh_readiness readiness = goal(context);
        // Even after a fault, the wait covers the callbacks that survive it.
        if (runtime->pump_thread && readiness != GH_READY && rest == GH_SOON && !gh_interrupted()) continue;
        GH_RETURN_IF_FAILED(gh_deliver_stored_fault(runtime));
        if (readiness == GH_READY && !runtime->interruption) return NULL;
        if (gh_interrupted() || runtime->interruption) return describe_interruption(runtime);
        if (readiness == GH_STUCK && rest == GH_STUCK) return describe_deadlock(runtime);
    }
}

gh_status gh_wait_until(gh_runtime *runtime, gh_readiness (*goal)(void *context), void *context) {
    GH_RETURN_IF_FAILED(gh_require_may_wait(runtime));
    double start = runtime->hooks.trace ? gh_now() : 0;
    gh_status status = drive(runtime, goal, context);
    // What a stream has freed must be unmapped by now, for a later use to fault.
    for (int i = 0; !status && i < runtime->backend->device_count; i++)
        status = runtime->schedule_hooks->wait_over(&runtime->devices[i]);
    gh_trace_wait(runtime, start);
    return status;
}

static gh_readiness stream_is_idle(void *context) {
    gh_stream *stream = context;
    gh_pump_thread_hurry(stream);
    if (stream->held.first) return GH_STUCK;
    return !stream->is_running && gh_flight_poll(stream) ? GH_READY : GH_SOON;
}

gh_status gh_wait_for_stream(gh_stream *stream) {
    gh_runtime *runtime = stream->device->runtime;
    GH_RETURN_IF_FAILED(gh_legacy_catch_up(stream));
    GH_RETURN_IF_FAILED(gh_wait_until(runtime, stream_is_idle, stream));
    gh_order_host_after(runtime, &stream->moment);
    return gh_stream_error_deliver(stream->error);
}

gh_status gh_poll_stream(gh_stream *stream, bool *out_done) {
    gh_runtime *runtime = stream->device->runtime;
    *out_done = false;
    GH_RETURN_IF_FAILED(gh_legacy_catch_up(stream));
    gh_pump(runtime, false);
    if (stream_is_idle(stream) != GH_READY) return NULL;
    bool is_news = !gh_happens_after(&runtime->order.host, &stream->moment);
    stream->has_said_no = is_news && !stream->has_said_no;
    if (stream->has_said_no) return NULL;
    GH_RETURN_IF_FAILED(gh_wait_for_stream(stream));
    *out_done = true;
    return NULL;
}

typedef struct device_choice {
    gh_runtime *runtime;
    gh_device *device; // NULL for all
} device_choice;

static bool is_chosen(const device_choice *choice, const gh_stream *stream) {
    return !choice->device || stream->device == choice->device;
}

static gh_readiness device_is_idle(void *context) {
    const device_choice *choice = context;
    bool is_flying = false, is_holding = false;
    GH_EACH (stream, &choice->runtime->active) {
        if (!is_chosen(choice, *stream)) continue;
        gh_pump_thread_hurry(*stream);
        is_flying |= !gh_flight_poll(*stream) || (*stream)->is_running;
        is_holding |= (*stream)->held.first != NULL;
    }
    if (is_flying) return GH_SOON;
    return is_holding ? GH_STUCK : GH_READY;
}

gh_status gh_wait_for_device(gh_runtime *runtime, gh_device *device) {
    GH_RETURN_IF_FAILED(gh_require_may_wait(runtime));
    device_choice choice = {runtime, device};
    gh_status status = gh_wait_until(runtime, device_is_idle, &choice);
    if (status && status->kind != GH_DEADLOCK) return status;
    GH_EACH (stream, &runtime->active) {
        if (is_chosen(&choice, *stream)) gh_order_host_after(runtime, &(*stream)->moment);
    }
    gh_sweep_streams(runtime);
    return status;
}

gh_status gh_wait_for_submitted_on(gh_stream *stream) {
    gh_runtime *runtime = stream->device->runtime;
    for (unsigned turns = 0; !gh_flight_poll(stream); gh_pause(runtime, &turns)) {
        if (gh_interrupted()) return describe_interruption(runtime);
    }
    return NULL;
}

gh_status gh_wait_for_submitted(gh_runtime *runtime) {
    for (unsigned turns = 0;; gh_pause(runtime, &turns)) {
        bool is_idle = true;
        GH_EACH (stream, &runtime->active) is_idle &= gh_flight_poll(*stream);
        if (is_idle) break;
        if (gh_interrupted()) return describe_interruption(runtime);
    }
    for (int i = 0; i < runtime->backend->device_count; i++) {
        GH_RETURN_IF_FAILED(gh_wait_for_submitted_on(runtime->devices[i].own_stream));
        GH_RETURN_IF_FAILED(runtime->schedule_hooks->wait_over(&runtime->devices[i]));
    }
    return NULL;
}
