// The arguments of stream:launch and dev:launch.
#include "bindings/lua/objects.h"

enum { KERNEL = 2, SHAPE = 3, FIRST_ARGUMENT = 4, USUAL_ARGUMENTS = 16 };

static bool read_sizes(lua_State *L, const char *key, int64_t sizes[3]) {
    if (!gh_lua_push_option(L, SHAPE, key)) return false;
    sizes[0] = sizes[1] = sizes[2] = 1;
    if (lua_istable(L, -1)) {
        size_t count = gh_lua_list_length(L, -1, key);
        if (count < 1 || count > 3) gh_lua_invalid(L, "%s must have one, two or three sizes, but has %zu", key, count);
        for (size_t axis = 0; axis < count; axis++) {
            lua_rawgeti(L, -1, (lua_Integer)axis + 1);
            sizes[axis] = gh_lua_integer(L, -1, key);
            lua_pop(L, 1);
        }
    } else {
        sizes[0] = gh_lua_integer(L, -1, key);
    }
    lua_pop(L, 1);
    return true;
}

static gh_launch_shape read_shape(lua_State *L) {
    gh_launch_shape shape = {0};
    if (!lua_istable(L, SHAPE)) gh_lua_wrong_type(L, SHAPE, NULL, "a table such as { grid = 4, block = 256 }");
    gh_lua_options(L, SHAPE, (const char *const[]){"grid", "block", "shared", "cooperative", NULL});
    if (!read_sizes(L, "grid", shape.grid)) gh_lua_raise(L, gh_fail(GH_INVALID_LAUNCH, "`grid` is missing"));
    shape.has_block = read_sizes(L, "block", shape.block);
    shape.has_shared = gh_lua_push_option(L, SHAPE, "shared");
    if (shape.has_shared) shape.shared_bytes = gh_lua_integer(L, -1, "shared");
    gh_lua_boolean_option(L, SHAPE, "cooperative", &shape.cooperative);
    return shape;
}

void gh_lua_launch(lua_State *L, gh_stream *stream) {
    gh_kernel *kernel = ((gh_lua_kernel *)gh_lua_check(L, KERNEL, &gh_kernel_class))->kernel;
    int count = lua_gettop(L) - SHAPE;
    gh_launch_shape shape = read_shape(L);
    gh_argument usual[USUAL_ARGUMENTS];
    gh_argument *arguments = count <= USUAL_ARGUMENTS ? usual : lua_newuserdatauv(L, (size_t)count * sizeof *usual, 0);
    size_t declared;
    const gh_parameter *parameters = gh_kernel_parameters(kernel, &declared);
    for (int i = 0; i < count; i++) {
        // An empty struct has one byte.
        if ((size_t)i < declared && parameters[i].slot.size != 1) gh_lua_prefer_names(L, FIRST_ARGUMENT + i);
        if (gh_lua_to_argument(L, FIRST_ARGUMENT + i, &arguments[i])) continue;
        gh_lua_wrong_type(L, FIRST_ARGUMENT + i, lua_pushfstring(L, "argument %d of %s", i + 1, gh_kernel_name(kernel)),
                          "a number, boolean, buffer, array, scalar or struct");
    }
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_stream_launch(stream, kernel, &shape, arguments, (size_t)count));
}
