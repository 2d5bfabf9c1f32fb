// gpu.triton, stream:replay and dev:load_triton.
#include "bindings/lua/triton.h"

#include "runtime/triton/dump.h"
#include "runtime/triton/load.h"
#include "runtime/triton/replay.h"

static int triton_decode(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    gh_lua_require(L, 1, LUA_TSTRING, NULL);
    gh_triton_call *call = gh_lua_push_triton_call(L);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_triton_decode(lua_tostring(L, 1), lua_rawlen(L, 1), call));
    gh_lua_account(L, call->inflated_bytes);
    return 1;
}

// Moves the calls of the dump that is its light userdata into a list.
static int list_calls(lua_State *L) {
    gh_triton_dump *dump = lua_touserdata(L, 1);
    lua_newtable(L);
    for (size_t i = 0; i < dump->calls.count; i++) {
        gh_triton_call *call = gh_lua_push_triton_call(L);
        *call = dump->calls.items[i];
        dump->calls.items[i] = (gh_triton_call){0};
        lua_rawseti(L, -2, (lua_Integer)i + 1);
        gh_lua_account(L, call->inflated_bytes);
    }
    return 1;
}

static int triton_read(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    const char *path = gh_lua_push_resolved_path(L, gh_lua_string(L, 1, NULL));
    gh_runtime *runtime = gh_lua_enter(L);
    gh_triton_dump dump;
    gh_lua_raise_if(L, gh_triton_read_dump(path, &dump));
    if (dump.passed_over) gh_device_warn(gh_runtime_chosen_device(runtime), dump.passed_over);
    lua_pushcfunction(L, list_calls);
    lua_pushlightuserdata(L, &dump);
    int result = lua_pcall(L, 1, 1, 0);
    gh_triton_dump_free(&dump);
    return result == LUA_OK ? 1 : lua_error(L);
}

// Takes the options off the stack, if the last argument is such.
static gh_compare_options pop_tolerance(lua_State *L) {
    gh_compare_options tolerance = {0};
    int last = lua_gettop(L);
    if (last <= 2 || !(lua_istable(L, last) || lua_isnil(L, last))) return tolerance;
    gh_lua_options(L, last, (const char *const[]){"rtol", "atol", NULL});
    tolerance.has_rtol = gh_lua_real_option(L, last, "rtol", &tolerance.rtol);
    tolerance.has_atol = gh_lua_real_option(L, last, "atol", &tolerance.atol);
    lua_pop(L, 1);
    return tolerance;
}

static gh_status run_replay(gh_triton_replay *replay, gh_view *buffers, gh_lua_call object) {
    replay->buffers = buffers;
    const gh_triton_call *call = &object.shared->call;
    return object.is_candidate ? gh_triton_replay_config(replay, call, object.config)
                               : gh_triton_replay_call(replay, call);
}

int gh_lua_replay(lua_State *L) {
    gh_triton_replay replay = {.stream = gh_lua_check_stream(L, 1)};
    const gh_lua_call *object = gh_lua_check(L, 2, &gh_triton_call_class);
    replay.tolerance = pop_tolerance(L);
    replay.buffer_count = (size_t)lua_gettop(L) - 2;
    gh_view *buffers = lua_newuserdatauv(L, replay.buffer_count * sizeof *buffers, 0);
    for (size_t i = 0; i < replay.buffer_count; i++) buffers[i] = gh_lua_check_view(L, (int)i + 3);
    gh_lua_enter(L);
    gh_lua_raise_if(L, run_replay(&replay, buffers, *object));
    lua_settop(L, 1);
    return 1;
}

int gh_lua_load_triton(lua_State *L) {
    gh_device *device = gh_lua_check_device(L, 1);
    gh_lua_no_more_than(L, 2);
    const char *path = gh_lua_push_resolved_path(L, gh_lua_string(L, 2, NULL));
    gh_lua_kernel *kernel = gh_lua_new(L, &gh_kernel_class);
    gh_triton_layouts *layouts = lua_newuserdatauv(L, sizeof *layouts, 0);
    lua_setiuservalue(L, -2, 1);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_triton_load_cached(device, path, &kernel->kernel, layouts));
    kernel->module = gh_kernel_module(kernel->kernel);
    return 1;
}

void gh_lua_open_triton(lua_State *L, int gpu) {
    static const luaL_Reg functions[] = {{"decode", triton_decode},
                                         {"encode", gh_lua_triton_encode},
                                         {"read", triton_read},
                                         {"descriptor", gh_lua_triton_descriptor},
                                         {NULL, NULL}};
    gh_lua_define(L, &gh_triton_call_class);
    gh_lua_define(L, &gh_triton_descriptor_class);
    lua_newtable(L);
    gh_lua_add_functions(L, -1, functions);
    lua_setfield(L, gpu, "triton");
}
