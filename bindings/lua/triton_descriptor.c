// gpu.triton.descriptor, and the arguments that a launch makes of one.
#include "bindings/lua/tensor_map.h"
#include "bindings/lua/triton.h"

static void describe(void *object, gh_text *out) {
    gh_text_printf(out, "of \"%s\"", gh_view_name(((gh_triton_tensor *)object)->buffer));
}

static void release(void *object) { gh_view_release(&((gh_triton_tensor *)object)->buffer); }

const gh_lua_class gh_triton_descriptor_class = {
    .name = "gpuharness.triton_descriptor",
    .size = sizeof(gh_triton_tensor),
    .describe = describe,
    .release = release,
};

int gh_lua_triton_descriptor(lua_State *L) {
    enum { OPTIONS = 2 };
    gh_lua_no_more_than(L, OPTIONS);
    gh_triton_tensor tensor = {.buffer = gh_lua_check_buffer(L, 1)};
    gh_lua_require(L, OPTIONS, LUA_TTABLE, NULL);
    gh_lua_options(L, OPTIONS, (const char *const[]){"shape", "strides", "padding", "round_f32_to_tf32", NULL});
    tensor.rank = gh_lua_dimensions_option(L, OPTIONS, "shape", tensor.shape);
    if (!tensor.rank) gh_lua_invalid(L, "a descriptor needs a `shape`");
    tensor.strides[tensor.rank - 1] = 1;
    for (uint32_t i = tensor.rank - 1; i > 0; i--) tensor.strides[i - 1] = tensor.strides[i] * tensor.shape[i];
    uint32_t strides = gh_lua_dimensions_option(L, OPTIONS, "strides", tensor.strides);
    if (strides && strides != tensor.rank)
        gh_lua_invalid(L, "a descriptor needs a stride for each of its %u dimensions, but has %u", tensor.rank,
                       strides);
    int padding = 0;
    gh_lua_choice_option(L, OPTIONS, "padding", (const char *const[]){"zero", "nan", NULL}, &padding);
    tensor.pads_with_nan = padding;
    gh_lua_boolean_option(L, OPTIONS, "round_f32_to_tf32", &tensor.rounds_to_tf32);
    gh_triton_tensor *object = gh_lua_new(L, &gh_triton_descriptor_class);
    *object = tensor;
    gh_view_retain(tensor.buffer);
    return 1;
}

gh_triton_parts gh_lua_split_descriptor(lua_State *L, int kernel_index, int index, size_t ordinal, size_t first) {
    const gh_kernel *kernel = ((gh_lua_kernel *)lua_touserdata(L, kernel_index))->kernel;
    const gh_triton_tensor *tensor = gh_lua_check(L, index, &gh_triton_descriptor_class);
    if (lua_getiuservalue(L, kernel_index, 1) != LUA_TUSERDATA)
        gh_lua_invalid(L, "%s is not from dev:load_triton, and so takes no descriptor of Triton's",
                       gh_kernel_name(kernel));
    const gh_triton_layouts *layouts = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (layouts->count && ordinal >= layouts->count)
        gh_lua_invalid(L, "%s takes only %zu descriptors", gh_kernel_name(kernel), layouts->count);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    gh_struct *map = gh_lua_push_struct(L);
    gh_triton_parts parts;
    gh_lua_enter(L);
    gh_status status = gh_triton_split_tensor(gh_view_device(tensor->buffer), kernel, first,
                                              layouts->count ? &layouts->items[ordinal] : NULL, tensor, map, &parts);
    gh_lua_raise_if(L, gh_report_prefix(status, "descriptor %zu of %s: ", ordinal + 1, gh_kernel_name(kernel)));
    return parts;
}
