#include "bindings/lua/objects.h"
#include "runtime/core/provenance.h"

static gh_view enter_with_buffer(lua_State *L) {
    gh_view buffer = gh_lua_check_buffer(L, 1);
    gh_lua_enter(L);
    return buffer;
}

static int buffer_get(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    gh_view *array = gh_lua_new(L, &gh_array_class);
    gh_lua_raise_if(L, gh_buffer_get(enter_with_buffer(L), array));
    gh_lua_account(L, gh_view_bytes(*array));
    return 1;
}

static int buffer_index(lua_State *L) {
    if (lua_type(L, 2) == LUA_TSTRING) return 0;
    gh_view buffer = enter_with_buffer(L);
    if (gh_lua_is_end_of_ipairs(L, 2, buffer)) return 0;
    uint8_t element[8];
    gh_lua_raise_if(L, gh_buffer_read_element(buffer, gh_lua_position(L, 2, buffer), element));
    gh_lua_push_number(L, gh_number_load(buffer.type, element));
    return 1;
}

static int buffer_assign(lua_State *L) {
    gh_view buffer = enter_with_buffer(L);
    uint64_t index = gh_lua_position(L, 2, buffer);
    uint8_t element[8];
    const gh_view *target = gh_lua_encode(L, 3, buffer.type, 0, element);
    gh_lua_raise_if(L, gh_buffer_write_element(buffer, index, element));
    if (buffer.type == GH_PTR) gh_view_forget_pointer(buffer, index);
    if (target && target->storage) gh_view_points_to(buffer, index, *target);
    return 0;
}

static int buffer_slice(lua_State *L) {
    gh_lua_no_more_than(L, 4);
    gh_view buffer = enter_with_buffer(L);
    int64_t offset = gh_lua_integer(L, 2, NULL), count = (int64_t)gh_lua_size(L, 3, NULL);
    const char *name = gh_lua_optional_string(L, 4, NULL);
    gh_view *slice = gh_lua_new(L, &gh_buffer_class);
    gh_lua_raise_if(L, gh_buffer_slice(buffer, offset, count, name, slice));
    return 1;
}

static int buffer_invalidate(lua_State *L) {
    gh_lua_no_more_than(L, 1);
    gh_lua_raise_if(L, gh_buffer_invalidate(enter_with_buffer(L)));
    return 1;
}

static int buffer_writer(lua_State *L) {
    gh_lua_no_more_than(L, 2);
    gh_view buffer = enter_with_buffer(L);
    uint64_t offset = gh_lua_size(L, 2, NULL);
    if (!gh_runtime_backend(gh_view_runtime(buffer))->calls->explain) {
        gh_lua_push_native(L, "skip");
        lua_pushliteral(L, "only the emulator knows what wrote an element");
        lua_call(L, 1, 0);
    }
    gh_report *writer = NULL;
    gh_lua_raise_if(L, gh_buffer_writer(buffer, offset, &writer));
    gh_lua_push_report(L, writer);
    return 1;
}

gh_view gh_lua_check_freeable(lua_State *L, int index) {
    const gh_lua_view *buffer = gh_lua_check(L, index, &gh_buffer_class);
    if (buffer->owns_memory) return buffer->view;
    gh_lua_invalid(L, "this is a view of \"%s\" or a module's variable; only an allocated buffer can be freed",
                   gh_view_identity(buffer->view)->name);
}

static int buffer_free(lua_State *L) {
    gh_view buffer = gh_lua_check_freeable(L, 1);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_buffer_free(buffer));
    return 0;
}

static int buffer_close(lua_State *L) {
    gh_lua_view *buffer = gh_lua_check(L, 1, &gh_buffer_class);
    if (!buffer->owns_memory) {
        gh_lua_release(L, &gh_buffer_class, buffer);
        return 0;
    }
    gh_runtime *runtime = gh_lua_enter(L);
    gh_status status = gh_buffer_free(buffer->view);
    // Raising here would replace the error that is closing the variable.
    if (!status || lua_isnoneornil(L, 2)) {
        gh_lua_raise_if(L, status);
    } else if (status->kind == GH_DEADLOCK || status->kind == GH_INTERRUPTED) {
        gh_report_free(status);
    } else {
        gh_keep_failure(runtime, status);
    }
    return 0;
}

static int buffer_address(lua_State *L) {
    gh_view buffer = gh_lua_check_buffer(L, 1);
    gh_lua_raise_if(L, gh_view_require_live(buffer));
    lua_pushinteger(L, (lua_Integer)gh_buffer_address(buffer));
    return 1;
}

static int buffer_name(lua_State *L) {
    lua_pushstring(L, gh_view_name(gh_lua_check_buffer(L, 1)));
    return 1;
}

static int buffer_device(lua_State *L) {
    gh_lua_push_device(L, gh_view_device(gh_lua_check_buffer(L, 1)));
    return 1;
}

const gh_lua_class gh_buffer_class = {
    .name = "gpuharness.buffer",
    .size = sizeof(gh_lua_view),
    .methods = (const luaL_Reg[]){{"get", buffer_get},
                                  {"view", gh_lua_view_slice},
                                  {"slice", buffer_slice},
                                  {"invalidate", buffer_invalidate},
                                  {"writer", buffer_writer},
                                  {"free", buffer_free},
                                  {NULL, NULL}},
    .fields = (const luaL_Reg[]){{"type", gh_lua_view_type},
                                 {"bytes", gh_lua_view_bytes},
                                 {"address", buffer_address},
                                 {"name", buffer_name},
                                 {"device", buffer_device},
                                 {NULL, NULL}},
    .metamethods = (const luaL_Reg[]){{"__len", gh_lua_view_length}, {"__newindex", buffer_assign}, {NULL, NULL}},
    .index = buffer_index,
    .describe = gh_lua_describe_view,
    .release = gh_lua_release_view,
    .close = buffer_close,
};

void gh_lua_open_buffers(lua_State *L) { gh_lua_define(L, &gh_buffer_class); }
