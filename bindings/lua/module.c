// Modules and their kernels.
#include "bindings/lua/objects.h"

enum { OPTIONS = 3, ANCHORS = 4, BYTES_PER_MODULE = 1 << 20 }; // the first two are stack indices

static const gh_lua_class module_class;

// Pops the value, and keeps it alive until the call returns.
static void anchor(lua_State *L) { lua_rawseti(L, ANCHORS, (lua_Integer)lua_rawlen(L, ANCHORS) + 1); }

static const char **new_items(lua_State *L, size_t count) {
    const char **items = lua_newuserdatauv(L, count * sizeof *items, 0);
    anchor(L);
    return items;
}

static gh_strings list_option(lua_State *L, const char *key, bool holds_paths) {
    if (!gh_lua_push_option(L, OPTIONS, key)) return (gh_strings){0};
    bool is_single = lua_type(L, -1) == LUA_TSTRING;
    size_t count = is_single ? 1 : gh_lua_list_length(L, -1, key);
    const char **items = new_items(L, count);
    for (size_t i = 0; i < count; i++) {
        if (!is_single) lua_rawgeti(L, -1, (lua_Integer)i + 1);
        items[i] = gh_lua_string(L, -1, key);
        if (holds_paths) items[i] = gh_lua_push_resolved_path(L, items[i]);
        if (holds_paths) anchor(L);
        if (!is_single) lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return (gh_strings){items, count};
}

// For the key and the value on top of the stack.
static const char *format_define(lua_State *L) {
    const char *name = gh_lua_string(L, -2, "each key of defines");
    gh_number_text number;
    const char *value;
    if (lua_isboolean(L, -1)) {
        value = lua_toboolean(L, -1) ? "1" : "0";
    } else if (lua_type(L, -1) == LUA_TNUMBER) {
        // An integral float such as 2^8 serves as an integer.
        int is_integer;
        lua_Integer integer = lua_tointegerx(L, -1, &is_integer);
        number = gh_number_format(is_integer ? gh_integer(integer) : gh_real(lua_tonumber(L, -1)));
        value = number.text;
    } else {
        value = gh_lua_string(L, -1, "each value of defines");
    }
    const char *define = lua_pushfstring(L, "%s=%s", name, value);
    anchor(L);
    return define;
}

static int by_text(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

static gh_strings defines_option(lua_State *L) {
    if (!gh_lua_push_option(L, OPTIONS, "defines")) return (gh_strings){0};
    gh_lua_require(L, -1, LUA_TTABLE, "defines");
    size_t count = 0, done = 0;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) count++;
    const char **items = new_items(L, count);
    int table = lua_gettop(L);
    for (lua_pushnil(L); done < count && lua_next(L, table); lua_pop(L, 1)) items[done++] = format_define(L);
    lua_settop(L, table - 1);
    qsort(items, done, sizeof *items, by_text);
    return (gh_strings){items, done};
}

static gh_compile_options read_options(lua_State *L) {
    gh_lua_no_more_than(L, OPTIONS);
    gh_lua_options(L, OPTIONS, (const char *const[]){"defines", "include", "options", "kernels", NULL});
    lua_newtable(L);
    gh_compile_options options = {.defines = defines_option(L)};
    options.include = list_option(L, "include", true);
    options.options = list_option(L, "options", false);
    options.kernels = list_option(L, "kernels", false);
    gh_lua_account(L, BYTES_PER_MODULE);
    return options;
}

int gh_lua_load(lua_State *L, gh_device *device) {
    gh_compile_options options = read_options(L);
    const char *path = gh_lua_push_resolved_path(L, gh_lua_string(L, 2, NULL));
    gh_module **module = gh_lua_new(L, &module_class);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_module_load(device, path, &options, module));
    return 1;
}

int gh_lua_compile(lua_State *L, gh_device *device) {
    gh_compile_options options = read_options(L);
    gh_lua_require(L, 2, LUA_TSTRING, NULL);
    gh_module **module = gh_lua_new(L, &module_class);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_module_compile(device, "inline", lua_tostring(L, 2), lua_rawlen(L, 2), &options, module));
    return 1;
}

static gh_module *check_module(lua_State *L) { return gh_lua_check_handle(L, 1, &module_class); }

static int module_kernel(lua_State *L) {
    gh_lua_no_more_than(L, 2);
    gh_lua_kernel *kernel = gh_lua_new(L, &gh_kernel_class);
    gh_module *module = check_module(L);
    const char *name = gh_lua_string(L, 2, NULL);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_module_kernel(module, name, &kernel->kernel));
    kernel->module = gh_module_retain(module);
    return 1;
}

static int module_kernels(lua_State *L) {
    gh_module *module = check_module(L);
    const char *name;
    lua_newtable(L);
    for (size_t i = 0; (name = gh_module_kernel_name(module, i)); i++) {
        lua_pushstring(L, name);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int module_global(lua_State *L) {
    gh_lua_no_more_than(L, 3);
    gh_view *buffer = gh_lua_new(L, &gh_buffer_class);
    gh_module *module = check_module(L);
    const char *name = gh_lua_string(L, 2, NULL);
    gh_type type = gh_lua_type(L, 3);
    gh_lua_enter(L);
    gh_lua_raise_if(L, gh_module_variable(module, name, type, buffer));
    return 1;
}

static void describe_module(void *object, gh_text *out) { gh_text_add(out, gh_module_name(*(gh_module **)object)); }

static void release_module(void *object) { gh_module_release(*(gh_module **)object); }

static const gh_lua_class module_class = {
    .name = "gpuharness.module",
    .size = sizeof(gh_module *),
    .methods =
        (const luaL_Reg[]){
            {"kernel", module_kernel}, {"kernels", module_kernels}, {"global", module_global}, {NULL, NULL}},
    .describe = describe_module,
    .release = release_module,
};

static gh_kernel *check_kernel(lua_State *L) { return ((gh_lua_kernel *)gh_lua_check(L, 1, &gh_kernel_class))->kernel; }

static int kernel_name(lua_State *L) {
    lua_pushstring(L, gh_kernel_name(check_kernel(L)));
    return 1;
}

static int kernel_params(lua_State *L) {
    size_t count;
    const gh_parameter *parameters = gh_kernel_parameters(check_kernel(L), &count);
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        const gh_parameter *parameter = &parameters[i];
        lua_createtable(L, 0, 4);
        gh_lua_set_string(L, "type", parameter->form == GH_FORM_BYTES ? "bytes" : gh_type_names[parameter->type]);
        gh_lua_set_integer(L, "size", parameter->slot.size);
        gh_lua_set_string(L, "name", parameter->name);
        gh_lua_set_string(L, "declared", parameter->declared);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static void describe_kernel(void *object, gh_text *out) { gh_kernel_describe(((gh_lua_kernel *)object)->kernel, out); }

const gh_lua_class gh_kernel_class = {
    .name = "gpuharness.kernel",
    .size = sizeof(gh_lua_kernel),
    .fields = (const luaL_Reg[]){{"name", kernel_name}, {"params", kernel_params}, {NULL, NULL}},
    .describe = describe_kernel,
    .release = release_module,
};

void gh_lua_open_modules(lua_State *L) {
    gh_lua_define(L, &module_class);
    gh_lua_define(L, &gh_kernel_class);
}
