// The start and the end of a test, and the checks that wait for all work.
#include "runtime/base/interrupt.h"
#include "runtime/base/rng.h"
#include "runtime/core/doubts.h"
#include "runtime/core/launch/provenance.h"
#include "runtime/core/launch/unchecked.h"
#include "runtime/core/memory/array.h"
#include "runtime/core/rules/inject.h"
#include "runtime/core/schedule/device_loss.h"
#include "runtime/core/schedule/queue.h"
#include "runtime/core/schedule/races.h"
#include "runtime/core/schedule/stream_error.h"
#include "runtime/core/schedule/wait.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/thread.h"
#include "runtime/core/transfer.h"

// A closed gate with nothing behind it holds no work.
static bool holds_work(const gh_runtime *runtime) {
    GH_EACH (stream, &runtime->holding) {
        for (const gh_op *op = (*stream)->held.first; op; op = op->next) {
            if (!op->class->is_gate) return true;
        }
    }
    return false;
}

static gh_status wait_for_all(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    if (runtime->fault_is_delivered) return NULL;
    GH_RETURN_IF_FAILED(gh_require_may_wait(runtime));
    gh_status status = gh_wait_for_device(runtime, NULL);
    if (status && (status->kind != GH_DEADLOCK || holds_work(runtime))) return status;
    gh_report_free(status);
    return gh_take_unseen_stream_error(runtime);
}

gh_status gh_collect_findings_and_fault(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    GH_RETURN_IF_FAILED(gh_collect_findings(runtime));
    return runtime->fault_is_delivered ? NULL : gh_deliver_stored_fault(runtime);
}

gh_status gh_check_all(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_status status = wait_for_all(runtime);
    if (status && (status->kind == GH_INTERRUPTED || gh_running_callback())) return status;
    return gh_first_failure(status, gh_collect_findings_and_fault(runtime));
}

static gh_status read_for_comparison(gh_view view, const gh_op_label *label, gh_view *out) {
    gh_runtime *runtime = view.storage->runtime;
    GH_RETURN_IF_FAILED(gh_store_and_deliver_fault(runtime, gh_view_snapshot(view, out)));
    if (gh_running_callback()) gh_races_check_script(view, GH_READ);
    gh_array_check_defined(*out, "compared", label);
    return NULL;
}

gh_status gh_assert_views(gh_view actual, gh_view expected, bool exactly, const gh_compare_options *options) {
    gh_runtime *runtime = actual.storage->runtime;
    GH_LOCKED(runtime);
    // A callback may compare arrays: the stream has done its waiting.
    bool needs_wait = !gh_running_callback() || actual.storage->device || expected.storage->device;
    if (needs_wait && !runtime->is_at_stop) GH_RETURN_IF_FAILED(wait_for_all(runtime));
    gh_op_label label = gh_new_op_label(runtime, "comparison");
    gh_compare_options named = options ? *options : (gh_compare_options){0};
    if (!named.name && actual.storage->device) named.name = actual.storage->identity->name;
    gh_report *doubt = NULL;
    size_t nonfinite = SIZE_MAX;
    named.doubt = &doubt;
    named.first_nonfinite = &nonfinite;
    gh_view got = {0}, wanted = {0};
    gh_status status = read_for_comparison(actual, &label, &got);
    if (!status) status = read_for_comparison(expected, &label, &wanted);
    if (!status) {
        status = (exactly ? gh_compare_equal : gh_compare_close)(gh_elements_of(got), gh_elements_of(wanted), &named);
        bool has_element = status && status->kind == GH_MISMATCH && status->has_offset;
        if (has_element && !gh_explain_mismatch(actual, (uint64_t)status->element, nonfinite, status) &&
            expected.storage->device)
            gh_explain_mismatch(expected, (uint64_t)status->element, SIZE_MAX, status);
        status = status ? gh_attribute(status, &label) : gh_doubt(runtime, gh_attribute(doubt, &label));
    }
    gh_view_release(&got);
    gh_view_release(&wanted);
    return status;
}

void gh_begin_test(gh_runtime *runtime, uint64_t seed, bool is_top_level) {
    GH_LOCKED(runtime);
    runtime->schedule_seed = gh_seed_for(seed, "schedule");
    runtime->rule_seed = gh_seed_for(seed, "rules");
    runtime->is_top_level = is_top_level;
    runtime->numbering = runtime->top_level_numbering;
    runtime->transfer_log.count = 0;
    gh_forget_warnings(runtime);
}

void gh_end_test(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_status status = gh_interrupted() ? NULL : gh_check_all(runtime);
    if (status) gh_record_finding(runtime, status);
    gh_cancel_held(runtime);
    while ((status = gh_take_unseen_stream_error(runtime))) gh_record_finding(runtime, status);
    gh_sum_up_unchecked(runtime);
    gh_reset_streams(runtime);
    gh_end_rules(runtime, runtime->scope_depth + runtime->is_top_level);
    if (runtime->is_top_level) runtime->top_level_numbering = runtime->numbering;
}
