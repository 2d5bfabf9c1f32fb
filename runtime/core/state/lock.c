#include "runtime/core/state/lock.h"

void gh_lock_init(pthread_mutex_t *lock) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

gh_runtime *gh_lock(gh_runtime *runtime) {
    pthread_mutex_lock(&runtime->lock);
    runtime->lock_depth++;
    return runtime;
}

static void prepare_to_unlock(gh_runtime *runtime) {
    while (runtime->lock_depth == 1 && runtime->before_unlock) {
        void (*call)(gh_runtime *) = runtime->before_unlock;
        runtime->before_unlock = NULL;
        call(runtime);
    }
}

void gh_unlock(gh_runtime *const *runtime) {
    GH_ASSERT(gh_holds_lock(*runtime));
    prepare_to_unlock(*runtime);
    (*runtime)->lock_depth--;
    pthread_mutex_unlock(&(*runtime)->lock);
}

int gh_suspend_lock(gh_runtime *runtime) {
    GH_ASSERT(gh_holds_lock(runtime));
    int depth = runtime->lock_depth;
    for (int i = 0; i < depth; i++) gh_unlock(&runtime);
    return depth;
}

void gh_resume_lock(gh_runtime *runtime, int depth) {
    for (int i = 0; i < depth; i++) gh_lock(runtime);
}

bool gh_await_signal(gh_runtime *runtime, pthread_cond_t *condition, const struct timespec *deadline) {
    GH_ASSERT(gh_holds_lock(runtime) && runtime->lock_depth == 1);
    prepare_to_unlock(runtime);
    runtime->lock_depth--;
    int error = deadline ? pthread_cond_timedwait(condition, &runtime->lock, deadline)
                         : pthread_cond_wait(condition, &runtime->lock);
    runtime->lock_depth++;
    return error == 0;
}

bool gh_holds_lock(gh_runtime *runtime) {
    if (pthread_mutex_trylock(&runtime->lock) != 0) return false;
    bool was_held = runtime->lock_depth > 0;
    pthread_mutex_unlock(&runtime->lock);
    return was_held;
}
