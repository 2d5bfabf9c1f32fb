// Kernel arguments that Lua has no type for: gpu.scalar, gpu.null and gpu.struct.
#include "bindings/objects.h"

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
    } else {
        return false;
    }
    return true;
}

static int gpu_struct(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    size_t count = gh_lua_list_length(L, 1, "the members");
    gh_struct **structure = gh_lua_new(L, &struct_class);
    *structure = GH_NEW(gh_struct);
    for (size_t i = 1; i <= count; i++, lua_pop(L, 1)) {
        gh_argument member;
        lua_rawgeti(L, 1, (lua_Integer)i);
        if (!gh_lua_to_argument(L, -1, &member))
            gh_lua_wrong_type(L, -1, "each member", "a scalar, a buffer or a struct");
        gh_lua_raise_if(L, gh_report_prefix(gh_struct_add(*structure, &member), "member %zu of the struct: ", i));
    }
    return 1;
}

void gh_lua_open_values(lua_State *L, int gpu) {
    gh_lua_define(L, &scalar_class);
    gh_lua_define(L, &struct_class);
    gh_lua_add_functions(L, gpu, (const luaL_Reg[]){{"scalar", gpu_scalar}, {"struct", gpu_struct}, {NULL, NULL}});
    ((gh_scalar *)gh_lua_new(L, &scalar_class))->type = GH_PTR;
    lua_setfield(L, gpu, "null");
}
