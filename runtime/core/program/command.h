// Finding a program, and the environment that routes its calls to the harness.
#pragma once

#include "runtime/core/run.h"

// The absolute path of an executable file, as a new string. A bare name is looked for in the working folder, then on
// PATH.
GH_MUST_USE gh_status gh_find_program(const char *name, char **out_path);
// This process's environment with the request's changes, ended by NULL.
gh_words gh_program_environment(const gh_run_request *request, const char *libraries, const char *address,
                                const char *backend);
