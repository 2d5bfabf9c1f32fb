#include "bindings/lua/binding.h"

enum { MAX_STRING_SHOWN = 40 };

static void add_value(lua_State *L, int index, gh_text *out) {
    if (lua_type(L, index) == LUA_TNUMBER) {
        gh_text_add(out, gh_number_format(gh_lua_number(L, index, NULL)).text);
    } else if (lua_type(L, index) == LUA_TSTRING) {
        gh_text_printf(out, "\"%.*s%s\"", MAX_STRING_SHOWN, lua_tostring(L, index),
                       lua_rawlen(L, index) > MAX_STRING_SHOWN ? "..." : "");
    } else if (lua_type(L, index) == LUA_TUSERDATA && luaL_getmetafield(L, index, "__name") == LUA_TSTRING) {
        gh_text_printf(out, "a %s", lua_tostring(L, -1));
    } else {
        gh_text_printf(out, "%s%s", lua_isnoneornil(L, index) ? "" : "a ", luaL_typename(L, index));
    }
}

static void add_argument_name(lua_State *L, int index, gh_text *out) {
    lua_Debug frame = {.namewhat = ""};
    if (lua_getstack(L, 0, &frame)) lua_getinfo(L, "n", &frame);
    int position = index - (strcmp(frame.namewhat, "method") == 0);
    if (position == 0) gh_text_add(out, "the object");
    if (position != 0) gh_text_printf(out, "argument %d", position);
    if (frame.name) gh_text_printf(out, " of %s", frame.name);
}

void gh_lua_wrong_type(lua_State *L, int index, const char *what, const char *expected) {
    index = lua_absindex(L, index);
    gh_text text = {0};
    if (what) gh_text_add(&text, what);
    if (!what) add_argument_name(L, index, &text);
    gh_text_printf(&text, " must be %s, but is ", expected);
    add_value(L, index, &text);
    gh_report *report = gh_fail(GH_INVALID_ARGUMENT, "%s", text.data);
    gh_text_free(&text);
    gh_lua_raise(L, report);
}

int64_t gh_lua_integer(lua_State *L, int index, const char *what) {
    int is_integer = 0;
    lua_Integer value = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &is_integer) : 0;
    if (!is_integer) gh_lua_wrong_type(L, index, what, "an integer");
    return value;
}

uint64_t gh_lua_size(lua_State *L, int index, const char *what) {
    int64_t value = gh_lua_integer(L, index, what);
    if (value < 0) gh_lua_wrong_type(L, index, what, "0 or more");
    return (uint64_t)value;
}

gh_number gh_lua_number(lua_State *L, int index, const char *what) {
    if (lua_type(L, index) != LUA_TNUMBER) gh_lua_wrong_type(L, index, what, "a number");
    return lua_isinteger(L, index) ? gh_integer(lua_tointeger(L, index)) : gh_real(lua_tonumber(L, index));
}

const char *gh_lua_string(lua_State *L, int index, const char *what) {
    gh_lua_require(L, index, LUA_TSTRING, what);
    const char *string = lua_tostring(L, index);
    if (strlen(string) != lua_rawlen(L, index)) gh_lua_wrong_type(L, index, what, "a string without a zero byte");
    return string;
}

const char *gh_lua_optional_string(lua_State *L, int index, const char *what) {
    return lua_isnoneornil(L, index) ? NULL : gh_lua_string(L, index, what);
}

static int position_in(lua_State *L, int index, const char *const *names) {
    if (lua_type(L, index) != LUA_TSTRING) return -1;
    for (int i = 0; names[i]; i++) {
        if (strlen(names[i]) == lua_rawlen(L, index) && strcmp(names[i], lua_tostring(L, index)) == 0) return i;
    }
    return -1;
}

_Noreturn static void not_one_of(lua_State *L, int index, const char *what, const char *const *names) {
    index = lua_absindex(L, index);
    gh_text list = {0};
    for (int i = 0; names[i]; i++) gh_text_printf(&list, "%s%s", i ? ", " : "one of ", names[i]);
    bool is_absent = lua_isnone(L, index);
    if (is_absent) lua_settop(L, index);
    gh_lua_push_text(L, &list);
    gh_lua_wrong_type(L, index, what, lua_tostring(L, -1));
}

int gh_lua_choice(lua_State *L, int index, const char *what, const char *const *names) {
    int position = position_in(L, index, names);
    if (position < 0) not_one_of(L, index, what, names);
    return position;
}

gh_type gh_lua_type(lua_State *L, int index) { return (gh_type)gh_lua_choice(L, index, "the type", gh_type_names); }

void gh_lua_require(lua_State *L, int index, int type, const char *what) {
    if (lua_type(L, index) == type) return;
    char expected[32];
    snprintf(expected, sizeof expected, "a %s", lua_typename(L, type));
    gh_lua_wrong_type(L, index, what, expected);
}

void gh_lua_no_more_than(lua_State *L, int count) {
    for (int index = count + 1; index <= lua_gettop(L); index++) {
        if (!lua_isnil(L, index)) gh_lua_wrong_type(L, index, NULL, "left out");
    }
    lua_settop(L, count);
}

size_t gh_lua_list_length(lua_State *L, int index, const char *what) {
    index = lua_absindex(L, index);
    gh_lua_require(L, index, LUA_TTABLE, what);
    size_t length = lua_rawlen(L, index);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        if (lua_isinteger(L, -2) && (lua_Unsigned)lua_tointeger(L, -2) - 1 < length) continue;
        // As table.pack leaves it.
        if (lua_type(L, -2) == LUA_TSTRING && strcmp(lua_tostring(L, -2), "n") == 0 &&
            lua_tointeger(L, -1) == (lua_Integer)length) {
            continue;
        }
        int key = lua_gettop(L) - 1;
        gh_lua_wrong_type(L, key, lua_pushfstring(L, "each key of %s", what ? what : "the list"),
                          "a position counted from 1, with no gap before it");
    }
    return length;
}

void gh_lua_options(lua_State *L, int index, const char *const *names) {
    if (lua_isnoneornil(L, index)) return;
    index = lua_absindex(L, index);
    gh_lua_require(L, index, LUA_TTABLE, NULL);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) gh_lua_choice(L, -2, "an option", names);
}

bool gh_lua_push_option(lua_State *L, int index, const char *key) {
    if (!lua_istable(L, index)) return false;
    index = lua_absindex(L, index);
    lua_pushstring(L, key);
    if (lua_rawget(L, index) != LUA_TNIL) return true;
    lua_pop(L, 1);
    return false;
}

bool gh_lua_size_option(lua_State *L, int index, const char *key, uint64_t *out) {
    if (!gh_lua_push_option(L, index, key)) return false;
    *out = gh_lua_size(L, -1, key);
    lua_pop(L, 1);
    return true;
}

bool gh_lua_number_option(lua_State *L, int index, const char *key, gh_number *out) {
    if (!gh_lua_push_option(L, index, key)) return false;
    *out = gh_lua_number(L, -1, key);
    lua_pop(L, 1);
    return true;
}

bool gh_lua_real_option(lua_State *L, int index, const char *key, double *out) {
    gh_number number;
    if (!gh_lua_number_option(L, index, key, &number)) return false;
    *out = gh_number_to_double(number);
    return true;
}

bool gh_lua_boolean_option(lua_State *L, int index, const char *key, bool *out) {
    if (!gh_lua_push_option(L, index, key)) return false;
    gh_lua_require(L, -1, LUA_TBOOLEAN, key);
    *out = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return true;
}

bool gh_lua_choice_option(lua_State *L, int index, const char *key, const char *const *names, int *out) {
    if (!gh_lua_push_option(L, index, key)) return false;
    *out = gh_lua_choice(L, -1, key, names);
    lua_pop(L, 1);
    return true;
}

void gh_lua_push_triple(lua_State *L, const uint32_t values[3]) {
    lua_createtable(L, 3, 0);
    for (int i = 0; i < 3; i++) {
        lua_pushinteger(L, values[i]);
        lua_rawseti(L, -2, i + 1);
    }
}

void gh_lua_push_number(lua_State *L, gh_number number) {
    if (number.is_integer) {
        lua_pushinteger(L, number.integer);
    } else {
        lua_pushnumber(L, number.real);
    }
}

void gh_lua_set_string(lua_State *L, const char *key, const char *value) {
    lua_pushstring(L, value);
    lua_setfield(L, -2, key);
}

void gh_lua_set_integer(lua_State *L, const char *key, int64_t value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}
