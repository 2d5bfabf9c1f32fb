#include <inttypes.h>

#include "bindings/lua/objects.h"

static gh_allocator *check_allocator(lua_State *L) { return gh_lua_check_handle(L, 1, &gh_allocator_class); }

int gh_lua_new_allocator(lua_State *L, gh_device *device) {
    static const char *const guards[] = {[GH_GUARD_REDZONE] = "redzone",
                                         [GH_GUARD_NONE] = "none",
                                         [GH_GUARD_PAGES] = "pages",
                                         [GH_GUARD_PAGES_FRONT] = "pages_front",
                                         NULL};
    gh_lua_no_more_than(L, 2);
    gh_lua_options(L, 2, (const char *const[]){"redzone", "pattern", "guard", "limit", "capacity", NULL});
    gh_allocator_options options = gh_allocator_defaults(device);
    int guard = GH_GUARD_REDZONE;
    uint64_t pattern = 0;
    gh_lua_choice_option(L, 2, "guard", guards, &guard);
    gh_lua_size_option(L, 2, "redzone", &options.redzone);
    gh_lua_size_option(L, 2, "limit", &options.limit);
    gh_lua_size_option(L, 2, "capacity", &options.capacity);
    options.has_pattern = gh_lua_size_option(L, 2, "pattern", &pattern);
    if (pattern > UINT8_MAX) gh_lua_invalid(L, "pattern must be one byte, 0 to 255, but is %" PRIu64, pattern);
    options.pattern = (uint8_t)pattern;
    options.guard = (gh_guard)guard;
    gh_allocator **allocator = gh_lua_new(L, &gh_allocator_class);
    *allocator = gh_allocator_create(device, &options);
    return 1;
}

static gh_lua_view *push_empty_buffer(lua_State *L) {
    gh_lua_view *buffer = gh_lua_new(L, &gh_buffer_class);
    buffer->owns_memory = true;
    gh_lua_enter(L);
    return buffer;
}

static void account(lua_State *L, gh_view buffer) {
    gh_lua_account(L, gh_view_bytes(buffer) + 2 * gh_allocator_defaults(gh_view_device(buffer)).redzone);
}

gh_view gh_lua_push_buffer(lua_State *L, gh_allocator *allocator, gh_type type, int64_t count, const char *name) {
    gh_lua_view *buffer = push_empty_buffer(L);
    gh_lua_raise_if(L, gh_buffer_alloc(allocator, type, count, name, &buffer->view));
    account(L, buffer->view);
    return buffer->view;
}

int gh_lua_alloc(lua_State *L, gh_allocator *allocator) {
    gh_lua_no_more_than(L, 4);
    gh_type type = gh_lua_type(L, 2);
    int64_t count = gh_lua_integer(L, 3, NULL);
    gh_lua_push_buffer(L, allocator, type, count, gh_lua_optional_string(L, 4, NULL));
    return 1;
}

int gh_lua_put(lua_State *L, gh_allocator *allocator) {
    bool is_table = lua_type(L, 2) == LUA_TSTRING;
    int last = is_table ? 4 : 3;
    gh_lua_no_more_than(L, last);
    const char *name = gh_lua_optional_string(L, last, NULL);
    if (!is_table && !gh_lua_test_view(L, 2))
        gh_lua_wrong_type(L, 2, NULL, "an array, a buffer, or a type followed by a table");
    gh_view source = is_table ? gh_lua_push_array_of(L, gh_lua_type(L, 2), 3) : gh_lua_check_view(L, 2);
    gh_lua_view *buffer = push_empty_buffer(L);
    gh_lua_raise_if(L, gh_buffer_put(allocator, source, name, &buffer->view));
    account(L, buffer->view);
    return 1;
}

static int allocator_alloc(lua_State *L) { return gh_lua_alloc(L, check_allocator(L)); }

static int allocator_put(lua_State *L) { return gh_lua_put(L, check_allocator(L)); }

static int allocator_stats(lua_State *L) {
    gh_allocator_stats stats = gh_allocator_read_stats(check_allocator(L));
    lua_createtable(L, 0, 3);
    gh_lua_set_integer(L, "live_buffers", (int64_t)stats.live_buffers);
    gh_lua_set_integer(L, "live_bytes", (int64_t)stats.live_bytes);
    gh_lua_set_integer(L, "peak_bytes", (int64_t)stats.peak_bytes);
    return 1;
}

static void describe(void *object, gh_text *out) {
    gh_allocator_stats stats = gh_allocator_read_stats(*(gh_allocator **)object);
    gh_text_printf(out, "with %" PRIu64 " live buffers of %" PRIu64 " bytes", stats.live_buffers, stats.live_bytes);
}

static void release(void *object) { gh_allocator_release(*(gh_allocator **)object); }

const gh_lua_class gh_allocator_class = {
    .name = "gpuharness.allocator",
    .size = sizeof(gh_allocator *),
    .methods =
        (const luaL_Reg[]){
            {"alloc", allocator_alloc}, {"put", allocator_put}, {"stats", allocator_stats}, {NULL, NULL}},
    .describe = describe,
    .release = release,
};

void gh_lua_open_allocators(lua_State *L) { gh_lua_define(L, &gh_allocator_class); }
