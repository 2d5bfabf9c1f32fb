#include "bindings/lua/objects.h"
#include "runtime/base/rng.h"
#include "runtime/data/random.h"

static gh_view check_array(lua_State *L) { return *(gh_view *)gh_lua_check(L, 1, &gh_array_class); }

static uint8_t *access_elements(lua_State *L, gh_view array, uint64_t index, uint64_t count, gh_access access) {
    uint8_t *elements = gh_array_access_unwatched(array);
    if (elements) return elements + index * gh_type_size(array.type);
    gh_lua_enter(L);
    return gh_array_access(array, index, count, access);
}

static gh_view push_array(lua_State *L, gh_type type, int64_t count) {
    gh_view *array = gh_lua_new(L, &gh_array_class);
    gh_lua_raise_if(L, gh_array_create(gh_lua_enter(L), type, count, NULL, array));
    gh_lua_account(L, gh_view_bytes(*array));
    return *array;
}

// Pops the value. Nothing else has the array yet, so its memory stays where it is.
static void initialise(lua_State *L, gh_view array, uint8_t *elements, uint64_t index) {
    const gh_view *target = gh_lua_encode(L, -1, array.type, index + 1, elements + index * gh_type_size(array.type));
    if (target) gh_view_points_to(array, index, *target);
    lua_pop(L, 1);
}

// A Lua integer holds a large u64 as a negative number, which no other type may take for the same value.
static gh_number value_for(gh_type type, gh_type stored_as, const void *element) {
    gh_number number = gh_number_load(stored_as, element);
    if (!number.is_integer || number.integer >= 0 || (type == GH_U64) == (stored_as == GH_U64)) return number;
    return gh_real(stored_as == GH_U64 ? (double)(uint64_t)number.integer : (double)number.integer);
}

static gh_view push_converted(lua_State *L, gh_type type, int source) {
    gh_view from = *(gh_view *)gh_lua_check(L, source, &gh_array_class);
    if (type == GH_PTR || from.type == GH_PTR) gh_lua_invalid(L, "an array cannot be converted from or to ptr");
    gh_view array = push_array(L, type, (int64_t)from.count);
    lua_getiuservalue(L, source, 1);
    lua_setiuservalue(L, -2, 1);
    const uint8_t *values = access_elements(L, from, 0, from.count, GH_READ);
    uint8_t *elements = gh_array_peek(array, NULL);
    for (uint64_t i = 0; i < array.count; i++) {
        gh_lua_push_number(L, value_for(type, from.type, values + i * gh_type_size(from.type)));
        initialise(L, array, elements, i);
    }
    return array;
}

gh_view gh_lua_push_array_of(lua_State *L, gh_type type, int table) {
    if (gh_lua_test(L, table, &gh_array_class)) return push_converted(L, type, table);
    gh_view array = push_array(L, type, (int64_t)gh_lua_list_length(L, table, "the values"));
    uint8_t *elements = gh_array_peek(array, NULL);
    for (uint64_t i = 0; i < array.count; i++) {
        lua_rawgeti(L, table, (lua_Integer)i + 1);
        initialise(L, array, elements, i);
    }
    return array;
}

static void push_from_bytes(lua_State *L, gh_type type) {
    size_t size = lua_rawlen(L, 2);
    if (size % gh_type_size(type)) gh_lua_invalid(L, "%zu bytes are no whole number of %s", size, gh_type_names[type]);
    gh_view array = push_array(L, type, (int64_t)(size / gh_type_size(type)));
    memcpy(gh_array_peek(array, NULL), lua_tostring(L, 2), size);
}

static void fill_by_function(lua_State *L, gh_view array) {
    uint8_t *elements = gh_array_peek(array, NULL);
    for (uint64_t i = 0; i < array.count; i++) {
        lua_pushvalue(L, 3);
        lua_pushinteger(L, (lua_Integer)i + 1);
        lua_call(L, 1, 1);
        initialise(L, array, elements, i);
    }
}

static void fill_with_value(lua_State *L, gh_view array) {
    uint8_t element[8], *elements = gh_array_peek(array, NULL);
    const gh_view *target = gh_lua_encode(L, 3, array.type, 0, element);
    size_t bytes = gh_view_bytes(array), done = GH_MIN(bytes, gh_type_size(array.type));
    memcpy(elements, element, done);
    for (; done < bytes; done *= 2) memcpy(elements + done, elements, GH_MIN(done, bytes - done));
    for (uint64_t i = 0; target && i < array.count; i++) gh_view_points_to(array, i, *target);
}

static int gpu_array(lua_State *L) {
    gh_type type = gh_lua_type(L, 1);
    gh_lua_no_more_than(L, lua_type(L, 2) == LUA_TNUMBER ? 3 : 2);
    if (lua_istable(L, 2) || gh_lua_test(L, 2, &gh_array_class)) {
        gh_lua_push_array_of(L, type, 2);
    } else if (lua_type(L, 2) == LUA_TSTRING) {
        push_from_bytes(L, type);
    } else if (lua_type(L, 2) == LUA_TNUMBER) {
        gh_view array = push_array(L, type, gh_lua_integer(L, 2, NULL));
        if (!lua_isnil(L, 3)) (lua_isfunction(L, 3) ? fill_by_function : fill_with_value)(L, array);
    } else {
        gh_lua_wrong_type(L, 2, NULL, "a table of values, an array, a string of bytes or a count");
    }
    return 1;
}

static int gpu_random(lua_State *L) {
    gh_lua_no_more_than(L, 3);
    gh_type type = gh_lua_type(L, 1);
    int64_t count = gh_lua_integer(L, 2, NULL);
    gh_lua_options(L, 3, (const char *const[]){"min", "max", "seed", NULL});
    gh_random_options options = {0};
    options.has_min = gh_lua_number_option(L, 3, "min", &options.min);
    options.has_max = gh_lua_number_option(L, 3, "max", &options.max);
    bool has_seed = gh_lua_push_option(L, 3, "seed");
    options.seed = has_seed ? (uint64_t)gh_lua_integer(L, -1, "seed") : gh_rng_next(&gh_lua_state_of(L)->random);
    gh_view array = push_array(L, type, count);
    gh_lua_raise_if(L, gh_random_fill(type, gh_array_peek(array, NULL), array.count, &options));
    return 1;
}

static int array_index(lua_State *L) {
    if (lua_type(L, 2) == LUA_TSTRING) return 0;
    gh_view array = check_array(L);
    if (gh_lua_is_end_of_ipairs(L, 2, array)) return 0;
    const uint8_t *element = access_elements(L, array, gh_lua_position(L, 2, array), 1, GH_READ);
    gh_lua_push_number(L, gh_number_load(array.type, element));
    return 1;
}

static int array_assign(lua_State *L) {
    gh_view array = check_array(L);
    uint64_t index = gh_lua_position(L, 2, array);
    uint8_t element[8];
    const gh_view *target = gh_lua_encode(L, 3, array.type, 0, element);
    memcpy(access_elements(L, array, index, 1, GH_WRITE), element, gh_type_size(array.type));
    if (array.type == GH_PTR) gh_view_forget_pointer(array, index);
    if (target) gh_view_points_to(array, index, *target);
    return 0;
}

static int array_totable(lua_State *L) {
    uint64_t count = check_array(L).count;
    if (count > INT32_MAX) gh_lua_invalid(L, "a table holds at most %d values", INT32_MAX);
    lua_createtable(L, (int)count, 0);
    gh_view array = check_array(L);
    const uint8_t *elements = access_elements(L, array, 0, count, GH_READ);
    for (uint64_t i = 0; i < count; i++) {
        gh_lua_push_number(L, gh_number_load(array.type, elements + i * gh_type_size(array.type)));
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int array_raw(lua_State *L) {
    gh_view array = check_array(L);
    lua_pushlstring(L, (const char *)access_elements(L, array, 0, array.count, GH_READ), gh_view_bytes(array));
    return 1;
}

static int array_shape(lua_State *L) {
    uint64_t count = check_array(L).count;
    if (lua_getiuservalue(L, 1, 1) == LUA_TTABLE) return 1;
    lua_createtable(L, 1, 0);
    lua_pushinteger(L, (lua_Integer)count);
    lua_rawseti(L, -2, 1);
    return 1;
}

const gh_lua_class gh_array_class = {
    .name = "gpuharness.array",
    .size = sizeof(gh_lua_view),
    .methods =
        (const luaL_Reg[]){{"totable", array_totable}, {"raw", array_raw}, {"view", gh_lua_view_slice}, {NULL, NULL}},
    .fields =
        (const luaL_Reg[]){
            {"type", gh_lua_view_type}, {"bytes", gh_lua_view_bytes}, {"shape", array_shape}, {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__len", gh_lua_view_length}, {"__newindex", array_assign}, {NULL, NULL}},
    .index = array_index,
    .describe = gh_lua_describe_view,
    .release = gh_lua_release_view,
};

void gh_lua_open_arrays(lua_State *L, int gpu) {
    gh_lua_define(L, &gh_array_class);
    gh_lua_add_functions(L, gpu, (const luaL_Reg[]){{"array", gpu_array}, {"random", gpu_random}, {NULL, NULL}});
}
