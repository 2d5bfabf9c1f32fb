// Messages between a supervisor and a worker: trees of Lua tables, as bytes. Both ends are the same program.

#include "bindings/cli/common/libraries.h"
#include "runtime/base/text.h"

// A value is a tag and its bytes. A table's keys and values alternate up to END.
enum { END, FALSE_VALUE, TRUE_VALUE, INTEGER, FLOAT, STRING, TABLE };
enum { DEPTH_LIMIT = 32 };

static void add_tagged(gh_text *out, char tag, const void *bytes, size_t size) {
    gh_text_add_bytes(out, &tag, 1);
    if (size) gh_text_add_bytes(out, bytes, size);
}

static bool add_value(lua_State *L, int index, gh_text *out, int depth);

static bool add_table(lua_State *L, int index, gh_text *out, int depth) {
    if (depth == DEPTH_LIMIT || !lua_checkstack(L, 2)) return false;
    add_tagged(out, TABLE, NULL, 0);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        int top = lua_gettop(L);
        if (!add_value(L, top - 1, out, depth + 1) || !add_value(L, top, out, depth + 1)) return false;
    }
    add_tagged(out, END, NULL, 0);
    return true;
}

static bool add_value(lua_State *L, int index, gh_text *out, int depth) {
    int type = lua_type(L, index);
    if (type == LUA_TSTRING) {
        size_t size = 0;
        const char *bytes = lua_tolstring(L, index, &size);
        add_tagged(out, STRING, &size, sizeof size);
        gh_text_add_bytes(out, bytes, size);
    } else if (lua_isinteger(L, index)) {
        add_tagged(out, INTEGER, &(lua_Integer){lua_tointeger(L, index)}, sizeof(lua_Integer));
    } else if (type == LUA_TNUMBER) {
        add_tagged(out, FLOAT, &(lua_Number){lua_tonumber(L, index)}, sizeof(lua_Number));
    } else if (type == LUA_TBOOLEAN) {
        add_tagged(out, lua_toboolean(L, index) ? TRUE_VALUE : FALSE_VALUE, NULL, 0);
    } else {
        return type == LUA_TTABLE && add_table(L, index, out, depth);
    }
    return true;
}

static int message_encode(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    gh_text bytes = {0};
    bool encoded = add_table(L, 1, &bytes, 0);
    if (encoded) lua_pushlstring(L, bytes.data, bytes.length);
    gh_text_free(&bytes);
    return encoded ? 1 : luaL_error(L, "a message holds only booleans, numbers, strings and shallow tables");
}

typedef struct reader {
    lua_State *L;
    const char *next;
    size_t left;
} reader;

static const char *take(reader *in, size_t size) {
    if (size > in->left) luaL_error(in->L, "a message is cut short");
    in->left -= size;
    in->next += size;
    return in->next - size;
}

// False at the end of a table.
static bool push_value(reader *in, int depth) {
    lua_State *L = in->L;
    union {
        lua_Integer integer;
        lua_Number number;
        size_t size;
    } word = {0};
    char tag = *take(in, 1);
    if (tag == INTEGER || tag == FLOAT || tag == STRING) memcpy(&word, take(in, sizeof word), sizeof word);
    switch (tag) {
    case END: return false;
    case INTEGER: lua_pushinteger(L, word.integer); return true;
    case FLOAT: lua_pushnumber(L, word.number); return true;
    case STRING: lua_pushlstring(L, take(in, word.size), word.size); return true;
    case TABLE: break;
    default: lua_pushboolean(L, tag == TRUE_VALUE); return true;
    }
    luaL_checkstack(L, 3, NULL);
    lua_newtable(L);
    while (push_value(in, depth + 1)) {
        if (depth == DEPTH_LIMIT || !push_value(in, depth + 1)) luaL_error(L, "a message is damaged");
        lua_rawset(L, -3);
    }
    return true;
}

static int message_decode(lua_State *L) {
    reader in = {.L = L};
    in.next = luaL_checklstring(L, 1, &in.left);
    return push_value(&in, 0) ? 1 : 0;
}

int gh_open_message(lua_State *L) {
    static const luaL_Reg functions[] = {{"encode", message_encode}, {"decode", message_decode}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
