#include "bindings/lua/tensor_map.h"

#include "runtime/core/tensor_map.h"

enum { BUFFER = 2, OPTIONS = 3 };

uint32_t gh_lua_dimensions_option(lua_State *L, int options, const char *key, uint64_t *out) {
    if (!gh_lua_push_option(L, options, key)) return 0;
    size_t count = gh_lua_list_length(L, -1, key);
    if (count > GH_TENSOR_MAX_RANK)
        gh_lua_invalid(L, "%s has %zu numbers, but a tensor has at most %d dimensions", key, count, GH_TENSOR_MAX_RANK);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        out[i] = gh_lua_size(L, -1, key);
    }
    lua_pop(L, 1);
    return (uint32_t)count;
}

// Pushes the option, if it is there, which must be a list of that length.
static bool push_list(lua_State *L, const char *key, uint32_t wanted, uint32_t rank) {
    if (!gh_lua_push_option(L, OPTIONS, key)) return false;
    size_t count = gh_lua_list_length(L, -1, key);
    if (count != wanted)
        gh_lua_invalid(L, "%s must have %u numbers for %u dimensions, but has %zu", key, wanted, rank, count);
    return true;
}

static bool read_sizes(lua_State *L, const char *key, uint32_t wanted, uint32_t rank, uint64_t *out) {
    if (!push_list(L, key, wanted, rank)) return false;
    lua_pop(L, 1);
    gh_lua_dimensions_option(L, OPTIONS, key, out);
    return true;
}

static bool read_corner(lua_State *L, const char *key, uint32_t rank, int64_t *out) {
    uint32_t count = GH_MAX(rank, 2) - 2;
    if (!push_list(L, key, count, rank)) return false;
    for (uint32_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        out[i] = gh_lua_integer(L, -1, key);
    }
    lua_pop(L, 1);
    return true;
}

// A mode by its name, or by the number of bytes that the name starts with.
static int read_mode(lua_State *L, const char *key, const char *const *names) {
    if (!gh_lua_push_option(L, OPTIONS, key)) return 0;
    if (lua_isinteger(L, -1)) {
        lua_Integer bytes = lua_tointeger(L, -1);
        lua_pushfstring(L, bytes ? "%IB" : "none", bytes);
        lua_remove(L, -2);
    }
    int mode = gh_lua_choice(L, -1, key, names);
    lua_pop(L, 1);
    return mode;
}

static void read_codes(lua_State *L, gh_tensor_map *map) {
    int element = (int)map->element, fill = GH_FILL_ZERO;
    gh_lua_choice_option(L, OPTIONS, "type", gh_tensor_element_names, &element);
    gh_lua_choice_option(L, OPTIONS, "fill", (const char *const[]){"zero", "nan", NULL}, &fill);
    map->element = (gh_tensor_element)element;
    map->fill = (gh_tensor_fill)fill;
    map->swizzle = (gh_tensor_swizzle)read_mode(L, "swizzle", gh_tensor_swizzle_names);
    map->interleave =
        (gh_tensor_interleave)read_mode(L, "interleave", (const char *const[]){"none", "16B", "32B", NULL});
    map->l2_promotion =
        (uint32_t)read_mode(L, "l2_promotion", (const char *const[]){"none", "64B", "128B", "256B", NULL});
}

static void read_box(lua_State *L, gh_tensor_map *map) {
    bool has_box = read_sizes(L, "box", map->rank, map->rank, map->box);
    bool has_channels = gh_lua_size_option(L, OPTIONS, "channels", &map->box[0]);
    bool has_pixels = gh_lua_size_option(L, OPTIONS, "pixels", &map->box[1]);
    bool has_lower = read_corner(L, "lower", map->rank, map->lower);
    bool has_upper = read_corner(L, "upper", map->rank, map->upper);
    if (has_box ? has_channels || has_pixels || has_lower || has_upper : !has_channels || !has_pixels)
        gh_lua_invalid(L, "a tensor map needs either `box`, or for im2col `channels` and `pixels` with its corners");
    map->mode = has_box ? GH_TENSOR_TILED : GH_TENSOR_IM2COL;
}

static gh_tensor_map read_map(lua_State *L, gh_type type) {
    gh_tensor_map map = {.element = gh_tensor_element_for(type), .element_strides = {1, 1, 1, 1, 1}};
    read_codes(L, &map);
    map.rank = gh_lua_dimensions_option(L, OPTIONS, "shape", map.shape);
    if (!map.rank) gh_lua_invalid(L, "a tensor map needs a `shape`");
    if (!read_sizes(L, "strides", map.rank - 1, map.rank, map.strides)) {
        map.strides[0] = map.shape[0] * gh_tensor_element_bits(map.element) / 8;
        for (uint32_t i = 1; i + 1 < map.rank; i++) map.strides[i] = map.strides[i - 1] * map.shape[i];
    }
    read_sizes(L, "element_strides", map.rank, map.rank, map.element_strides);
    read_box(L, &map);
    return map;
}

int gh_lua_tensor_map(lua_State *L) {
    gh_device *device = gh_lua_check_device(L, 1);
    gh_lua_no_more_than(L, OPTIONS);
    gh_view buffer = gh_lua_check_buffer(L, BUFFER);
    gh_lua_require(L, OPTIONS, LUA_TTABLE, NULL);
    gh_lua_options(L, OPTIONS,
                   (const char *const[]){"shape", "strides", "box", "element_strides", "type", "swizzle", "interleave",
                                         "fill", "l2_promotion", "channels", "pixels", "lower", "upper", "in_memory",
                                         NULL});
    gh_tensor_map map = read_map(L, buffer.type);
    bool is_in_memory = false;
    gh_lua_boolean_option(L, OPTIONS, "in_memory", &is_in_memory);
    gh_struct *argument = gh_lua_push_struct(L);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_tensor_map_argument(device, buffer, map, argument));
    if (!is_in_memory) return 1;
    gh_lua_view *copy = gh_lua_new(L, &gh_buffer_class);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_tensor_map_put(argument, &copy->view));
    copy->owns_memory = true;
    return 1;
}
