// The C libraries that the program's Lua modules require. A file NAME.d.lua describes each.
#pragma once

#include <lauxlib.h>

int gh_open_sys(lua_State *L);
int gh_open_message(lua_State *L);
int gh_open_process(lua_State *L);
int gh_open_editor(lua_State *L);
int gh_open_inspector(lua_State *L);
int gh_open_encoder(lua_State *L);
int gh_open_counts(lua_State *L);
int gh_open_harness(lua_State *L);

// Each sets a field of the table on top of the stack.

// Does nothing for NULL.
static inline void gh_set_string_field(lua_State *L, const char *key, const char *value) {
    if (!value) return;
    lua_pushstring(L, value);
    lua_setfield(L, -2, key);
}

static inline void gh_set_integer_field(lua_State *L, const char *key, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}
