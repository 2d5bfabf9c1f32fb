// The programs that were opened last, so that opening one again costs a look at its files.
#include "runtime/compile/internal.h"

enum { MAX_PROGRAMS = 64, MAX_WEIGHT = 256 << 20 };

typedef struct recent_program {
    gh_digest key;
    gh_program *program;
} recent_program;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static recent_program recent[MAX_PROGRAMS + 1]; // the latest first
static size_t count;

// Gives the caller the list's reference, or NULL.
static gh_program *take(gh_digest key) {
    for (size_t i = 0; i < count; i++) {
        if (!gh_same_digest(recent[i].key, key)) continue;
        gh_program *program = recent[i].program;
        memmove(&recent[i], &recent[i + 1], (--count - i) * sizeof *recent);
        return program;
    }
    return NULL;
}

static void keep_first(size_t kept) {
    while (count > kept) gh_program_release(recent[--count].program);
}

// The latest stays, however heavy it is.
static void trim(void) {
    size_t kept = 1, weight = recent[0].program->weight;
    while (kept < count && kept < MAX_PROGRAMS && (weight += recent[kept].program->weight) <= MAX_WEIGHT) kept++;
    keep_first(kept);
}

void gh_recent_add(gh_digest key, gh_program *program) {
    pthread_mutex_lock(&lock);
    gh_program_retain(program);
    gh_program_release(take(key));
    memmove(&recent[1], &recent[0], count++ * sizeof *recent);
    recent[0] = (recent_program){key, program};
    trim();
    pthread_mutex_unlock(&lock);
}

static bool is_current(gh_program *program) {
    pthread_mutex_lock(&program->lock);
    bool current = !program->inputs.incomplete && !gh_inputs_find_change(&program->inputs);
    pthread_mutex_unlock(&program->lock);
    return current;
}

gh_program *gh_recent_find(gh_digest key) {
    pthread_mutex_lock(&lock);
    gh_program *program = take(key);
    pthread_mutex_unlock(&lock);
    if (program && is_current(program)) {
        gh_recent_add(key, program);
        return program;
    }
    gh_program_release(program);
    return NULL;
}

void gh_program_forget_all(void) {
    pthread_mutex_lock(&lock);
    keep_first(0);
    pthread_mutex_unlock(&lock);
}
