// Deciding which rule fires.
#pragma once

#include "runtime/core/rules/rules.h"

// Counts the candidate against each rule that matches it, and returns the one that fires.
gh_injection gh_consult_rules(gh_runtime *runtime, const gh_candidate *candidate);
// Ends the rules that are closed or were made this deep in scopes, with a finding for each that should have fired.
void gh_end_rules(gh_runtime *runtime, unsigned scope_depth);
