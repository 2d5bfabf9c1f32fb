// What the core keeps for each thread.
#pragma once

#include "runtime/core/state/state.h"

// The operation of the callback that this thread is running, or NULL.
gh_op *gh_running_callback(void);
const char *gh_caller(void);
bool gh_is_own_work(void);
// The origin of an operation that begins now.
gh_origin gh_new_origin(gh_runtime *runtime, const char *action);
// `op` is NULL once the callback has returned.
void gh_set_running_callback(gh_op *op);
