// gpu.assert_close and gpu.assert_equal, and gpu.history, by which they explain a mismatch.
#include "bindings/lua/objects.h"
#include "runtime/core/doubts.h"
#include "runtime/core/provenance.h"

static bool has_no_floats(lua_State *L, int table) {
    bool found = false;
    for (lua_Integer i = 1, count = (lua_Integer)lua_rawlen(L, table); i <= count && !found; i++) {
        found = lua_rawgeti(L, table, i) == LUA_TNUMBER && !lua_isinteger(L, -1);
        lua_pop(L, 1);
    }
    return !found;
}

// The element type for a list of Lua numbers: one that keeps all the precision that the other operand has.
static gh_type type_for_table(lua_State *L, int table, const gh_view *other, bool exactly) {
    if (other && gh_type_is_float(other->type)) return other->type;
    if ((!other && !exactly) || !has_no_floats(L, table)) return GH_F64;
    return other && (other->type == GH_U64 || other->type == GH_PTR) ? other->type : GH_I64;
}

static void replace_by_array(lua_State *L, int index, const gh_view *other, bool exactly) {
    if (lua_type(L, index) == LUA_TNUMBER) {
        lua_createtable(L, 1, 0);
        lua_pushvalue(L, index);
        lua_rawseti(L, -2, 1);
        lua_replace(L, index);
    }
    if (!lua_istable(L, index)) gh_lua_wrong_type(L, index, NULL, "a buffer, an array, a table or a number");
    gh_lua_push_array_of(L, type_for_table(L, index, other, exactly), index);
    lua_replace(L, index);
}

static int compare(lua_State *L, bool exactly) {
    static const char *const names[] = {"rtol", "atol", "equal_nan", "shape", NULL};
    gh_lua_no_more_than(L, 3);
    gh_lua_options(L, 3, exactly ? names + 2 : names);
    gh_compare_options options = {0};
    options.has_rtol = gh_lua_real_option(L, 3, "rtol", &options.rtol);
    options.has_atol = gh_lua_real_option(L, 3, "atol", &options.atol);
    gh_lua_boolean_option(L, 3, "equal_nan", &options.equal_nan);
    gh_lua_shape shape = gh_lua_find_shape(L, 3, 2);
    options.shape = shape.is_known ? shape.sizes : NULL;
    options.rank = shape.rank;

    const gh_view *actual = gh_lua_test_view(L, 1), *expected = gh_lua_test_view(L, 2);
    if (!actual) replace_by_array(L, 1, expected, exactly);
    if (!expected) replace_by_array(L, 2, actual, exactly);
    gh_lua_shape got = gh_lua_array_shape(L, 1), wanted = gh_lua_array_shape(L, 2);
    gh_runtime *runtime = gh_lua_enter(L);
    gh_status status = gh_assert_views(gh_lua_check_view(L, 1), gh_lua_check_view(L, 2), exactly, &options);
    gh_report *doubt =
        got.is_known && wanted.is_known ? gh_compare_shapes(got.sizes, got.rank, wanted.sizes, wanted.rank) : NULL;
    if (status && doubt && status->kind == GH_MISMATCH) gh_report_append(status, "\n%s", doubt->message);
    gh_lua_raise_if(L, status ? gh_first_failure(status, doubt) : gh_doubt(runtime, doubt));
    return 0;
}

static int gpu_assert_close(lua_State *L) { return compare(L, false); }

static int gpu_assert_equal(lua_State *L) { return compare(L, true); }

static int gpu_history(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    int64_t bytes = lua_isnoneornil(L, 1) ? GH_DEFAULT_HISTORY : (int64_t)gh_lua_size(L, 1, NULL);
    gh_limit_history(gh_lua_enter(L), bytes);
    return 0;
}

void gh_lua_open_comparisons(lua_State *L, int gpu) {
    static const luaL_Reg functions[] = {
        {"assert_close", gpu_assert_close}, {"assert_equal", gpu_assert_equal}, {"history", gpu_history}, {NULL, NULL}};
    gh_lua_add_functions(L, gpu, functions);
    gh_lua_open_grids(L, gpu);
}
