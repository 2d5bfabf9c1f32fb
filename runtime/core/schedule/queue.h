// Creating operations, and holding or submitting them.
#pragma once

#include "runtime/core/schedule/schedule.h"

// A zeroed struct of `size` bytes that starts with a gh_op.
void *gh_op_create(const gh_op_class *class, size_t size, gh_stream *stream);
// Keeps the view alive as long as the operation. `accesses` has the GH_USE_ bits that the race check will see.
void gh_op_use(gh_op *op, gh_view view, unsigned accesses, gh_precision precision);
void gh_op_destroy(gh_op *op);
// Destroys an operation that will never run.
void gh_op_cancel(gh_op *op);
void gh_op_list_add(gh_op_list *list, gh_op *op);
gh_op *gh_op_list_take(gh_op_list *list);
// Takes the operation. It fails only if it could be submitted at once, and the backend refused it.
GH_MUST_USE gh_status gh_enqueue(gh_op *op);
// Submits all held work that is ready. Returns GH_SOON if waiting would let more run, and otherwise GH_STUCK.
gh_readiness gh_pump(gh_runtime *runtime, bool run_user_code);
void gh_cancel_held(gh_runtime *runtime);
