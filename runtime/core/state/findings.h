// Recording findings and warnings.
#pragma once

#include "runtime/core/state/state.h"

// As gh_report_access, for a finding that stands for every element of the range.
gh_report *gh_report_range(gh_kind kind, const gh_identity *identity, int64_t byte_offset, uint64_t size);
// Sets those fields of `report` that say which operation caused it.
gh_report *gh_attribute(gh_report *report, const gh_op_label *label);
// Takes the finding. If it repeats the one before, it only adds to that one's count.
void gh_record_finding(gh_runtime *runtime, gh_report *finding);
// From now on this process's findings are shown to `send` as they arise, and not kept.
void gh_divert_findings(void (*send)(const gh_report *finding));
// The GH_VARIES_ bits of one report that would stand for both.
unsigned gh_report_differences(const gh_report *a, const gh_report *b);
// Shows a warning, unless this test has shown the same one.
GH_PRINTF(2, 3) void gh_warn(gh_runtime *runtime, const char *format, ...);
// Shows a message as it is, every time.
void gh_show_message(gh_runtime *runtime, const char *message);
void gh_forget_warnings(gh_runtime *runtime);
