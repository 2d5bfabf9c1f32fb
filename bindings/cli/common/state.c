#include "bindings/cli/common/state.h"

#include <lualib.h>

#include "runtime/base/assert.h"
#include "runtime/base/memory.h"

typedef struct call {
    const luaL_Reg *libraries;
    const char *module;
    const char *const *words;
    size_t count;
} call;

const char *gh_embedded_text(const char *module) {
    for (const gh_embedded_file *file = gh_embedded_files; file->module; file++) {
        if (strcmp(file->module, module) == 0) return file->text;
    }
    return NULL;
}

static void *allocate(GH_UNUSED void *context, void *block, GH_UNUSED size_t old_size, size_t size) {
    if (size) return gh_realloc(block, size, 1);
    free(block);
    return NULL;
}

static void *allocate_for_script(void *context, void *block, size_t old_size, size_t size) {
    enum { LARGE_BYTES = 1 << 20 };
    return size >= LARGE_BYTES ? realloc(block, size) : allocate(context, block, old_size, size);
}

lua_State *gh_state_create(bool runs_scripts) {
    lua_State *L = luaL_newstate();
    if (!L) gh_out_of_host_memory();
    lua_setallocf(L, runs_scripts ? allocate_for_script : allocate, NULL);
    return L;
}

// Upvalues: the modules loaded so far, and their environment.
static int require_embedded(lua_State *L) {
    const char *module = luaL_checkstring(L, 1);
    if (lua_getfield(L, lua_upvalueindex(1), module) != LUA_TNIL) return 1;
    const char *text = gh_embedded_text(module);
    if (!text) return luaL_error(L, "no embedded module '%s'", module);
    const char *chunk_name = lua_pushfstring(L, GH_OWN_CHUNK ".host.%s", module);
    if (luaL_loadbufferx(L, text, strlen(text), chunk_name, "t") != LUA_OK) return lua_error(L);
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_setupvalue(L, -2, 1);
    lua_call(L, 0, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, lua_upvalueindex(1), module);
    return 1;
}

// Replaces the table on top of the stack with a copy, `depth` levels deep.
static void copy_table(lua_State *L, int depth) {
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, -3);) {
        if (depth > 1 && lua_istable(L, -1)) copy_table(L, depth - 1);
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
}

static void push_require(lua_State *L, const luaL_Reg *libraries) {
    lua_newtable(L);
    for (; libraries->name; libraries++) {
        lua_pushcfunction(L, libraries->func);
        lua_call(L, 0, 1);
        lua_setfield(L, -2, libraries->name);
    }
    lua_pushglobaltable(L);
    copy_table(L, 2);
    lua_pushglobaltable(L);
    lua_setfield(L, -2, LUA_GNAME);
    lua_pushcclosure(L, require_embedded, 2);

    lua_getupvalue(L, -1, 2);
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, "require");
    lua_pop(L, 1);
}

static int call_module(lua_State *L) {
    const call *what = lua_touserdata(L, 1);
    luaL_openlibs(L);
    push_require(L, what->libraries);
    lua_pushstring(L, what->module);
    lua_call(L, 1, 1);
    luaL_checkstack(L, (int)what->count, "too many arguments");
    for (size_t i = 0; i < what->count; i++) lua_pushstring(L, what->words[i]);
    lua_call(L, (int)what->count, 1);
    if (!lua_isinteger(L, -1)) return luaL_error(L, "%s returned no exit status", what->module);
    return 1;
}

static int add_traceback(lua_State *L) {
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

int gh_state_run(lua_State *L, const luaL_Reg *libraries, const char *module, const char *const *words, size_t count) {
    GH_ASSERT(lua_gettop(L) == 0);
    call what = {libraries, module, words, count};
    lua_pushcfunction(L, add_traceback);
    lua_pushcfunction(L, call_module);
    lua_pushlightuserdata(L, &what);
    if (lua_pcall(L, 1, 1, -3) == LUA_OK) return (int)lua_tointeger(L, -1);
    fprintf(stderr, "gpuharness: internal error: %s\n", lua_tostring(L, -1));
    return GH_EXIT_CANNOT_RUN;
}
