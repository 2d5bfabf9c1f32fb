// The runtime's checks, for the API's Lua code. Those that can fail return the failure instead of raising it.
#include "bindings/lua/objects.h"
#include "runtime/core/doubts.h"

static int return_failure(lua_State *L, gh_status status) {
    if (status && !status->where) status->where = gh_lua_where(L);
    gh_lua_push_report(L, status);
    return 1;
}

static int native_check(lua_State *L) { return return_failure(L, gh_check_all(gh_lua_enter(L))); }

static int native_new_findings(lua_State *L) {
    gh_report_list findings = gh_take_findings(gh_lua_state_of(L)->runtime);
    lua_createtable(L, (int)findings.count, 0);
    GH_EACH (finding, &findings) {
        gh_lua_push_report(L, *finding);
        lua_rawseti(L, -2, finding - findings.items + 1);
    }
    GH_VEC_FREE(&findings);
    return 1;
}

// A GPU's findings arrive late, and are lost in a fault. So those of work before the mark are fetched now.
static int native_mark(lua_State *L) {
    gh_runtime *runtime = gh_lua_enter(L);
    gh_lua_raise_if(L, gh_collect_findings(runtime));
    lua_pushinteger(L, (lua_Integer)gh_operation_mark(runtime));
    return 1;
}

static int native_activity_since(lua_State *L) {
    gh_activity activity = gh_activity_since(gh_lua_state_of(L)->runtime, gh_lua_size(L, 1, NULL));
    lua_pushboolean(L, activity.has_queued);
    lua_pushboolean(L, activity.may_have_raced);
    lua_pushboolean(L, activity.had_unchecked_slice);
    return 3;
}

static int native_has_held_work(lua_State *L) {
    lua_pushboolean(L, gh_has_held_work(gh_lua_state_of(L)->runtime));
    return 1;
}

static int native_is_lost(lua_State *L) {
    lua_pushboolean(L, gh_runtime_is_lost(gh_lua_state_of(L)->runtime));
    return 1;
}

static int native_reset_streams(lua_State *L) {
    gh_reset_streams(gh_lua_state_of(L)->runtime);
    return 0;
}

static int native_detects_kind(lua_State *L) {
    gh_kind kind = (gh_kind)gh_lua_choice(L, 1, "the kind", gh_kind_names);
    lua_pushboolean(L, gh_runtime_detects(gh_lua_state_of(L)->runtime, kind, gh_lua_optional_string(L, 2, "space")));
    return 1;
}

static int native_reach(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)GH_MIN(gh_runtime_reach(gh_lua_state_of(L)->runtime), INT64_MAX));
    return 1;
}

// Returns the state behind gpu.random, and sets it if one is given.
static int native_random_state(lua_State *L) {
    gh_lua_state *state = gh_lua_state_of(L);
    uint64_t before = state->random;
    if (!lua_isnoneornil(L, 1)) state->random = (uint64_t)gh_lua_integer(L, 1, NULL);
    lua_pushinteger(L, (lua_Integer)before);
    return 1;
}

static int native_warn(lua_State *L) {
    gh_device_warn(gh_runtime_chosen_device(gh_lua_state_of(L)->runtime), gh_lua_string(L, 1, NULL));
    return 0;
}

static int native_begin_strict(lua_State *L) {
    gh_strict_begin(gh_lua_state_of(L)->runtime);
    return 0;
}

static int native_end_strict(lua_State *L) {
    gh_strict_end(gh_lua_state_of(L)->runtime);
    return 0;
}

static int native_is_strict(lua_State *L) {
    lua_pushboolean(L, gh_is_strict(gh_lua_state_of(L)->runtime));
    return 1;
}

static void release_watch(void *object) { gh_report_free(gh_leak_watch_end(*(gh_leak_watch **)object)); }

static const gh_lua_class watch_class = {
    .name = "gpuharness.leak_watch", .size = sizeof(gh_leak_watch *), .release = release_watch};

static int native_watch_leaks(lua_State *L) {
    gh_runtime *runtime = gh_lua_state_of(L)->runtime;
    gh_leak_watch **watch = gh_lua_new(L, &watch_class);
    *watch = gh_leak_watch_begin(runtime);
    return 1;
}

static int native_find_leak(lua_State *L) {
    gh_leak_watch **object = gh_lua_check(L, 1, &watch_class), *watch = *object;
    *object = NULL;
    return return_failure(L, gh_leak_watch_end(watch));
}

void gh_lua_open_checks(lua_State *L, int native) {
    static const luaL_Reg functions[] = {
        {"check", native_check},
        {"new_findings", native_new_findings},
        {"mark", native_mark},
        {"activity_since", native_activity_since},
        {"has_held_work", native_has_held_work},
        {"is_lost", native_is_lost},
        {"reset_streams", native_reset_streams},
        {"detects_kind", native_detects_kind},
        {"reach", native_reach},
        {"random_state", native_random_state},
        {"warn", native_warn},
        {"begin_strict", native_begin_strict},
        {"end_strict", native_end_strict},
        {"is_strict", native_is_strict},
        {"watch_leaks", native_watch_leaks},
        {"find_leak", native_find_leak},
        {NULL, NULL},
    };
    gh_lua_define(L, &watch_class);
    gh_lua_add_functions(L, native, functions);
}
