// Carrying out a rule that has fired.
#pragma once

#include "runtime/core/rules/rules.h"

gh_report *gh_injected_error(const gh_candidate *candidate, const gh_injection *injection);
// gh_enqueue, with the injection's effect.
GH_MUST_USE gh_status gh_enqueue_with_effect(gh_op *op, const gh_candidate *candidate, const gh_injection *injection);
// The same after consulting the rules.
GH_MUST_USE gh_status gh_enqueue_under_rules(gh_op *op, const gh_candidate *candidate);
// For a call that queues nothing. `out_dropped` may be NULL for a target that cannot be dropped.
GH_MUST_USE gh_status gh_apply_rules(gh_stream *stream, gh_target target, const char *name, bool *out_dropped);
