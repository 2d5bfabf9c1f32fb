#include <inttypes.h>

#include "bindings/lua/tensor_map.h"

enum { BYTES_PER_STREAM = 1 << 20 };

typedef struct device_object {
    gh_device *device;
    const char *backend;
} device_object;

static const gh_lua_class device_class;

// One object for each device, so that devices compare equal. Its user value keeps the default stream and allocator.
void gh_lua_push_device(lua_State *L, gh_device *device) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, device) != LUA_TNIL) return;
    lua_pop(L, 1);
    const char *backend = gh_runtime_backend(gh_lua_state_of(L)->runtime)->name;
    *(device_object *)gh_lua_new(L, &device_class) = (device_object){device, backend};
    lua_newtable(L);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, device);
}

gh_device *gh_lua_check_device(lua_State *L, int index) { return gh_lua_check_handle(L, index, &device_class); }

static gh_device *self(lua_State *L) { return gh_lua_check_device(L, 1); }

static int gpu_device(lua_State *L) {
    gh_runtime *runtime = gh_lua_state_of(L)->runtime;
    int count = gh_runtime_backend(runtime)->device_count;
    gh_lua_no_more_than(L, 1);
    int64_t ordinal =
        lua_isnil(L, 1) ? gh_device_ordinal(gh_runtime_chosen_device(runtime)) : gh_lua_integer(L, 1, NULL);
    if (ordinal < 0 || ordinal >= count) {
        gh_lua_invalid(L, "there is no device %" PRId64 "; the ordinals are 0 to %d", ordinal, count - 1);
    }
    gh_lua_push_device(L, gh_runtime_device(runtime, (int)ordinal));
    return 1;
}

static int gpu_devices(lua_State *L) {
    gh_runtime *runtime = gh_lua_state_of(L)->runtime;
    lua_newtable(L);
    for (int ordinal = 0; ordinal < gh_runtime_backend(runtime)->device_count; ordinal++) {
        gh_lua_push_device(L, gh_runtime_device(runtime, ordinal));
        lua_rawseti(L, -2, ordinal + 1);
    }
    return 1;
}

static int device_alloc(lua_State *L) { return gh_lua_alloc(L, gh_default_allocator(self(L))); }
static int device_put(lua_State *L) { return gh_lua_put(L, gh_default_allocator(self(L))); }
static int device_allocator(lua_State *L) { return gh_lua_new_allocator(L, self(L)); }
static int device_load(lua_State *L) { return gh_lua_load(L, self(L)); }
static int device_compile(lua_State *L) { return gh_lua_compile(L, self(L)); }

static int device_stream(lua_State *L) {
    gh_device *device = self(L);
    gh_lua_no_more_than(L, 2);
    const char *name = gh_lua_optional_string(L, 2, NULL);
    gh_stream **stream = gh_lua_new(L, &gh_stream_class);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_stream_create(device, name, stream));
    gh_lua_account(L, BYTES_PER_STREAM);
    return 1;
}

static int device_sync(lua_State *L) {
    gh_device *device = self(L);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_device_sync(device));
    return 0;
}

static int device_detects(lua_State *L) {
    self(L);
    gh_lua_no_more_than(L, 2);
    gh_lua_push_native(L, "detects");
    lua_insert(L, 2);
    lua_call(L, 1, 1);
    return 1;
}

// Pushes the device's one object of the class, which is empty if it is new or the script has closed it.
static void **push_default(lua_State *L, const gh_lua_class *class) {
    lua_getiuservalue(L, 1, 1);
    if (lua_rawgetp(L, -1, class) != LUA_TNIL) return lua_touserdata(L, -1);
    void **object = gh_lua_new(L, class);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, -4, class);
    return object;
}

static int device_default_stream(lua_State *L) {
    gh_device *device = self(L);
    void **stream = push_default(L, &gh_stream_class);
    if (!*stream) *stream = gh_stream_retain(gh_default_stream(device));
    return 1;
}

static int device_default_allocator(lua_State *L) {
    gh_device *device = self(L);
    void **allocator = push_default(L, &gh_allocator_class);
    if (!*allocator) *allocator = gh_allocator_retain(gh_default_allocator(device));
    return 1;
}

static int device_launch(lua_State *L) {
    gh_lua_launch(L, gh_default_stream(self(L)));
    return device_default_stream(L);
}

static int device_backend(lua_State *L) {
    lua_pushstring(L, ((device_object *)gh_lua_check(L, 1, &device_class))->backend);
    return 1;
}

static int device_name(lua_State *L) {
    lua_pushstring(L, gh_device_describe(self(L))->name);
    return 1;
}

static int device_ordinal(lua_State *L) {
    lua_pushinteger(L, gh_device_ordinal(self(L)));
    return 1;
}

static int device_capability(lua_State *L) {
    const gh_device_info *info = gh_device_describe(self(L));
    lua_pushinteger(L, 10 * info->major + info->minor);
    return 1;
}

static void describe(void *object, gh_text *out) {
    const device_object *handle = object;
    const gh_device_info *info = gh_device_describe(handle->device);
    gh_text_printf(out, "%s:%d (%s, sm_%d%d)", handle->backend, gh_device_ordinal(handle->device), info->name,
                   info->major, info->minor);
}

static const gh_lua_class device_class = {
    .name = "gpuharness.device",
    .size = sizeof(device_object),
    .methods = (const luaL_Reg[]){{"alloc", device_alloc},
                                  {"put", device_put},
                                  {"allocator", device_allocator},
                                  {"load", device_load},
                                  {"compile", device_compile},
                                  {"load_triton", gh_lua_load_triton},
                                  {"tensor_map", gh_lua_tensor_map},
                                  {"stream", device_stream},
                                  {"launch", device_launch},
                                  {"sync", device_sync},
                                  {"detects", device_detects},
                                  {NULL, NULL}},
    .fields = (const luaL_Reg[]){{"backend", device_backend},
                                 {"name", device_name},
                                 {"ordinal", device_ordinal},
                                 {"capability", device_capability},
                                 {"default_stream", device_default_stream},
                                 {"default_allocator", device_default_allocator},
                                 {NULL, NULL}},
    .describe = describe,
};

void gh_lua_open_devices(lua_State *L, int gpu) {
    gh_lua_define(L, &device_class);
    gh_lua_add_functions(L, gpu, (const luaL_Reg[]){{"device", gpu_device}, {"devices", gpu_devices}, {NULL, NULL}});
}
