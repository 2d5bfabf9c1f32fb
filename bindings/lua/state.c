#include <stdio.h>
#include <unistd.h>

#include "bindings/lua/objects.h"
#include "runtime/base/assert.h"
#include "runtime/core/allocator.h"
#include "runtime/core/checks.h"

enum { MAX_WHERE = 1024, LEAST_BYTES_BETWEEN_COLLECTIONS = 64 << 20, UNSEEN_BYTES_PER_HEAP_BYTE = 64 };

static const char state_key;

static gh_lua_state *state_if_open(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
    gh_lua_state *state = *(gh_lua_state **)lua_touserdata(L, -1);
    lua_pop(L, 1);
    return state;
}

bool gh_lua_is_at_stop(lua_State *L) {
    const gh_lua_state *state = state_if_open(L);
    return state && state->is_at_stop;
}

gh_lua_state *gh_lua_state_of(lua_State *L) {
    gh_lua_state *state = state_if_open(L);
    if (!state) luaL_error(L, "gpuharness has been shut down");
    return state;
}

void gh_lua_state_release(gh_lua_state *state) {
    if (--state->references) return;
    GH_ASSERT(!state->main);
    GH_VEC_FREE(&state->guard_scopes);
    GH_VEC_FREE(&state->checkpoints);
    free(state);
}

static void release_postponed(gh_lua_state *state) {
    GH_EACH (entry, &state->postponed) {
        entry->release(entry->object);
        free(entry->object);
    }
    GH_VEC_FREE(&state->postponed);
}

static int close_state(lua_State *L) {
    gh_lua_state **holder = lua_touserdata(L, 1);
    release_postponed(*holder);
    gh_set_reclaimer(NULL, NULL);
    gh_set_findings_taker(NULL, NULL);
    gh_transfer_policy_override((gh_transfer_policy){0});
    (*holder)->main = NULL;
    gh_lua_state_release(*holder);
    *holder = NULL;
    return 0;
}

void gh_lua_state_create(lua_State *L, gh_runtime *runtime) {
    gh_lua_state **holder = lua_newuserdatauv(L, sizeof(gh_lua_state *), 1);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, close_state);
    lua_setfield(L, -2, "__gc");
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    *holder = GH_NEW(gh_lua_state);
    **holder = (gh_lua_state){.references = 1, .runtime = runtime, .main = lua_tothread(L, -1)};
    lua_pop(L, 1);
    lua_setmetatable(L, -2);
    (*holder)->spare = lua_newthread(L);
    lua_setiuservalue(L, -2, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
}

static bool find_script_frame(lua_State *L, lua_Debug *frame) {
    static const char own[] = "=gpuharness";
    for (int level = 1; lua_getstack(L, level, frame); level++) {
        lua_getinfo(L, "Sl", frame);
        if (frame->currentline > 0 && strncmp(frame->source, own, sizeof own - 1) != 0) return true;
    }
    return false;
}

const char *gh_lua_where(lua_State *L) {
    lua_Debug frame;
    if (!find_script_frame(L, &frame)) return NULL;
    char where[MAX_WHERE];
    snprintf(where, sizeof where, "%s:%d", frame.source[0] == '@' ? frame.source + 1 : frame.short_src,
             frame.currentline);
    return gh_intern(where);
}

const char *gh_lua_push_resolved_path(lua_State *L, const char *path) {
    lua_Debug frame;
    const char *slash =
        path[0] != '/' && find_script_frame(L, &frame) && frame.source[0] == '@' ? strrchr(frame.source, '/') : NULL;
    if (slash) {
        lua_pushlstring(L, frame.source + 1, (size_t)(slash - frame.source));
        lua_pushstring(L, path);
        lua_concat(L, 2);
        if (access(lua_tostring(L, -1), F_OK) == 0) return lua_tostring(L, -1);
        lua_pop(L, 1);
    }
    return lua_pushstring(L, path);
}

static void collect(void *context) {
    gh_lua_state *state = context;
    state->unseen_bytes = 0;
    lua_gc(state->main, LUA_GCCOLLECT);
}

void gh_lua_account(lua_State *L, uint64_t bytes) {
    gh_lua_state *state = gh_lua_state_of(L);
    state->unseen_bytes += bytes;
    if (state->unseen_bytes < LEAST_BYTES_BETWEEN_COLLECTIONS || lua_gc(L, LUA_GCISRUNNING) != 1) return;
    if (state->unseen_bytes / UNSEEN_BYTES_PER_HEAP_BYTE / 1024 <= (uint64_t)lua_gc(L, LUA_GCCOUNT)) return;
    collect(state);
    if (!state->is_in_callback) gh_release_unused(state->runtime);
}

// Applies the allowances, so that the findings that they accept take no room from others. No finalizer may run, since
// the runtime is in the middle of an operation.
static void make_room_for_findings(void *context) {
    lua_State *L = ((gh_lua_state *)context)->spare;
    bool was_collecting = lua_gc(L, LUA_GCISRUNNING) == 1;
    if (was_collecting) lua_gc(L, LUA_GCSTOP);
    gh_lua_push_native(L, "make_room");
    if (lua_pcall(L, 0, 0, 0) != LUA_OK) gh_out_of_host_memory();
    if (was_collecting) lua_gc(L, LUA_GCRESTART);
}

static gh_transfer_policy apply_scopes(const gh_lua_state *state, const lua_State *coroutine,
                                       gh_transfer_policy setting) {
    GH_EACH (scope, &state->guard_scopes) {
        if (scope->coroutine == coroutine) setting = gh_transfer_policy_merge(setting, scope->setting);
    }
    return setting;
}

gh_runtime *gh_lua_enter(lua_State *L) {
    gh_lua_state *state = gh_lua_state_of(L);
    if (!state->is_in_callback) release_postponed(state);
    gh_set_caller(gh_lua_where(L));
    gh_set_reclaimer(collect, state);
    gh_set_findings_taker(make_room_for_findings, state);
    gh_transfer_policy_override(apply_scopes(state, L, apply_scopes(state, state->main, (gh_transfer_policy){0})));
    return state->runtime;
}
