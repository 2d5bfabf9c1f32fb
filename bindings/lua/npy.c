// gpu.load_npy and gpu.save_npy.
#include "bindings/lua/objects.h"
#include "runtime/base/files.h"

// Pops the list of sizes.
static gh_lua_shape pop_shape(lua_State *L) {
    gh_lua_shape shape = {.is_known = true, .rank = gh_lua_list_length(L, -1, "shape")};
    if (shape.rank > GH_NPY_MAX_RANK) gh_lua_invalid(L, "a shape has at most %d sizes", GH_NPY_MAX_RANK);
    for (size_t i = 0; i < shape.rank; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        shape.sizes[i] = gh_lua_size(L, -1, "each size of a shape");
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return shape;
}

gh_lua_shape gh_lua_array_shape(lua_State *L, int array) {
    if (!gh_lua_test(L, array, &gh_array_class)) return (gh_lua_shape){0};
    if (lua_getiuservalue(L, array, 1) == LUA_TTABLE) return pop_shape(L);
    lua_pop(L, 1);
    return (gh_lua_shape){0};
}

gh_lua_shape gh_lua_find_shape(lua_State *L, int options, int array) {
    return gh_lua_push_option(L, options, "shape") ? pop_shape(L) : gh_lua_array_shape(L, array);
}

static gh_status read_array(gh_runtime *runtime, const char *path, gh_npy *npy, gh_view *out) {
    gh_text file = {0};
    GH_RETURN_IF_FAILED(gh_file_read(path, GH_NPY_MAX_FILE_BYTES, &file));
    gh_status status = gh_report_prefix(gh_npy_parse(file.data, file.length, npy), "%s: ", path);
    if (!status) status = gh_array_create(runtime, npy->type, (int64_t)npy->count, path, out);
    if (!status) gh_npy_extract(npy, gh_array_peek(*out, NULL));
    gh_text_free(&file);
    return status;
}

static int gpu_load_npy(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    const char *path = gh_lua_push_resolved_path(L, gh_lua_string(L, 1, NULL));
    gh_view *array = gh_lua_new(L, &gh_array_class);
    gh_npy npy = {0};
    gh_lua_raise_if(L, read_array(gh_lua_enter(L), path, &npy, array));
    lua_createtable(L, (int)npy.rank, 0);
    for (size_t i = 0; i < npy.rank; i++) {
        lua_pushinteger(L, (lua_Integer)npy.shape[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setiuservalue(L, -2, 1);
    gh_lua_account(L, gh_view_bytes(*array));
    return 1;
}

static int gpu_save_npy(lua_State *L) {
    gh_lua_no_more_than(L, 3);
    const char *path = gh_lua_push_resolved_path(L, gh_lua_string(L, 1, NULL));
    gh_lua_options(L, 3, (const char *const[]){"shape", NULL});
    gh_lua_shape shape = gh_lua_find_shape(L, 3, 2);
    gh_view array = *(gh_view *)gh_lua_check(L, 2, &gh_array_class);
    gh_lua_enter(L);
    const void *elements = gh_array_access(array, 0, array.count, GH_READ);
    gh_lua_raise_if(
        L, gh_npy_save(path, array.type, elements, array.count, shape.is_known ? shape.sizes : NULL, shape.rank));
    return 0;
}

void gh_lua_open_array_files(lua_State *L, int gpu) {
    gh_lua_add_functions(L, gpu,
                         (const luaL_Reg[]){{"load_npy", gpu_load_npy}, {"save_npy", gpu_save_npy}, {NULL, NULL}});
}
