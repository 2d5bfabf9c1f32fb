// Applying the transfer guard.
#pragma once

#include "runtime/core/rules/rules.h"

// Logs or refuses moving `data` from its own place to `destination`, which is NULL for the host.
GH_MUST_USE gh_status gh_check_transfer(gh_view data, const gh_device *destination, bool is_explicit);
// A launch's access to mapped memory is an implicit transfer. Returns false for a refusal, which it has recorded.
bool gh_admit_mapped_access(gh_view data, gh_access access, const gh_op_label *label);
