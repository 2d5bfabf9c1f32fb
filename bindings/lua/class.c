#include "bindings/lua/objects.h"
#include "runtime/base/assert.h"

static const gh_lua_class *class_of_closure(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(1)); }

static const char *short_name(const gh_lua_class *class) { return strchr(class->name, '.') + 1; }

static bool is_closed(const gh_lua_class *class, const void *object) {
    return class->release && !*(void *const *)object;
}

void *gh_lua_new(lua_State *L, const gh_lua_class *class) {
    void *object = memset(lua_newuserdatauv(L, class->size, 1), 0, class->size);
    lua_rawgetp(L, LUA_REGISTRYINDEX, class);
    lua_setmetatable(L, -2);
    return object;
}

void *gh_lua_test(lua_State *L, int index, const gh_lua_class *class) {
    if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
    lua_rawgetp(L, LUA_REGISTRYINDEX, class);
    bool is_instance = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return is_instance ? lua_touserdata(L, index) : NULL;
}

static void *check_open_or_closed(lua_State *L, int index, const gh_lua_class *class) {
    void *object = gh_lua_test(L, index, class);
    if (object) return object;
    const char *name = short_name(class);
    char expected[64];
    snprintf(expected, sizeof expected, "%s %s", strchr("aeiou", name[0]) ? "an" : "a", name);
    gh_lua_wrong_type(L, index, NULL, expected);
}

void *gh_lua_check(lua_State *L, int index, const gh_lua_class *class) {
    void *object = check_open_or_closed(L, index, class);
    if (is_closed(class, object)) gh_lua_invalid(L, "the %s has been closed", short_name(class));
    return object;
}

void *gh_lua_check_handle(lua_State *L, int index, const gh_lua_class *class) {
    return *(void **)gh_lua_check(L, index, class);
}

void gh_lua_release(lua_State *L, const gh_lua_class *class, void *object) {
    GH_ASSERT(!is_closed(class, object));
    gh_lua_state *state = gh_lua_state_of(L);
    if (state->is_in_callback) {
        GH_PUSH(&state->postponed, (gh_postponed){class->release, gh_copy_bytes(object, class->size)});
    } else {
        class->release(object);
    }
    memset(object, 0, class->size);
}

void gh_lua_push_text(lua_State *L, gh_text *text) {
    lua_pushlstring(L, text->data ? text->data : "", text->length);
    gh_text_free(text);
}

static int collect(lua_State *L) {
    const gh_lua_class *class = class_of_closure(L);
    void *object = check_open_or_closed(L, 1, class);
    bool is_plain_array = class == &gh_array_class && ((gh_view *)object)->type != GH_PTR;
    if (!is_closed(class, object) && !is_plain_array && gh_lua_is_at_stop(L)) gh_lua_release(L, class, object);
    if (!is_closed(class, object)) class->release(object);
    memset(object, 0, class->size);
    return 0;
}

static int close_object(lua_State *L) {
    const gh_lua_class *class = class_of_closure(L);
    void *object = check_open_or_closed(L, 1, class);
    if (is_closed(class, object)) return 0;
    if (class->close) return class->close(L);
    gh_lua_release(L, class, object);
    return 0;
}

static int to_string(lua_State *L) {
    const gh_lua_class *class = class_of_closure(L);
    void *object = check_open_or_closed(L, 1, class);
    gh_text raw = {0}, text = {0};
    gh_text_printf(&raw, "%s ", short_name(class));
    if (is_closed(class, object)) gh_text_add(&raw, "(closed)");
    if (!is_closed(class, object)) class->describe(object, &raw);
    gh_text_add_printable(&text, raw.data, raw.length);
    gh_text_free(&raw);
    gh_lua_push_text(L, &text);
    return 1;
}

// Upvalues: the class, its methods, its fields.
static int index_object(lua_State *L) {
    const gh_lua_class *class = class_of_closure(L);
    lua_settop(L, 2);
    if (lua_type(L, 2) == LUA_TSTRING) {
        lua_pushvalue(L, 2);
        if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL) return 1;
        lua_pushvalue(L, 2);
        lua_rawget(L, lua_upvalueindex(3));
        lua_CFunction field = lua_tocfunction(L, -1);
        lua_settop(L, 2);
        if (field) return field(L);
    }
    return class->index ? class->index(L) : 0;
}

static int refuse_assignment(lua_State *L) {
    gh_lua_invalid(L, "the fields of a %s cannot be set", short_name(class_of_closure(L)));
}

static void set_closure(lua_State *L, int table, const char *key, lua_CFunction function, const gh_lua_class *class) {
    lua_pushlightuserdata(L, (void *)class);
    lua_pushcclosure(L, function, 1);
    lua_setfield(L, table, key);
}

void gh_lua_add_functions(lua_State *L, int index, const luaL_Reg *functions) {
    lua_pushvalue(L, index);
    if (functions) luaL_setfuncs(L, functions, 0);
    lua_pop(L, 1);
}

static int push_functions(lua_State *L, const luaL_Reg *functions) {
    lua_newtable(L);
    gh_lua_add_functions(L, -1, functions);
    return lua_gettop(L);
}

// Adds the keys of a table to the list on top of the stack.
static void list_keys(lua_State *L, int table) {
    for (lua_pushnil(L); lua_next(L, table);) {
        lua_copy(L, -2, -1);
        lua_rawseti(L, -3, (lua_Integer)lua_rawlen(L, -3) + 1);
    }
}

static void set_members(lua_State *L, int metatable, const gh_lua_class *class) {
    lua_pushlightuserdata(L, (void *)class);
    int methods = push_functions(L, class->methods), fields = push_functions(L, class->fields);
    if (class->release || class->close) set_closure(L, methods, "close", close_object, class);
    lua_pushvalue(L, methods);
    lua_setfield(L, metatable, "__methods");
    lua_newtable(L);
    list_keys(L, methods);
    list_keys(L, fields);
    lua_setfield(L, metatable, "__members");
    lua_pushcclosure(L, index_object, 3);
    lua_setfield(L, metatable, "__index");
}

void gh_lua_define(lua_State *L, const gh_lua_class *class) {
    luaL_newmetatable(L, class->name);
    int metatable = lua_gettop(L);
    gh_lua_set_string(L, "__metatable", class->name);
    set_members(L, metatable, class);
    set_closure(L, metatable, "__newindex", refuse_assignment, class);
    if (class->describe) set_closure(L, metatable, "__tostring", to_string, class);
    if (class->release) set_closure(L, metatable, "__gc", collect, class);
    if (class->release || class->close) set_closure(L, metatable, "__close", close_object, class);
    gh_lua_add_functions(L, metatable, class->metamethods);
    lua_rawsetp(L, LUA_REGISTRYINDEX, class);
}
