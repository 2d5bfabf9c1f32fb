// Deciding which rule fires.
#pragma once

#include "runtime/core/rules/rules.h"

// Counts the candidate against each rule that matches it, and returns the one that fires.
gh_injection gh_consult_rules(gh_runtime *runtime, const gh_candidate *candidate);
// The same by this runtime's own rules, for an operation that may be another process's.
gh_injection gh_decide_injection(gh_runtime *runtime, const gh_candidate *candidate);
// From now on `decide` takes the place of this process's rules.
void gh_delegate_rules(gh_injection (*decide)(const gh_candidate *candidate));
// A bit for each gh_target that has an open rule.
unsigned gh_open_rule_targets(const gh_runtime *runtime);
// Ends the rules that are closed or were made this deep in scopes, with a finding for each that should have fired.
void gh_end_rules(gh_runtime *runtime, unsigned scope_depth);
