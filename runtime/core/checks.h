// Collecting findings, and bracketing tests.
//
// A finding is a report that is kept for later instead of failing the call. Some arrive only once the device has
// finished the work, so collecting them means waiting.
#pragma once

#include "runtime/core/view.h"
#include "runtime/data/compare.h"

typedef GH_VEC(gh_report *) gh_report_list;

void gh_report_list_free(gh_report_list *list);

// Waits for every device, running callbacks, and orders the host after the work. Then checks every zone, also after a
// failure: a fault or a callback's failure that has not been delivered, or GH_DEADLOCK for work behind a closed gate.
GH_MUST_USE gh_status gh_check_all(gh_runtime *runtime);
// Waits for the work that has been submitted, and checks every zone. The client cannot tell that it waited: it runs no
// callback, does not count as a sync for the race check, and leaves a fault for the client's next wait.
GH_MUST_USE gh_status gh_collect_findings(gh_runtime *runtime);
// The same, but it fails with a fault that has not been delivered yet.
GH_MUST_USE gh_status gh_collect_findings_and_fault(gh_runtime *runtime);

// Hands over the findings so far, in the order of their operations. A GH_UNSUPPORTED stands for any that were dropped.
gh_report_list gh_take_findings(gh_runtime *runtime);
// Before it drops a finding for lack of room, this thread calls `take`. That happens in the middle of an operation, so
// of the runtime it may call gh_take_findings and gh_device_warn, and nothing else.
void gh_set_findings_taker(void (*take)(void *context), void *context);
// Whether any work has yet to be submitted. If none has, gh_collect_findings brings in the last findings of all work so
// far.
bool gh_has_held_work(gh_runtime *runtime);
// A serial number that divides the operations so far (below it) from those to come. Repeated findings are never merged
// across it.
uint64_t gh_operation_mark(gh_runtime *runtime);

typedef struct gh_activity {
    bool has_queued;          // the scenario has queued work
    bool may_have_raced;      // some of it overlapped in a way that was only a warning
    bool had_unchecked_slice; // some of it got a slice whose bounds this device cannot check
} gh_activity;

gh_activity gh_activity_since(gh_runtime *runtime, uint64_t mark);

// Waits for all, then compares two views. Reading what is undefined is a finding of the same operation as the mismatch.
GH_MUST_USE gh_status gh_assert_views(gh_view actual, gh_view expected, bool exactly,
                                      const gh_compare_options *options);

// `seed` decides injected faults and the emulator's schedules. Unnamed objects are numbered on from the last call with
// `is_top_level`.
void gh_begin_test(gh_runtime *runtime, uint64_t seed, bool is_top_level);
// Checks all, cancels what is still held, resets every stream and, after a test, ends its scope's rules. Whatever was
// not reported yet becomes a finding: a fault, a failed callback, held work, a rule that never fired.
void gh_end_test(gh_runtime *runtime);
// Takes every stream out of the error state.
void gh_reset_streams(gh_runtime *runtime);

// Takes a failure that cannot be raised, and keeps it among the findings.
void gh_keep_failure(gh_runtime *runtime, gh_report *failure);
// Shows a warning, unless this test has shown the same one.
void gh_device_warn(gh_device *device, const char *message);

// While this is on, the thread's allocations and copies are the harness's own: no rule, transfer guard, leak watch or
// statistic counts them. Returns the state before.
bool gh_set_own_work(bool on);

// For a comparison, with no check of the access.
static inline gh_elements gh_elements_of(gh_view array) {
    return (gh_elements){array.type, gh_array_peek(array, NULL), array.count};
}
