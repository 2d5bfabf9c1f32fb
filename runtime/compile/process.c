#include "runtime/compile/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/interrupt.h"
#include "runtime/compile/lexing.h"

enum { POLL_MICROSECONDS = 2000, MAX_LOG_BYTES = 1 << 28 };

static bool is_plain_path(const char *path) {
    if (!path || *path != '/') return false;
    for (; *path; path++) {
        if (*path == '$' || !(gh_is_word_character(*path) || strchr("/.-+", *path))) return false;
    }
    return true;
}

static char *create_below(const char *parent) {
    char *path = gh_format("%s/gpuharness-XXXXXX", parent);
    if (mkdtemp(path)) return path;
    free(path);
    return NULL;
}

gh_status gh_scratch_create(char **out_path) {
    const char *preferred = getenv("TMPDIR");
    *out_path = is_plain_path(preferred) ? create_below(preferred) : NULL;
    if (!*out_path) *out_path = create_below("/tmp");
    return *out_path ? NULL : gh_fail(GH_UNSUPPORTED, "cannot make a temporary folder: %s", strerror(errno));
}

void gh_scratch_remove(const char *path) {
    DIR *listing = opendir(path);
    if (!listing) return;
    for (struct dirent *item; (item = readdir(listing));) unlinkat(dirfd(listing), item->d_name, 0);
    closedir(listing);
    rmdir(path);
}

// The flags in nvcc's variables are among the settings already.
static bool is_inherited(const char *entry) {
    static const char *const withheld[] = {"LC_ALL=", "TMPDIR=", "NVCC_PREPEND_FLAGS=", "NVCC_APPEND_FLAGS="};
    for (size_t i = 0; i < GH_COUNT(withheld); i++) {
        if (gh_starts_with(entry, withheld[i])) return false;
    }
    return true;
}

// Messages are read by their English words, and temporary files belong in the scratch folder.
static gh_words environment_for(const char *scratch) {
    gh_words environment = {0};
    gh_words_add(&environment, "LC_ALL=C");
    gh_words_take(&environment, gh_format("TMPDIR=%s", scratch));
    for (char **entry = environ; *entry; entry++) {
        if (is_inherited(*entry)) gh_words_add(&environment, *entry);
    }
    gh_words_take(&environment, NULL);
    return environment;
}

// The child leads a group of its own, so that its children can be killed with it.
static void describe_child(posix_spawnattr_t *attributes) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(attributes);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

static gh_status start(const gh_words *command, const char *scratch, const char *log_path, pid_t *out) {
    posix_spawnattr_t attributes;
    describe_child(&attributes);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    gh_words arguments = {0}, environment = environment_for(scratch);
    gh_words_add_all(&arguments, command);
    gh_words_take(&arguments, NULL);
    int error = posix_spawn(out, command->items[0], &files, &attributes, arguments.items, environment.items);
    gh_words_free(&arguments);
    gh_words_free(&environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error ? gh_fail(GH_UNSUPPORTED, "cannot run %s: %s", command->items[0], strerror(error)) : NULL;
}

static gh_status finish(pid_t child, const char *name, bool *out_succeeded) {
    int status = 0;
    bool stopped = false;
    for (pid_t ended; (ended = waitpid(child, &status, WNOHANG)) != child; usleep(POLL_MICROSECONDS)) {
        if (ended < 0 && errno != EINTR)
            return gh_fail(GH_UNSUPPORTED, "cannot wait for %s: %s", name, strerror(errno));
        stopped |= gh_interrupted();
        if (stopped) kill(-child, SIGKILL);
    }
    if (stopped) return gh_fail(GH_INTERRUPTED, "interrupted while compiling");
    if (WIFSIGNALED(status)) return gh_fail(GH_UNSUPPORTED, "%s was killed by signal %d", name, WTERMSIG(status));
    *out_succeeded = WEXITSTATUS(status) == 0;
    return NULL;
}

gh_status gh_process_run(const gh_words *command, const char *scratch, gh_text *out_log, bool *out_succeeded) {
    char *log_path = gh_format("%s/log", scratch);
    pid_t child = 0;
    gh_status status = start(command, scratch, log_path, &child);
    if (!status) status = finish(child, command->items[0], out_succeeded);
    if (!status) status = gh_file_read(log_path, MAX_LOG_BYTES, out_log);
    free(log_path);
    return status;
}
