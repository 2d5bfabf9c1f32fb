// The arguments of stream:launch and dev:launch.
#include "bindings/lua/triton.h"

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
    gh_lua_options(L, SHAPE,
                   (const char *const[]){"grid", "block", "shared", "cooperative", "cluster", "programmatic", NULL});
    if (!read_sizes(L, "grid", shape.grid)) gh_lua_raise(L, gh_fail(GH_INVALID_LAUNCH, "`grid` is missing"));
    shape.has_block = read_sizes(L, "block", shape.block);
    shape.has_cluster = read_sizes(L, "cluster", shape.cluster);
    shape.has_shared = gh_lua_push_option(L, SHAPE, "shared");
    if (shape.has_shared) shape.shared_bytes = gh_lua_integer(L, -1, "shared");
    gh_lua_boolean_option(L, SHAPE, "cooperative", &shape.cooperative);
    gh_lua_boolean_option(L, SHAPE, "programmatic", &shape.programmatic);
    return shape;
}

static size_t most_arguments(lua_State *L, int last) {
    size_t count = 0;
    for (int index = FIRST_ARGUMENT; index <= last; index++)
        count += gh_lua_test(L, index, &gh_triton_descriptor_class) ? GH_TRITON_MAX_PARTS : 1;
    return count;
}

// Returns their number. One of Triton's descriptors gives several.
static size_t read_arguments(lua_State *L, const gh_kernel *kernel, int last, gh_argument *out) {
    size_t count = 0, descriptors = 0, declared;
    const gh_parameter *parameters = gh_kernel_parameters(kernel, &declared);
    for (int index = FIRST_ARGUMENT; index <= last; index++) {
        // An empty struct has one byte.
        if (count < declared && parameters[count].slot.size != 1) gh_lua_prefer_names(L, index);
        if (gh_lua_to_argument(L, index, &out[count])) {
            count++;
        } else if (gh_lua_test(L, index, &gh_triton_descriptor_class)) {
            gh_triton_parts parts = gh_lua_split_descriptor(L, KERNEL, index, descriptors++, count);
            for (size_t i = 0; i < parts.count; i++) out[count++] = parts.items[i];
        } else {
            gh_lua_wrong_type(L, index, lua_pushfstring(L, "argument %d of %s", index - SHAPE, gh_kernel_name(kernel)),
                              "a number, boolean, buffer, array, scalar or struct");
        }
    }
    return count;
}

void gh_lua_launch(lua_State *L, gh_stream *stream) {
    gh_kernel *kernel = ((gh_lua_kernel *)gh_lua_check(L, KERNEL, &gh_kernel_class))->kernel;
    int last = lua_gettop(L);
    gh_launch_shape shape = read_shape(L);
    size_t most = most_arguments(L, last);
    gh_argument usual[USUAL_ARGUMENTS];
    gh_argument *arguments = most <= USUAL_ARGUMENTS ? usual : lua_newuserdatauv(L, most * sizeof *usual, 0);
    size_t count = read_arguments(L, kernel, last, arguments);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_stream_launch(stream, kernel, &shape, arguments, count));
}
