// Builds the `gpuharness` module, and brackets tests.
#include "bindings/lua/objects.h"
#include "runtime/base/rng.h"
#include "runtime/core/inject.h"
#include "runtime/core/provenance.h"

extern const char gh_lua_pattern[], gh_lua_findings[], gh_lua_program[], gh_lua_scopes[], gh_lua_expect[],
    gh_lua_sweep[], gh_lua_capture[], gh_lua_stop[], gh_lua_debugger[];

static const char native_key;

void gh_lua_push_native(lua_State *L, const char *name) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &native_key);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

static void open_bindings(lua_State *L, int gpu, int native) {
    gh_lua_open_reports(L, native);
    gh_lua_open_checks(L, native);
    gh_lua_open_programs(L, native);
    gh_lua_open_architectures(L, native);
    gh_lua_open_arrays(L, gpu);
    gh_lua_open_array_files(L, gpu);
    gh_lua_open_comparisons(L, gpu);
    gh_lua_open_buffers(L);
    gh_lua_open_allocators(L);
    gh_lua_open_devices(L, gpu);
    gh_lua_open_modules(L);
    gh_lua_open_values(L, gpu);
    gh_lua_open_streams(L);
    gh_lua_open_events(L);
    gh_lua_open_callbacks(L, gpu);
    gh_lua_open_transfer_guard(L, gpu);
    gh_lua_open_rules(L, gpu);
    gh_lua_open_triton(L, gpu);
    gh_lua_open_libraries(L, gpu);
    gh_lua_open_captures(L, native);
    gh_lua_open_debugger(L, native);
}

// Each chunk gets the module, the native functions, and what the chunks before it returned.
static void run_chunks(lua_State *L, int gpu) {
    static const struct {
        const char *name, *text;
    } chunks[] = {{"=gpuharness/pattern", gh_lua_pattern},  {"=gpuharness/findings", gh_lua_findings},
                  {"=gpuharness/program", gh_lua_program},  {"=gpuharness/scopes", gh_lua_scopes},
                  {"=gpuharness/expect", gh_lua_expect},    {"=gpuharness/sweep", gh_lua_sweep},
                  {"=gpuharness/capture", gh_lua_capture},  {"=gpuharness/stop", gh_lua_stop},
                  {"=gpuharness/debugger", gh_lua_debugger}};
    for (size_t i = 0; i < GH_COUNT(chunks); i++) {
        int top = lua_gettop(L);
        if (luaL_loadbufferx(L, chunks[i].text, strlen(chunks[i].text), chunks[i].name, "t") != LUA_OK) lua_error(L);
        for (int index = gpu; index <= top; index++) lua_pushvalue(L, index);
        lua_call(L, top - gpu + 1, 1);
    }
}

static int return_module(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    return 1;
}

void gh_lua_install(lua_State *L, gh_runtime *runtime) {
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    gh_lua_state_create(L, runtime);
    lua_newtable(L);
    lua_newtable(L);
    int native = lua_gettop(L), gpu = native - 1;
    lua_pushvalue(L, native);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &native_key);
    open_bindings(L, gpu, native);
    run_chunks(L, gpu);

    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushvalue(L, gpu);
    lua_pushcclosure(L, return_module, 1);
    lua_setfield(L, -2, "gpuharness");
    lua_settop(L, gpu - 1);
}

void gh_verdict_free(gh_verdict *verdict) { gh_report_list_free(&verdict->failures); }

static bool call_native(lua_State *L, const char *name, int results) {
    gh_lua_push_native(L, name);
    return lua_pcall(L, 0, results, 0) == LUA_OK;
}

static gh_verdict take_verdict(lua_State *L) {
    gh_verdict verdict = {0};
    int top = lua_gettop(L);
    if (call_native(L, "take_verdict", 2)) {
        verdict.allowed = (size_t)lua_tointeger(L, -1);
        for (lua_Integer i = 1; lua_rawgeti(L, top + 1, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
            GH_PUSH(&verdict.failures, gh_report_copy(gh_lua_to_report(L, -1)));
        }
    } else {
        const char *cause = lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error";
        GH_PUSH(&verdict.failures, gh_fail(GH_UNSUPPORTED, "the findings could not be gathered: %s", cause));
    }
    lua_settop(L, top);
    return verdict;
}

static void notify(lua_State *L, const char *name) {
    // These only grow or shrink a short list.
    if (!call_native(L, name, 0)) gh_out_of_host_memory();
}

void gh_lua_open_scope(lua_State *L) {
    gh_lua_state *state = gh_lua_state_of(L);
    GH_PUSH(&state->checkpoints, (gh_checkpoint){gh_transfer_policy_global(state->runtime), state->last_scope});
    gh_open_rule_scope(state->runtime);
    notify(L, "open_scope");
    notify(L, "open_points");
}

gh_verdict gh_lua_close_scope(lua_State *L) {
    gh_lua_state *state = gh_lua_state_of(L);
    if (!state->checkpoints.count) return (gh_verdict){0};
    gh_close_rule_scope(state->runtime);
    notify(L, "close_points");
    gh_verdict verdict = take_verdict(L);
    gh_checkpoint checkpoint = state->checkpoints.items[--state->checkpoints.count];
    gh_transfer_policy_set_global(state->runtime, checkpoint.guard);
    gh_lua_close_guard_scopes(L, checkpoint.last_scope);
    notify(L, "close_scope");
    return verdict;
}

void gh_lua_begin_test(lua_State *L, uint64_t seed, bool is_top_level) {
    gh_lua_state *state = gh_lua_state_of(L);
    state->random = gh_seed_for(seed, "random");
    state->is_in_test = !is_top_level;
    if (state->is_in_test) gh_lua_open_scope(L);
    gh_begin_test(state->runtime, seed, is_top_level);
    gh_begin_history(state->runtime, is_top_level);
}

gh_verdict gh_lua_end_test(lua_State *L) {
    gh_lua_state *state = gh_lua_state_of(L);
    gh_set_caller(NULL);
    gh_end_test(state->runtime);
    gh_verdict verdict = state->is_in_test ? gh_lua_close_scope(L) : take_verdict(L);
    state->is_in_test = false;
    return verdict;
}

gh_verdict gh_lua_collect_findings(lua_State *L) {
    gh_runtime *runtime = gh_lua_state_of(L)->runtime;
    gh_set_caller(NULL);
    gh_status status = gh_collect_findings_and_fault(runtime);
    if (status) gh_keep_failure(runtime, status);
    return take_verdict(L);
}
