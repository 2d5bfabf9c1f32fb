// A fault is kept until a wait delivers it. After that the device counts as lost.
#include "runtime/core/schedule/device_loss.h"

#include "runtime/core/schedule/flight.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/timeline.h"

enum { MAX_SUSPECTS_NAMED = 5 };

static void find_suspects(const gh_runtime *runtime, gh_op_refs *out) {
    GH_EACH (stream, &runtime->active) gh_flight_list(*stream, out);
    size_t kept = 0;
    GH_EACH (op, out) {
        if ((*op)->label.kernel) out->items[kept++] = *op;
    }
    out->count = kept;
}

// A GPU does not say which kernel faulted, but it is one of those not known to have finished.
static void name_suspects(const gh_runtime *runtime, gh_report *fault) {
    gh_op_refs suspects = {0};
    find_suspects(runtime, &suspects);
    if (suspects.count == 1) {
        gh_attribute(fault, &suspects.items[0]->label);
    } else if (suspects.count > 1) {
        GH_EACH (op, &suspects) fault->operation = GH_MAX(fault->operation, (*op)->label.serial);
        gh_report_append(fault, "\ncaused by one of %zu launches; a sync after each tells which", suspects.count);
        for (size_t i = suspects.count - GH_MIN(suspects.count, MAX_SUSPECTS_NAMED); i < suspects.count; i++) {
            const gh_op_label *label = &suspects.items[i]->label;
            gh_report_append(fault, "\n  %s, launched at %s", label->kernel, gh_where_text(label->where));
        }
    }
    GH_VEC_FREE(&suspects);
}

gh_status gh_store_fault(gh_runtime *runtime, gh_status status) {
    if (!status || !gh_kind_loses_device(status->kind)) return status;
    if (runtime->fault) {
        // A nested call delivered the fault, but to the core and not to the client. It must be delivered again.
        if (status->is_delivery) runtime->fault_is_delivered = false;
        gh_report_free(status);
        return NULL;
    }
    if (!status->operation) name_suspects(runtime, status);
    runtime->fault = status;
    gh_trace_report(runtime, "fault", status);
    return NULL;
}

gh_status gh_require_device(gh_runtime *runtime) {
    GH_ASSERT(gh_holds_lock(runtime));
    GH_ASSERT(runtime->fault || !runtime->fault_is_delivered);
    if (runtime->is_at_stop)
        return gh_fail(GH_DEADLOCK, "the kernel is stopped, so the device can only be read; stop:set changes a value");
    if (!runtime->fault_is_delivered) return NULL;
    const gh_report *fault = runtime->fault;
    return gh_fail(GH_DEVICE_LOST, "the device was lost to an earlier fault (%s%s%s); the next test gets a fresh one",
                   gh_kind_name(fault->kind), fault->kernel ? " in " : "", fault->kernel ? fault->kernel : "");
}

gh_status gh_deliver_stored_fault(gh_runtime *runtime) {
    if (!runtime->fault) return NULL;
    gh_cancel_held(runtime);
    GH_RETURN_IF_FAILED(gh_require_device(runtime));
    runtime->fault_is_delivered = true;
    gh_report *delivery = gh_report_copy(runtime->fault);
    delivery->is_delivery = true;
    return delivery;
}

gh_status gh_store_and_deliver_fault(gh_runtime *runtime, gh_status status) {
    if (!status) return NULL;
    GH_RETURN_IF_FAILED(gh_store_fault(runtime, status));
    return gh_deliver_stored_fault(runtime);
}

bool gh_must_succeed(gh_runtime *runtime, gh_status status) {
    if (!status) return true;
    if (!gh_kind_loses_device(status->kind)) {
        status->kind = GH_DEVICE_LOST;
        status->operation = ++runtime->serial;
        gh_report_prefix(status, "the harness can no longer check this device's work: ");
        if (runtime->backend->calls->give_up) GH_BACKEND(runtime, give_up, status);
    }
    gh_report_free(gh_store_fault(runtime, status));
    return false;
}

void gh_should_succeed(gh_runtime *runtime, gh_status status) {
    status = gh_store_fault(runtime, status);
    if (status) gh_warn(runtime, "a resource could not be released: %s", status->message);
    gh_report_free(status);
}

const gh_report *gh_runtime_fault(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    return runtime->fault;
}

bool gh_runtime_is_lost(gh_runtime *runtime) { return gh_runtime_fault(runtime) != NULL; }
