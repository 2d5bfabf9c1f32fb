#include "bindings/cli/worker/stop.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "bindings/cli/common/channel.h"
#include "bindings/cli/common/state.h"
#include "runtime/base/interrupt.h"

// A hook slows Lua down severalfold, so the main thread has one only once a signal has come. A handler cannot tell
// which coroutine is running, so each of those looks at the flag after this many instructions.
enum { COROUTINE_PERIOD = 1000 };

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGUSR2};

static struct sigaction earlier_actions[NSIG];
static lua_State *_Atomic watched;
static bool unwinding;
static int last_words_channel = -1;

static bool is_script_code(lua_State *L, lua_Debug *frame) {
    lua_getinfo(L, "Sl", frame);
    return frame->currentline > 0 && strncmp(frame->source, GH_OWN_CHUNK, strlen(GH_OWN_CHUNK)) != 0;
}

static bool must_stop(void) { return unwinding || gh_interrupted(); }

static void stop_if_asked(lua_State *L, lua_Debug *frame) {
    if (!must_stop()) lua_sethook(L, stop_if_asked, L == watched ? 0 : LUA_MASKCOUNT, COROUTINE_PERIOD);
    if (!must_stop()) return; // asked twice, since a signal may have come just before the hook was taken off
    lua_sethook(L, stop_if_asked, LUA_MASKCOUNT, 1);
    if (!is_script_code(L, frame)) return;
    lua_pushfstring(L, "%s:%d: interrupted", frame->short_src, frame->currentline);
    lua_error(L);
}

static void arm(lua_State *L) {
    if (L) lua_sethook(L, stop_if_asked, LUA_MASKCOUNT, 1);
}

static void on_stop(GH_UNUSED int number) {
    gh_interrupt_request();
    arm(watched);
}

// The supervisor decides what Ctrl-C means. Unlike SIG_IGN, a handler is not passed on to the script's children.
static void on_interrupt(GH_UNUSED int number) {}

// Reads the stack without allocating. The process is about to end, so a state caught halfway costs only these words.
static void say_last_words(lua_State *L) {
    lua_Debug frame;
    for (int level = 0; lua_getstack(L, level, &frame); level++) {
        if (!is_script_code(L, &frame)) continue;
        char place[1024];
        snprintf(place, sizeof place, "%s:%d", frame.source[0] == '@' ? frame.source + 1 : frame.short_src,
                 frame.currentline);
        gh_channel_send(last_words_channel, "last_words", place, strlen(place));
        return;
    }
}

static void on_fatal(int number, siginfo_t *info, GH_UNUSED void *context) {
    sigaction(number, &earlier_actions[number], NULL);
    lua_State *L = atomic_exchange(&watched, NULL);
    if (L) say_last_words(L);
    if (info->si_code <= 0) raise(number); // a real fault happens again by itself
}

void gh_stop_install_handlers(int channel) {
    last_words_channel = channel;
    // Without SA_RESTART, so that a script that is waiting for input stops too.
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_stop}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART}, NULL);
    struct sigaction fatal = {.sa_sigaction = on_fatal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < GH_COUNT(fatal_signals); i++) {
        sigaction(fatal_signals[i], &fatal, &earlier_actions[fatal_signals[i]]);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void gh_stop_watch(lua_State *L) { watched = L; }

// Upvalue: coroutine.create, or coroutine.wrap, whose result has the coroutine as its upvalue.
static int create_watched(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, 1, 1);
    if (lua_isfunction(L, 1)) lua_getupvalue(L, 1, 1);
    lua_sethook(lua_tothread(L, -1), stop_if_asked, LUA_MASKCOUNT, COROUTINE_PERIOD);
    lua_settop(L, 1);
    return 1;
}

void gh_stop_watch_coroutines(lua_State *L) {
    static const char *const makers[] = {"create", "wrap"};
    lua_getglobal(L, "coroutine");
    for (size_t i = 0; i < GH_COUNT(makers); i++) {
        lua_getfield(L, -1, makers[i]);
        lua_pushcclosure(L, create_watched, 1);
        lua_setfield(L, -2, makers[i]);
    }
    lua_pop(L, 1);
}

void gh_stop_unwind(lua_State *L) {
    unwinding = true;
    arm(L);
    arm(watched);
}

void gh_stop_end_unwinding(void) { unwinding = false; }
