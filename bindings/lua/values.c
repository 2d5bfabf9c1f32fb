// Kernel arguments that Lua has no type for: gpu.scalar, gpu.null and gpu.struct.
#include "bindings/lua/objects.h"
#include "runtime/core/fields.h"

static void describe_scalar(void *object, gh_text *out) {
    const gh_scalar *scalar = object;
    gh_text_printf(out, "%s %s", gh_type_names[scalar->type], gh_element_format(scalar->type, scalar->bytes).text);
}

static const gh_lua_class scalar_class;

static int scalar_type(lua_State *L) {
    lua_pushstring(L, gh_type_names[((gh_scalar *)gh_lua_check(L, 1, &scalar_class))->type]);
    return 1;
}

static int scalar_value(lua_State *L) {
    const gh_scalar *scalar = gh_lua_check(L, 1, &scalar_class);
    gh_lua_push_number(L, gh_number_load(scalar->type, scalar->bytes));
    return 1;
}

static const gh_lua_class scalar_class = {
    .name = "gpuharness.scalar",
    .size = sizeof(gh_scalar),
    .fields = (const luaL_Reg[]){{"type", scalar_type}, {"value", scalar_value}, {NULL, NULL}},
    .describe = describe_scalar,
};

const gh_scalar *gh_lua_test_scalar(lua_State *L, int index) { return gh_lua_test(L, index, &scalar_class); }

static int gpu_scalar(lua_State *L) {
    gh_lua_no_more_than(L, 2);
    gh_scalar scalar = {.type = gh_lua_type(L, 1)};
    gh_number number = lua_isboolean(L, 2) ? gh_integer(lua_toboolean(L, 2)) : gh_lua_number(L, 2, NULL);
    gh_lua_raise_if(L, gh_number_store(scalar.type, number, scalar.bytes));
    *(gh_scalar *)gh_lua_new(L, &scalar_class) = scalar;
    return 1;
}

static void describe_struct(void *object, gh_text *out) {
    gh_text_printf(out, "of %zu bytes", gh_struct_size(*(gh_struct **)object));
}

static void release_struct(void *object) {
    gh_struct_free(*(gh_struct **)object);
    free(*(gh_struct **)object);
}

static const gh_lua_class struct_class;

static int struct_bytes(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)gh_struct_size(gh_lua_check_handle(L, 1, &struct_class)));
    return 1;
}

static const gh_lua_class struct_class = {
    .name = "gpuharness.struct",
    .size = sizeof(gh_struct *),
    .fields = (const luaL_Reg[]){{"bytes", struct_bytes}, {NULL, NULL}},
    .describe = describe_struct,
    .release = release_struct,
};

gh_struct *gh_lua_push_struct(lua_State *L) {
    gh_struct **structure = gh_lua_new(L, &struct_class);
    return *structure = GH_NEW(gh_struct);
}

static void describe_fields(void *object, gh_text *out) {
    size_t count = (*(gh_fields **)object)->list.count;
    gh_text_printf(out, "of %zu named member%s", count, count == 1 ? "" : "s");
}

static void release_fields(void *object) { gh_fields_release(*(gh_fields **)object); }

static const gh_lua_class fields_class = {
    .name = "gpuharness.named_struct",
    .size = sizeof(gh_fields *),
    .describe = describe_fields,
    .release = release_fields,
};

bool gh_lua_to_argument(lua_State *L, int index, gh_argument *out) {
    const gh_view *view;
    if (lua_type(L, index) == LUA_TNUMBER) {
        *out = (gh_argument){GH_ARGUMENT_NUMBER, .number = gh_lua_number(L, index, NULL)};
    } else if (lua_isboolean(L, index)) {
        *out = (gh_argument){GH_ARGUMENT_BOOLEAN, .boolean = lua_toboolean(L, index)};
    } else if (lua_type(L, index) == LUA_TSTRING) {
        *out = (gh_argument){GH_ARGUMENT_BYTES, .bytes = {lua_tostring(L, index), lua_rawlen(L, index)}};
    } else if ((view = gh_lua_test_view(L, index))) {
        *out = (gh_argument){GH_ARGUMENT_VIEW, .view = *view};
    } else if (gh_lua_test_scalar(L, index)) {
        *out = (gh_argument){GH_ARGUMENT_SCALAR, .scalar = *gh_lua_test_scalar(L, index)};
    } else if (gh_lua_test(L, index, &struct_class)) {
        *out = (gh_argument){GH_ARGUMENT_STRUCT, .structure = gh_lua_check_handle(L, index, &struct_class)};
    } else if (gh_lua_test(L, index, &fields_class)) {
        *out = (gh_argument){GH_ARGUMENT_FIELDS, .fields = gh_lua_check_handle(L, index, &fields_class)};
    } else {
        return false;
    }
    return true;
}

// Only the first key is looked at. A list may have an `n`, as table.pack leaves it.
static bool has_names(lua_State *L, int table) {
    if (!lua_istable(L, table) || lua_rawlen(L, table)) return false;
    lua_pushnil(L);
    if (!lua_next(L, table)) return false;
    bool is_name = lua_type(L, -2) == LUA_TSTRING;
    lua_pop(L, 2);
    return is_name;
}

// `{ n = 0 }` is both the empty list from table.pack and a struct whose one member, n, is zero.
static bool is_empty_pack(lua_State *L, int table) {
    int top = lua_gettop(L);
    lua_pushnil(L);
    bool is_pack = lua_next(L, table) && strcmp(lua_tostring(L, -2), "n") == 0 && lua_isinteger(L, -1) &&
                   lua_tointeger(L, -1) == 0;
    lua_settop(L, top + 1);
    is_pack = is_pack && !lua_next(L, table);
    lua_settop(L, top);
    return is_pack;
}

void gh_lua_prefer_names(lua_State *L, int index) {
    gh_struct **structure = gh_lua_test(L, index, &struct_class);
    if (!structure || !*structure) return;
    if (lua_getiuservalue(L, index, 1) != LUA_TNIL) lua_copy(L, -1, index);
    lua_pop(L, 1);
}

static void push_fields(lua_State *L, int table, const char *path, int depth);

// Adds the value that is on top of the stack, and pops it. It is the member `name`, or else the next item of a list.
static void add_field(lua_State *L, gh_fields *fields, const char *name, const char *owner, int depth) {
    int value = lua_gettop(L);
    const char *path = name ? lua_pushfstring(L, "%s%s%s", owner, *owner ? "." : "", name)
                            : lua_pushfstring(L, "%s[%I]", owner, (lua_Integer)fields->list.count);
    if (lua_istable(L, value)) {
        push_fields(L, value, path, depth + 1);
        lua_replace(L, value);
    }
    gh_lua_prefer_names(L, value);
    gh_argument argument;
    if (!gh_lua_to_argument(L, value, &argument)) {
        gh_lua_wrong_type(L, value, lua_pushfstring(L, "member %s of the struct", path),
                          "a number, boolean, string, scalar, buffer, table or struct");
    }
    gh_lua_raise_if(L, gh_report_prefix(gh_fields_add(fields, name, &argument), "member %s of the struct: ", path));
    lua_settop(L, value - 1);
}

// `path` is that of the member that the table is for, as in C; empty for the whole struct.
static void push_fields(lua_State *L, int table, const char *path, int depth) {
    enum { SLOTS_PER_LEVEL = 8 };
    if (depth > GH_MAX_FIELD_DEPTH)
        gh_lua_invalid(L, "a struct is limited to %d levels; does member %s hold itself?", GH_MAX_FIELD_DEPTH, path);
    luaL_checkstack(L, SLOTS_PER_LEVEL, NULL);
    gh_fields **fields = gh_lua_new(L, &fields_class);
    *fields = gh_fields_create();
    const char *what = *path ? lua_pushfstring(L, "member %s of the struct", path) : lua_pushstring(L, "the struct");
    if (has_names(L, table)) {
        const char *key = lua_pushfstring(L, "each key of %s", what);
        for (lua_pushnil(L); lua_next(L, table);) add_field(L, *fields, gh_lua_string(L, -2, key), path, depth);
        lua_pop(L, 1);
    } else {
        for (size_t i = 1, count = gh_lua_list_length(L, table, what); i <= count; i++) {
            lua_rawgeti(L, table, (lua_Integer)i);
            add_field(L, *fields, NULL, path, depth);
        }
    }
    lua_pop(L, 1);
}

static int gpu_struct(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    bool is_named = has_names(L, 1);
    if (is_named) push_fields(L, 1, "", 1);
    if (is_named && !is_empty_pack(L, 1)) return 1;
    size_t count = gh_lua_list_length(L, 1, "the members");
    gh_struct *structure = gh_lua_push_struct(L);
    if (is_named) {
        lua_insert(L, -2);
        lua_setiuservalue(L, -2, 1);
    }
    for (size_t i = 1; i <= count; i++, lua_pop(L, 1)) {
        gh_argument member;
        lua_rawgeti(L, 1, (lua_Integer)i);
        if (!gh_lua_to_argument(L, -1, &member))
            gh_lua_wrong_type(L, -1, "each member", "a scalar, a buffer or a struct");
        gh_lua_raise_if(L, gh_report_prefix(gh_struct_add(structure, &member), "member %zu of the struct: ", i));
    }
    return 1;
}

void gh_lua_open_values(lua_State *L, int gpu) {
    gh_lua_define(L, &scalar_class);
    gh_lua_define(L, &struct_class);
    gh_lua_define(L, &fields_class);
    gh_lua_add_functions(L, gpu, (const luaL_Reg[]){{"scalar", gpu_scalar}, {"struct", gpu_struct}, {NULL, NULL}});
    ((gh_scalar *)gh_lua_new(L, &scalar_class))->type = GH_PTR;
    lua_setfield(L, gpu, "null");
}
