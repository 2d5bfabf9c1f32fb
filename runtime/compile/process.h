// Running another program, in a folder for its files.
#pragma once

#include "runtime/base/report.h"
#include "runtime/base/words.h"

// Makes a private, empty folder whose path a shell would take as it is. The caller frees `out_path`.
GH_MUST_USE gh_status gh_scratch_create(char **out_path);
// Removes the folder and the files in it.
void gh_scratch_remove(const char *path);

// Runs `command`, whose first word is a path, without a shell. `out_log` gets both of its outputs. If the stop flag
// goes up, the program and its children are killed. A failure means that it did not run to an exit of its own.
GH_MUST_USE gh_status gh_process_run(const gh_words *command, const char *scratch, gh_text *out_log,
                                     bool *out_succeeded);
