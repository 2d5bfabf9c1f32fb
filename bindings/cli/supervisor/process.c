// Starting, watching and ending workers.

#include "bindings/cli/supervisor/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bindings/cli/common/channel.h"
#include "bindings/cli/common/libraries.h"
#include "bindings/cli/common/state.h"

static int signals = -1;

static int check_int(lua_State *L, int index) { return (int)luaL_checkinteger(L, index); }

static bool is_ignored(int number) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static int process_catch_signals(lua_State *L) {
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    if (!is_ignored(SIGHUP)) sigaddset(&caught, SIGHUP); // as nohup asks
    sigprocmask(SIG_BLOCK, &caught, NULL);
    signal(SIGCHLD, SIG_DFL); // while it is ignored, exit statuses are thrown away
    signals = signalfd(signals, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return luaL_fileresult(L, signals >= 0, NULL);
}

static int take_signal(void) {
    struct signalfd_siginfo info;
    return read(signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

int gh_wait_for_input(int descriptor) {
    struct pollfd watched[] = {{signals, POLLIN, 0}, {descriptor, POLLIN, 0}};
    TEMP_FAILURE_RETRY(poll(watched, GH_COUNT(watched), -1));
    return watched[0].revents ? take_signal() : 0;
}

static int process_poll(lua_State *L) {
    size_t count = (size_t)luaL_len(L, 1);
    double milliseconds = ceil(luaL_checknumber(L, 2) * 1000);
    struct pollfd *watched = lua_newuserdatauv(L, (count + 1) * sizeof *watched, 0);
    watched[0] = (struct pollfd){signals, POLLIN, 0};
    for (size_t i = 1; i <= count; i++) {
        lua_geti(L, 1, (lua_Integer)i);
        watched[i] = (struct pollfd){check_int(L, -1), POLLIN, 0};
        lua_pop(L, 1);
    }
    if (poll(watched, count + 1, (int)fmin(fmax(milliseconds, 0), INT_MAX)) < 0 && errno != EINTR) {
        return luaL_error(L, "cannot wait for workers: %s", strerror(errno));
    }
    lua_newtable(L);
    for (size_t i = 1; i <= count; i++) {
        lua_pushboolean(L, watched[i].revents != 0);
        lua_rawseti(L, -2, watched[i].fd);
    }
    int number = watched[0].revents ? take_signal() : 0;
    if (number) lua_pushinteger(L, number);
    return number ? 2 : 1;
}

// Runs in the child. The caught signals stay blocked until the worker has its own handlers.
static _Noreturn void become_worker(int channel, int capture, bool own_group, pid_t supervisor) {
    if (own_group) setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor) _exit(GH_EXIT_CANNOT_RUN);
    fcntl(channel, F_SETFD, 0);
    fcntl(capture, F_SETFD, 0);
    execl("/proc/self/exe", program_invocation_name, "--worker", gh_format("%d", channel), gh_format("%d", capture),
          (char *)NULL);
    perror("gpuharness: cannot run /proc/self/exe");
    _exit(GH_EXIT_CANNOT_RUN);
}

static int process_spawn(lua_State *L) {
    int channel[2] = {-1, -1}, capture[2] = {-1, -1};
    pid_t supervisor = getpid(), worker = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 && pipe2(capture, O_CLOEXEC) == 0) {
        worker = fork();
    }
    if (worker == 0) become_worker(channel[1], capture[1], lua_toboolean(L, 1), supervisor);
    int cause = errno;
    close(channel[1]);
    close(capture[1]);
    if (worker < 0) {
        close(channel[0]);
        close(capture[0]);
        errno = cause;
        return luaL_fileresult(L, false, NULL);
    }
    lua_pushinteger(L, worker);
    lua_pushinteger(L, channel[0]);
    lua_pushinteger(L, capture[0]);
    return 3;
}

static int process_send(lua_State *L) {
    size_t size = 0;
    const char *payload = luaL_checklstring(L, 2, &size);
    lua_pushboolean(L, gh_channel_send(check_int(L, 1), "message", payload, size));
    return 1;
}

static int process_read(lua_State *L) {
    static char block[1 << 16];
    struct pollfd watched = {check_int(L, 1), POLLIN, 0};
    bool ready = poll(&watched, 1, 0) > 0;
    ssize_t got = ready ? TEMP_FAILURE_RETRY(read(watched.fd, block, sizeof block)) : 0;
    if (ready && got <= 0) return 0;
    lua_pushlstring(L, block, (size_t)got);
    return 1;
}

static int process_close(lua_State *L) {
    close(check_int(L, 1));
    return 0;
}

static int process_hang_up(lua_State *L) {
    shutdown(check_int(L, 1), SHUT_WR);
    return 0;
}

static int process_signal(lua_State *L) {
    static const char *const names[] = {"stop", "give_up", "kill", NULL};
    static const int numbers[] = {SIGUSR1, SIGUSR2, SIGKILL};
    kill(check_int(L, 1), numbers[luaL_checkoption(L, 2, NULL, names)]);
    return 0;
}

static int process_reap(lua_State *L) {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(check_int(L, 1), &status, 0)) < 0) {
        lua_pushfstring(L, "was lost: %s", strerror(errno));
    } else if (WIFSIGNALED(status)) {
        lua_pushfstring(L, "was killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else {
        lua_pushfstring(L, "exited with status %d", WEXITSTATUS(status));
        lua_pushboolean(L, WEXITSTATUS(status) == 0);
        return 2;
    }
    return 1;
}

static int process_set_variable(lua_State *L) {
    const char *name = luaL_checkstring(L, 1), *value = luaL_optstring(L, 2, NULL);
    if ((value ? setenv(name, value, 1) : unsetenv(name)) != 0) return luaL_error(L, "%s: %s", name, strerror(errno));
    return 0;
}

int gh_open_process(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"catch_signals", process_catch_signals},
        {"poll", process_poll},
        {"spawn", process_spawn},
        {"send", process_send},
        {"read", process_read},
        {"close", process_close},
        {"hang_up", process_hang_up},
        {"signal", process_signal},
        {"reap", process_reap},
        {"set_variable", process_set_variable},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    gh_set_integer_field(L, "SIGINT", SIGINT);
    return 1;
}
