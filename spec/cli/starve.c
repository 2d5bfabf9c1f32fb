// A library to preload, which fails one allocation of the supervisor or of the worker. It adds lines to $STARVE_LOG.
//
// With STARVE="worker 7" that process's seventh allocation fails, and the line is "failed".
// Without it each allocation gets a line such as "worker 7 1a2b", whose last word stands for its callers.
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names for its own allocator
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static const char *role;
static int log_file = -1;
static bool is_census;
static long victim;
static atomic_long allocations;

__attribute__((constructor)) static void start(int count, char **words) {
    role = count > 1 && strcmp(words[1], "--worker") == 0 ? "worker" : "supervisor";
    const char *choice = getenv("STARVE"), *log_path = getenv("STARVE_LOG");
    if (choice && strncmp(choice, role, strlen(role)) == 0) victim = strtol(choice + strlen(role), NULL, 10);
    is_census = !choice;
    void *frame;
    backtrace(&frame, 1); // the first call allocates
    if (log_path) log_file = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
}

static void note(const char *line) { (void)!write(log_file, line, strlen(line)); }

static void note_callers(long number) {
    enum { DEPTH = 6 };
    void *frames[DEPTH];
    uintptr_t callers = 0;
    for (int i = backtrace(frames, DEPTH); i-- > 0;) callers = callers * 1000003 + (uintptr_t)frames[i];
    char line[64];
    snprintf(line, sizeof line, "%s %ld %jx\n", role, number, (uintmax_t)callers);
    note(line);
}

static bool must_fail(void) {
    if (log_file < 0) return false;
    long number = ++allocations;
    if (is_census) note_callers(number);
    if (number != victim) return false;
    note("failed\n");
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) { return must_fail() ? NULL : __libc_malloc(size); }
void *calloc(size_t nmemb, size_t size) { return must_fail() ? NULL : __libc_calloc(nmemb, size); }
void *realloc(void *ptr, size_t size) { return must_fail() ? NULL : __libc_realloc(ptr, size); }
void *aligned_alloc(size_t alignment, size_t size) { return must_fail() ? NULL : __libc_memalign(alignment, size); }
