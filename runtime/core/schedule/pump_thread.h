// The thread that runs deferred operations, and the work behind them, while nobody waits.
#pragma once

#include "runtime/core/schedule/schedule.h"

// Such an operation is being queued, or is held no longer. The first one starts the thread.
GH_MUST_USE gh_status gh_pump_thread_add_job(gh_runtime *runtime);
void gh_pump_thread_remove_job(gh_runtime *runtime);
// The host needs this stream's held work to go on.
void gh_pump_thread_hurry(gh_stream *stream);
// Whether this thread is to run the deferred operation now.
bool gh_is_due(const gh_op *op);
// Waits for an operation that is running. Call it without the lock.
void gh_pump_thread_stop(gh_runtime *runtime);
