// Receiving what a checking backend sees of a launch.
#pragma once

#include "runtime/core/launch/launch.h"

// Passes what the backend sees of a running operation on to the findings. `program` quotes lines, and may be NULL.
typedef struct gh_observed_launch {
    gh_op *op;
    gh_program *program;
    bool uses_footprint;
} gh_observed_launch;

gh_launch_observer gh_observer_for(gh_observed_launch *observed);
// Fills in the text of its line and of its callers'. `program` may be NULL.
void gh_quote_lines(gh_program *program, gh_report *place);
// Says which launch a finding or a fault is of. NULL passes through.
gh_report *gh_annotate(const gh_observed_launch *observed, gh_report *report);
// The same for what a launch call returned, unless that may be an earlier kernel's fault, as on a GPU.
GH_MUST_USE gh_status gh_annotate_failure(const gh_observed_launch *observed, gh_status status);
