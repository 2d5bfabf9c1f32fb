// Answers the core's question of how an element came by its value.
#pragma once

#include "runtime/backend.h"

// The backend's `explain`.
GH_MUST_USE gh_status emu_explain(gh_backend *backend, const gh_question *question, gh_report *report);
