// What gpu.replay, in capture.lua, needs from the core.
#include "runtime/core/capture.h"

#include "bindings/lua/objects.h"

static int exchange_replay(lua_State *L) {
    gh_replay_setting setting = {(uint64_t)gh_lua_integer(L, 1, "seed"), (int)gh_lua_integer(L, 2, "arch")};
    gh_lua_raise_if(L, gh_replay_exchange(gh_lua_enter(L), &setting));
    lua_pushinteger(L, (lua_Integer)setting.seed);
    lua_pushinteger(L, setting.arch);
    return 2;
}

void gh_lua_open_captures(lua_State *L, int native) {
    gh_lua_add_functions(L, native, (const luaL_Reg[]){{"exchange_replay", exchange_replay}, {NULL, NULL}});
    lua_pushinteger(L, GH_CAPTURE_VERSION);
    lua_setfield(L, native, "capture_version");
}
