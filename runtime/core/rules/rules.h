// Rules: what a scenario has asked to go wrong (fault injection), or to be refused (the transfer guard).
//
// Before an operation is queued, it is described as a candidate. inject.c decides whether a rule fires for it, and
// effects.c carries that out: an error, a drop, a delay, a flipped bit or a trap.
//
// Invariants:
// - Rules are consulted once for an operation, when the client asks for it and not when it runs. With the test's seed,
//   that makes the same rules fire in every run, on either backend.
// - At most one rule fires for an operation, and none fires more than `times` times.
// - Neither rules nor the transfer guard see the harness's own work.
#pragma once

#include "runtime/core/memory/memory.h"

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
