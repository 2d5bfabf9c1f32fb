// What the core keeps for each thread.
#pragma once

#include "runtime/core/state/state.h"

// The operation of the callback that this thread is running, or NULL.
gh_op *gh_running_callback(void);
// The caller for the middle of a sentence, with the lines that called it if they are known. It is interned or a
// literal.
const char *gh_caller_in_full(void);
// What gh_set_own_work last set. It needs no lock.
bool gh_is_own_work(void);
// The label for an operation that this thread begins now, with the next serial number.
gh_op_label gh_new_op_label(gh_runtime *runtime, const char *action);
// `op` is NULL once the callback has returned.
void gh_set_running_callback(gh_op *op);
