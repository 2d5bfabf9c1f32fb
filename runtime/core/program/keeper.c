#include "runtime/core/program/keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_STARTED = 127, KILLING_PERIOD_MILLISECONDS = 5 };

static void tell(int line, gh_keeper_news news) { send(line, &news, sizeof news, MSG_NOSIGNAL); }

static _Noreturn void give_up(int line) {
    tell(line, (gh_keeper_news){GH_CANNOT_START, errno});
    _exit(EXIT_NOT_STARTED);
}

static _Noreturn void become_program(const gh_command *command, int line) {
    for (int stream = 0; stream < 3; stream++) {
        if (command->streams[stream] >= 0) dup2(command->streams[stream], stream);
    }
    // The harness's handlers must not run here before the exec.
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN) signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (command->folder && chdir(command->folder) != 0) give_up(line);
    execve(command->path, command->arguments, command->environment);
    give_up(line);
}

// Calls `visit` with each name in a folder of /proc that is a number.
static void for_each_number(const char *folder, void (*visit)(int number, int listing, int context), int context) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    for (struct dirent *item; (item = readdir(listing));) {
        char *end = NULL;
        long number = strtol(item->d_name, &end, 10);
        if (!*end) visit((int)number, dirfd(listing), context);
    }
    closedir(listing);
}

static void close_unless_kept(int descriptor, int listing, int kept) {
    if (descriptor != listing && descriptor != kept) close(descriptor);
}

static void kill_if_child(int process, GH_UNUSED int listing, GH_UNUSED int context) {
    siginfo_t info;
    if (waitid(P_PID, (id_t)process, &info, WEXITED | WNOHANG | WNOWAIT) == 0) kill(process, SIGKILL);
}

// Runs with every signal blocked. The children of those that it kills become its own, and are killed in turn.
static _Noreturn void keep(const gh_command *command, int line) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    pid_t program = fork();
    if (program < 0) give_up(line);
    if (program == 0) become_program(command, line);
    setpgid(0, 0); // so that it outlasts a kill of the harness's group
    for_each_number("/proc/self/fd", close_unless_kept, line);
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    struct pollfd watched[] = {{signalfd(-1, &deaths, SFD_NONBLOCK), POLLIN, 0}, {line, POLLIN, 0}};
    for (bool is_killing = false;;) {
        int status = 0;
        pid_t ended = waitpid(-1, &status, WNOHANG);
        if (ended < 0) _exit(0);
        if (ended == program) tell(line, (gh_keeper_news){GH_HAS_ENDED, status});
        if (ended > 0) continue;
        if (is_killing) for_each_number("/proc", kill_if_child, 0);
        poll(watched, is_killing ? 1 : 2, is_killing ? KILLING_PERIOD_MILLISECONDS : -1);
        is_killing |= watched[1].revents != 0;
        struct signalfd_siginfo death;
        while (read(watched[0].fd, &death, sizeof death) > 0) continue;
    }
}

gh_status gh_keeper_start(const gh_command *command, gh_keeper *out) {
    int line[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) != 0) {
        return gh_fail(GH_UNSUPPORTED, "cannot start a process: %s", strerror(errno));
    }
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t keeper = fork();
    if (keeper == 0) keep(command, line[1]);
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(line[1]);
    *out = (gh_keeper){keeper, line[0]};
    if (keeper > 0) return NULL;
    close(line[0]);
    return gh_fail(GH_UNSUPPORTED, "cannot start a process: %s", strerror(cause));
}

void gh_keeper_finish(gh_keeper *keeper) {
    close(keeper->line);
    TEMP_FAILURE_RETRY(waitpid(keeper->process, NULL, 0));
}
