#include "bindings/lua/objects.h"

gh_stream *gh_lua_check_stream(lua_State *L, int index) { return gh_lua_check_handle(L, index, &gh_stream_class); }

static gh_stream *enter_with_stream(lua_State *L) {
    gh_stream *stream = gh_lua_check_stream(L, 1);
    gh_lua_enter(L);
    return stream;
}

static gh_stream *begin(lua_State *L, int arguments) {
    gh_lua_check_stream(L, 1);
    gh_lua_no_more_than(L, arguments + 1);
    return enter_with_stream(L);
}

static int return_stream(lua_State *L, gh_status status) {
    gh_lua_raise_if(L, status);
    lua_settop(L, 1);
    return 1;
}

static int stream_copy(lua_State *L) {
    gh_stream *stream = begin(L, 2);
    gh_view to = gh_lua_check_view(L, 2), from = gh_lua_check_view(L, 3);
    return return_stream(L, gh_stream_copy(stream, to, from));
}

static int stream_fill(lua_State *L) {
    gh_stream *stream = begin(L, 2);
    gh_view buffer = gh_lua_check_buffer(L, 2);
    uint8_t element[8];
    const gh_view *target = gh_lua_encode(L, 3, buffer.type, 0, element);
    gh_lua_raise_if(L, gh_stream_fill(stream, buffer, element));
    for (uint64_t i = 0; target && i < buffer.count; i++) gh_view_points_to(buffer, i, *target);
    return return_stream(L, NULL);
}

static int stream_launch(lua_State *L) {
    gh_lua_launch(L, gh_lua_check_stream(L, 1));
    return return_stream(L, NULL);
}

static int stream_poke(lua_State *L) {
    gh_stream *stream = begin(L, 3);
    gh_view buffer = gh_lua_check_buffer(L, 2);
    int64_t offset = gh_lua_integer(L, 3, NULL);
    gh_lua_require(L, 4, LUA_TSTRING, NULL);
    return return_stream(L, gh_stream_poke(stream, buffer, offset, lua_tostring(L, 4), lua_rawlen(L, 4)));
}

static int stream_batch_pointers(lua_State *L) {
    gh_stream *stream = begin(L, 4);
    gh_view base = gh_lua_check_buffer(L, 2);
    int64_t stride = gh_lua_integer(L, 3, NULL), count = (int64_t)gh_lua_size(L, 4, NULL);
    gh_allocator *allocator = gh_default_allocator(gh_stream_device(stream));
    gh_view table = lua_isnil(L, 5) ? gh_lua_push_buffer(L, allocator, GH_PTR, count, NULL) : gh_lua_check_buffer(L, 5);
    gh_lua_raise_if(L, gh_stream_batch_pointers(stream, base, stride, count, table));
    return 1;
}

static int stream_free(lua_State *L) {
    gh_stream *stream = begin(L, 1);
    return return_stream(L, gh_stream_free(stream, gh_lua_check_freeable(L, 2)));
}

static int stream_record(lua_State *L) {
    begin(L, 0);
    gh_event **event = gh_lua_new(L, &gh_event_class);
    gh_lua_raise_if(L, gh_stream_record(enter_with_stream(L), event));
    return 1;
}

static int stream_wait(lua_State *L) {
    gh_stream *stream = begin(L, 1);
    if (gh_lua_test(L, 2, &gh_stream_class))
        return return_stream(L, gh_stream_wait_stream(stream, gh_lua_check_stream(L, 2)));
    if (!gh_lua_test(L, 2, &gh_event_class)) gh_lua_wrong_type(L, 2, NULL, "an event or a stream");
    return return_stream(L, gh_stream_wait(stream, gh_lua_check_handle(L, 2, &gh_event_class)));
}

static int stream_gate(lua_State *L) {
    begin(L, 0);
    gh_gate **gate = gh_lua_new(L, &gh_gate_class);
    gh_lua_raise_if(L, gh_stream_gate(enter_with_stream(L), gate));
    return 1;
}

static int stream_callback(lua_State *L) {
    begin(L, 2);
    gh_callback *callback = gh_lua_to_callback(L, 2);
    gh_status status = gh_stream_callback(enter_with_stream(L), callback);
    // A plain function was wrapped for this call alone. Release the wrapper now, and not when it is collected.
    if (lua_isfunction(L, 2)) gh_lua_release(L, &gh_callback_class, lua_touserdata(L, -1));
    return return_stream(L, status);
}

static int stream_sync(lua_State *L) { return return_stream(L, gh_stream_sync(begin(L, 0))); }

static int stream_status(lua_State *L) {
    gh_status status = gh_stream_status(begin(L, 0));
    if (!status) {
        lua_pushboolean(L, true);
        return 1;
    }
    lua_pushnil(L);
    gh_lua_push_report(L, status);
    return 2;
}

static int stream_reset(lua_State *L) {
    gh_stream_reset(begin(L, 0));
    return 1;
}

static int stream_name(lua_State *L) {
    lua_pushstring(L, gh_stream_name(gh_lua_check_stream(L, 1)));
    return 1;
}

static int stream_device(lua_State *L) {
    gh_lua_push_device(L, gh_stream_device(gh_lua_check_stream(L, 1)));
    return 1;
}

static void describe(void *object, gh_text *out) {
    gh_stream *stream = *(gh_stream **)object;
    gh_text_printf(out, "\"%s\": ", gh_stream_name(stream));
    gh_stream_describe(stream, out);
}

static void release(void *object) { gh_stream_release(*(gh_stream **)object); }

const gh_lua_class gh_stream_class = {
    .name = "gpuharness.stream",
    .size = sizeof(gh_stream *),
    .methods = (const luaL_Reg[]){{"copy", stream_copy},
                                  {"fill", stream_fill},
                                  {"launch", stream_launch},
                                  {"replay", gh_lua_replay},
                                  {"poke", stream_poke},
                                  {"batch_pointers", stream_batch_pointers},
                                  {"free", stream_free},
                                  {"record", stream_record},
                                  {"wait", stream_wait},
                                  {"gate", stream_gate},
                                  {"callback", stream_callback},
                                  {"sync", stream_sync},
                                  {"status", stream_status},
                                  {"reset", stream_reset},
                                  {NULL, NULL}},
    .fields = (const luaL_Reg[]){{"name", stream_name}, {"device", stream_device}, {NULL, NULL}},
    .describe = describe,
    .release = release,
};

void gh_lua_open_streams(lua_State *L) { gh_lua_define(L, &gh_stream_class); }
