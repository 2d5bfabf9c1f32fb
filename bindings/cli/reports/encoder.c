// Lua values as JSON text.
#include <jansson.h>

#include "bindings/cli/common/libraries.h"
#include "runtime/base/text.h"

enum { VALUE = 1, KEY_ORDER = 2 };

// JSON has no way to hold bytes that are not UTF-8.
static json_t *printable_string(lua_State *L) {
    gh_text text = {0};
    gh_text_add_printable(&text, lua_tostring(L, -1), lua_rawlen(L, -1));
    json_t *string = json_stringn_nocheck(text.length ? text.data : "", text.length);
    gh_text_free(&text);
    return string;
}

static json_t *pop_value(lua_State *L);

static json_t *list_of(lua_State *L) {
    json_t *list = json_array();
    for (size_t i = 1; i <= lua_rawlen(L, -1); i++) {
        lua_rawgeti(L, -1, (lua_Integer)i);
        json_array_append_new(list, pop_value(L));
    }
    return list;
}

// Takes `object`, and returns it with its keys in the caller's order.
static json_t *in_order(lua_State *L, json_t *object) {
    json_t *ordered = json_object();
    for (lua_Integer i = 1; lua_rawgeti(L, KEY_ORDER, i) == LUA_TSTRING; i++, lua_pop(L, 1)) {
        json_t *value = json_object_get(object, lua_tostring(L, -1));
        if (value) json_object_set(ordered, lua_tostring(L, -1), value);
    }
    lua_pop(L, 1);
    json_object_update_missing(ordered, object);
    json_decref(object);
    return ordered;
}

// A table with no string for a key is a list.
static json_t *table_of(lua_State *L) {
    luaL_checkstack(L, 3, NULL);
    json_t *object = json_object();
    for (lua_pushnil(L); lua_next(L, -2);) {
        if (lua_type(L, -2) == LUA_TSTRING) {
            const char *key = lua_tostring(L, -2);
            json_object_set_new(object, key, pop_value(L));
        } else {
            lua_pop(L, 1);
        }
    }
    if (json_object_size(object)) return lua_istable(L, KEY_ORDER) ? in_order(L, object) : object;
    json_decref(object);
    return list_of(L);
}

static json_t *pop_value(lua_State *L) {
    json_t *value = NULL;
    switch (lua_type(L, -1)) {
    case LUA_TBOOLEAN: value = json_boolean(lua_toboolean(L, -1)); break;
    case LUA_TNUMBER:
        value = lua_isinteger(L, -1) ? json_integer(lua_tointeger(L, -1)) : json_real(lua_tonumber(L, -1));
        break;
    case LUA_TSTRING: value = printable_string(L); break;
    case LUA_TTABLE: value = table_of(L); break;
    default: break;
    }
    lua_pop(L, 1);
    return value ? value : json_null();
}

static int encoder_json(lua_State *L) {
    enum { LUA_DIGITS = 14 };
    lua_settop(L, KEY_ORDER);
    lua_pushvalue(L, VALUE);
    json_t *value = pop_value(L);
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(LUA_DIGITS) |
                                       JSON_INDENT(lua_istable(L, KEY_ORDER) ? 2 : 0));
    json_decref(value);
    lua_pushstring(L, text);
    free(text);
    return 1;
}

int gh_open_encoder(lua_State *L) {
    static const luaL_Reg functions[] = {{"json", encoder_json}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
