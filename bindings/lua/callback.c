// Lua functions as host callbacks. They run on the main thread of their state, under a protected call.
#include "bindings/lua/objects.h"
#include "runtime/base/interrupt.h"

static const char *const state_names[] = {[GH_CALLBACK_PENDING] = "pending",
                                          [GH_CALLBACK_DONE] = "done",
                                          [GH_CALLBACK_FAILED_STATE] = "failed",
                                          [GH_CALLBACK_CANCELLED] = "cancelled"};

typedef struct closure {
    gh_lua_state *state;
    int function; // a reference
} closure;

// Turns an error value into a report or a string.
static int keep_or_stringify(lua_State *L) {
    if (!gh_lua_to_report(L, 1)) luaL_tolstring(L, 1, NULL);
    return 1;
}

static int call_and_judge(lua_State *L) {
    lua_call(L, 0, 2);
    bool has_failed = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : lua_isnil(L, 1) && !lua_isnil(L, 2);
    if (!has_failed) return 0;
    if (lua_isnil(L, 2)) lua_pushliteral(L, "it returned false");
    return lua_error(L);
}

static gh_status failure_of(lua_State *L) {
    const gh_report *report = gh_lua_to_report(L, -1);
    if (report) return gh_report_copy(report);
    const char *message = lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error without a message";
    return gh_fail(gh_interrupted() ? GH_INTERRUPTED : GH_CALLBACK_FAILED, "%s", message);
}

static gh_status run(void *context) {
    const closure *self = context;
    lua_State *L = self->state->main;
    if (!L || !lua_checkstack(L, 3)) return gh_fail(GH_CALLBACK_FAILED, "its Lua state can no longer run it");
    int top = lua_gettop(L);
    lua_pushcfunction(L, keep_or_stringify);
    lua_pushcfunction(L, call_and_judge);
    lua_rawgeti(L, LUA_REGISTRYINDEX, self->function);
    self->state->is_in_callback = true;
    gh_status status = lua_pcall(L, 1, 0, top + 1) == LUA_OK ? NULL : failure_of(L);
    self->state->is_in_callback = false;
    lua_settop(L, top);
    return status;
}

static void release_closure(void *context) {
    closure *self = context;
    lua_State *L = self->state->main;
    if (L && lua_checkstack(L, 2)) luaL_unref(L, LUA_REGISTRYINDEX, self->function);
    gh_lua_state_release(self->state);
    free(self);
}

static gh_callback *push_callback(lua_State *L, int function) {
    gh_lua_require(L, function, LUA_TFUNCTION, NULL);
    gh_lua_options(L, function + 1, (const char *const[]){"on_error", NULL});
    int only_log = false;
    gh_lua_choice_option(L, function + 1, "on_error", (const char *const[]){"fail", "log", NULL}, &only_log);
    gh_callback **object = gh_lua_new(L, &gh_callback_class);
    gh_lua_state *state = gh_lua_state_of(L);
    lua_pushvalue(L, function);
    int reference = luaL_ref(L, LUA_REGISTRYINDEX);
    closure *context = GH_NEW(closure);
    *context = (closure){state, reference};
    state->references++;
    gh_callback_options options = {run, release_closure, context, only_log, .own_thread = true};
    return *object = gh_callback_create(state->runtime, &options);
}

gh_callback *gh_lua_to_callback(lua_State *L, int index) {
    if (!gh_lua_test(L, index, &gh_callback_class)) return push_callback(L, index);
    if (!lua_isnoneornil(L, index + 1)) gh_lua_invalid(L, "a callback object has its options from gpu.callback");
    return gh_lua_check_handle(L, index, &gh_callback_class);
}

static int gpu_callback(lua_State *L) {
    gh_lua_no_more_than(L, 2);
    push_callback(L, 1);
    return 1;
}

static gh_callback_outcome outcome(lua_State *L) {
    return gh_callback_read_outcome(gh_lua_check_handle(L, 1, &gh_callback_class));
}

static int callback_state(lua_State *L) {
    lua_pushstring(L, state_names[outcome(L).state]);
    return 1;
}

static int callback_runs(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)outcome(L).runs);
    return 1;
}

static int callback_error(lua_State *L) {
    gh_lua_push_report(L, gh_report_copy(outcome(L).error));
    return 1;
}

static void describe(void *object, gh_text *out) {
    gh_callback_outcome now = gh_callback_read_outcome(*(gh_callback **)object);
    gh_text_printf(out, "(%s, run %zu times)", state_names[now.state], (size_t)now.runs);
}

static void release(void *object) { gh_callback_release(*(gh_callback **)object); }

const gh_lua_class gh_callback_class = {
    .name = "gpuharness.callback",
    .size = sizeof(gh_callback *),
    .fields =
        (const luaL_Reg[]){{"state", callback_state}, {"runs", callback_runs}, {"error", callback_error}, {NULL, NULL}},
    .describe = describe,
    .release = release,
};

void gh_lua_open_callbacks(lua_State *L, int gpu) {
    gh_lua_define(L, &gh_callback_class);
    gh_lua_add_functions(L, gpu, (const luaL_Reg[]){{"callback", gpu_callback}, {NULL, NULL}});
}
