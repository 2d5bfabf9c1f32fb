// Applying the scenario's rules and transfer guard to its operations.
#pragma once

#include "runtime/core/internal/queue.h"

// What a rule has decided for one operation.
typedef struct gh_injection {
    const gh_rule_options *rule; // NULL if none fired; good until the next operation
    const char *where;           // the rule's script line
    uint64_t random;
} gh_injection;

typedef struct gh_candidate {
    gh_target target;
    const char *names[2]; // the second may be NULL
    gh_view destination;  // what a flip would hit; without storage if there is nothing
} gh_candidate;

// inject.c

gh_injection gh_consult_rules(gh_runtime *runtime, const gh_candidate *candidate);
// Ends the rules that are closed or were made this deep in scopes, with a finding for each that should have fired.
void gh_end_rules(gh_runtime *runtime, unsigned scope_depth);

// effects.c

gh_report *gh_injected_error(const gh_candidate *candidate, const gh_injection *injection);
// gh_enqueue, with the injection's effect.
GH_MUST_USE gh_status gh_enqueue_with_effect(gh_op *op, const gh_candidate *candidate, const gh_injection *injection);
// The same after consulting the rules.
GH_MUST_USE gh_status gh_enqueue_under_rules(gh_op *op, const gh_candidate *candidate);
// For a call that queues nothing. `out_dropped` may be NULL for a target that cannot be dropped.
GH_MUST_USE gh_status gh_apply_rules(gh_stream *stream, gh_target target, const char *name, bool *out_dropped);

// transfer_guard.c

// Logs or refuses moving `data` from its own place to `destination`, which is NULL for the host.
GH_MUST_USE gh_status gh_guard_transfer(gh_view data, const gh_device *destination, bool is_explicit);

// copy.c

// Queues a copy that has been checked, and that no rule or guard sees.
GH_MUST_USE gh_status gh_enqueue_copy(gh_stream *stream, gh_view to, gh_view from);
// The same, for rules to see.
GH_MUST_USE gh_status gh_enqueue_counted_copy(gh_stream *stream, gh_view to, gh_view from);
// Fails for a freed buffer; but if a stream freed it, records a finding and sets `*out_skip` instead.
GH_MUST_USE gh_status gh_admit_view(gh_view view, const gh_origin *origin, bool *out_skip);
// Fails unless the view is a buffer on the stream's device. `role` names it in the message.
GH_MUST_USE gh_status gh_require_local_buffer(const gh_stream *stream, gh_view view, const char *role);
