// The runtime's lock, and calling the backend under it.
#pragma once

#include "runtime/core/state/state.h"

void gh_lock_init(pthread_mutex_t *lock);
// These two are for GH_LOCKED.
gh_runtime *gh_lock(gh_runtime *runtime);
void gh_unlock(gh_runtime *const *runtime);
// Lets go of the lock, however often it is held, and takes it back.
int gh_suspend_lock(gh_runtime *runtime);
void gh_resume_lock(gh_runtime *runtime, int depth);
// Waits for `condition` without the lock, which must be held once. Returns false if `deadline` passed; it may be NULL.
bool gh_await_signal(gh_runtime *runtime, pthread_cond_t *condition, const struct timespec *deadline);

// Whether this thread holds the lock. For assertions.
bool gh_holds_lock(gh_runtime *runtime);

// Holds the lock until the end of the block.
#define GH_LOCKED(runtime) __attribute__((cleanup(gh_unlock), unused)) gh_runtime *const locked_ = gh_lock(runtime)

// Makes one of the calls in gh_backend_calls.
#define GH_BACKEND(runtime, call, ...) \
    (GH_ASSERT(gh_holds_lock(runtime)), (runtime)->backend->calls->call((runtime)->backend, __VA_ARGS__))
