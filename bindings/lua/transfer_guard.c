// Levels and scopes of the transfer guard. A scope belongs to the coroutine that opened it.
#include "bindings/lua/objects.h"

static const gh_lua_class level_class, scope_class;

static const char *name_of(gh_transfer_level level) { return gh_transfer_level_names[level - GH_LEVEL_ALLOW]; }

static gh_transfer_level check_level(lua_State *L, int index, const char *what) {
    const gh_transfer_level *level = gh_lua_test(L, index, &level_class);
    return level ? *level
                 : (gh_transfer_level)(GH_LEVEL_ALLOW + gh_lua_choice(L, index, what, gh_transfer_level_names));
}

static gh_transfer_policy check_setting(lua_State *L, int index) {
    gh_transfer_policy setting = {0};
    if (lua_istable(L, index)) gh_lua_options(L, index, gh_direction_names);
    for (int direction = 0; direction < GH_DIRECTIONS; direction++) {
        if (!lua_istable(L, index)) {
            setting.levels[direction] = check_level(L, index, "the level");
        } else if (gh_lua_push_option(L, index, gh_direction_names[direction])) {
            setting.levels[direction] = check_level(L, -1, gh_direction_names[direction]);
            lua_pop(L, 1);
        }
    }
    return setting;
}

static int level_action(lua_State *L) {
    gh_transfer_level level = *(gh_transfer_level *)gh_lua_check(L, 1, &level_class);
    if (!lua_isnoneornil(L, 2)) gh_lua_require(L, 2, LUA_TBOOLEAN, NULL);
    lua_pushstring(L, name_of(gh_transfer_action(level, lua_toboolean(L, 2))));
    return 1;
}

static int level_name(lua_State *L) {
    lua_pushstring(L, name_of(*(gh_transfer_level *)gh_lua_check(L, 1, &level_class)));
    return 1;
}

static void describe_level(void *object, gh_text *out) { gh_text_add(out, name_of(*(gh_transfer_level *)object)); }

static const gh_lua_class level_class = {
    .name = "gpuharness.level",
    .size = sizeof(gh_transfer_level),
    .methods = (const luaL_Reg[]){{"action", level_action}, {NULL, NULL}},
    .fields = (const luaL_Reg[]){{"name", level_name}, {NULL, NULL}},
    .describe = describe_level,
};

static void close_scopes(lua_State *L, uint64_t first, uint64_t last) {
    gh_lua_state *state = gh_lua_state_of(L);
    size_t kept = 0;
    GH_EACH (scope, &state->guard_scopes) {
        if (scope->id >= first && scope->id <= last) {
            luaL_unref(L, LUA_REGISTRYINDEX, scope->anchor);
        } else {
            state->guard_scopes.items[kept++] = *scope;
        }
    }
    state->guard_scopes.count = kept;
}

void gh_lua_close_guard_scopes(lua_State *L, uint64_t last) { close_scopes(L, last + 1, UINT64_MAX); }

static int scope_close(lua_State *L) {
    uint64_t id = ((gh_guard_scope *)gh_lua_check(L, 1, &scope_class))->id;
    close_scopes(L, id, id);
    return 0;
}

static void describe_scope(void *object, gh_text *out) {
    const gh_transfer_level *levels = ((gh_guard_scope *)object)->setting.levels;
    gh_text_add(out, "{");
    for (int direction = 0, shown = 0; direction < GH_DIRECTIONS; direction++) {
        if (levels[direction] == GH_LEVEL_UNSET) continue;
        gh_text_printf(out, "%s%s = %s", shown++ ? ", " : "", gh_direction_names[direction],
                       name_of(levels[direction]));
    }
    gh_text_add(out, "}");
}

static const gh_lua_class scope_class = {
    .name = "gpuharness.guard_scope",
    .size = sizeof(gh_guard_scope),
    .describe = describe_scope,
    .close = scope_close,
};

static int finish_guarded_call(lua_State *L, GH_UNUSED int status, lua_KContext context) {
    return lua_gettop(L) - (int)context;
}

static int gpu_transfer_guard(lua_State *L) {
    gh_lua_no_more_than(L, 2);
    gh_transfer_policy setting = check_setting(L, 1);
    if (!lua_isnil(L, 2)) gh_lua_require(L, 2, LUA_TFUNCTION, NULL);
    gh_lua_state *state = gh_lua_state_of(L);
    gh_guard_scope *scope = gh_lua_new(L, &scope_class);
    lua_pushthread(L);
    *scope = (gh_guard_scope){++state->last_scope, L, luaL_ref(L, LUA_REGISTRYINDEX), setting};
    GH_PUSH(&state->guard_scopes, *scope);
    if (lua_isnil(L, 2)) return 1;
    int top = lua_gettop(L);
    lua_toclose(L, top);
    lua_pushvalue(L, 2);
    lua_callk(L, 0, LUA_MULTRET, top, finish_guarded_call);
    return finish_guarded_call(L, LUA_OK, top);
}

static int gpu_set_transfer_guard(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    gh_transfer_policy_set_global(gh_lua_state_of(L)->runtime, check_setting(L, 1));
    return 0;
}

static int gpu_transfer_log(lua_State *L) {
    gh_transfer_list log = gh_transfer_take_log(gh_lua_state_of(L)->runtime);
    lua_newtable(L);
    GH_EACH (transfer, &log) {
        lua_createtable(L, 0, 4);
        gh_lua_set_string(L, "direction", gh_direction_names[transfer->direction]);
        gh_lua_set_integer(L, "bytes", (int64_t)transfer->bytes);
        gh_lua_set_string(L, "where", transfer->where);
        lua_pushboolean(L, transfer->is_explicit);
        lua_setfield(L, -2, "explicit");
        lua_rawseti(L, -2, transfer - log.items + 1);
    }
    GH_VEC_FREE(&log);
    return 1;
}

// Otherwise a misspelt level would be nil, and a table that holds it would silently set nothing.
static int refuse_unknown_level(lua_State *L) {
    if (lua_type(L, 2) == LUA_TSTRING) check_level(L, 2, "the level");
    return 0;
}

static void push_levels(lua_State *L) {
    lua_newtable(L);
    for (gh_transfer_level level = GH_LEVEL_ALLOW; level <= GH_LEVEL_DISALLOW_EXPLICIT; level++) {
        *(gh_transfer_level *)gh_lua_new(L, &level_class) = level;
        lua_setfield(L, -2, name_of(level));
    }
    lua_newtable(L);
    gh_lua_add_functions(L, -1, (const luaL_Reg[]){{"__index", refuse_unknown_level}, {NULL, NULL}});
    lua_setmetatable(L, -2);
}

void gh_lua_open_transfer_guard(lua_State *L, int gpu) {
    static const luaL_Reg functions[] = {{"transfer_guard", gpu_transfer_guard},
                                         {"set_transfer_guard", gpu_set_transfer_guard},
                                         {"transfer_log", gpu_transfer_log},
                                         {NULL, NULL}};
    gh_lua_define(L, &level_class);
    gh_lua_define(L, &scope_class);
    gh_lua_add_functions(L, gpu, functions);
    push_levels(L);
    lua_setfield(L, gpu, "levels");
}
