// Starting a program, for gpu.run in program.lua.
#include "bindings/lua/objects.h"
#include "runtime/core/run.h"

enum { REQUEST = 1, IS_SHARED, LISTS_LEAKS, IS_SWEPT, ANCHORS }; // on the stack

static void release_result(void *object) {
    gh_run_result *result = *(gh_run_result **)object;
    gh_run_result_free(result);
    free(result);
}

static const gh_lua_class result_class = {
    .name = "gpuharness.run_result", .size = sizeof(gh_run_result *), .release = release_result};

// Pops the string, and keeps it alive until the call returns.
static const char *anchor_string(lua_State *L, const char *what) {
    const char *text = gh_lua_string(L, -1, what);
    lua_rawseti(L, ANCHORS, (lua_Integer)lua_rawlen(L, ANCHORS) + 1);
    return text;
}

static gh_strings strings_at(lua_State *L, const char *key, const char *what) {
    lua_getfield(L, REQUEST, key);
    size_t count = gh_lua_list_length(L, -1, key);
    const char **items = lua_newuserdatauv(L, count * sizeof *items, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, -2, (lua_Integer)i + 1);
        items[i] = anchor_string(L, what);
    }
    return (gh_strings){items, count};
}

static const char *path_at(lua_State *L, const char *key) {
    if (!gh_lua_push_option(L, REQUEST, key)) return NULL;
    return gh_lua_push_resolved_path(L, anchor_string(L, key));
}

static void set_text(lua_State *L, const char *key, const gh_text *text) {
    lua_pushlstring(L, text->data ? text->data : "", text->length);
    lua_setfield(L, -2, key);
}

static void push_result(lua_State *L, const gh_run_result *result) {
    lua_newtable(L);
    gh_lua_set_integer(L, "status", result->status);
    set_text(L, "stdout", &result->output);
    set_text(L, "stderr", &result->errors);
    if (result->signal) {
        lua_pushfstring(L, "signal %d (%s)", result->signal, strsignal(result->signal));
        lua_setfield(L, -2, "signal");
    }
    lua_pushboolean(L, result->made_calls);
    lua_setfield(L, -2, "made_calls");
    lua_pushboolean(L, result->was_injected);
    lua_setfield(L, -2, "was_injected");
    lua_newtable(L);
    GH_EACH (leak, &result->leaks) {
        gh_lua_push_report(L, gh_report_copy(*leak));
        lua_rawseti(L, -2, leak - result->leaks.items + 1);
    }
    lua_setfield(L, -2, "leaks");
}

// (request, shares its streams, lists leaks, is swept)
static int native_run_program(lua_State *L) {
    lua_settop(L, IS_SWEPT);
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    lua_newtable(L);
    gh_run_request request = {.shares_streams = lua_toboolean(L, IS_SHARED),
                              .lists_leaks = lua_toboolean(L, LISTS_LEAKS),
                              .is_swept = lua_toboolean(L, IS_SWEPT)};
    request.program = path_at(L, "program");
    request.folder = path_at(L, "cwd");
    request.arguments = strings_at(L, "arguments", "each argument");
    request.variables = strings_at(L, "variables", "each entry of env");
    request.compile.defines = strings_at(L, "defines", "each entry of defines");
    request.compile.options = strings_at(L, "options", "each of the options");
    if (gh_lua_push_option(L, REQUEST, "stdin")) request.input.data = lua_tolstring(L, -1, &request.input.size);
    gh_run_result **result = gh_lua_new(L, &result_class);
    *result = GH_NEW(gh_run_result);
    gh_lua_raise_if(L, gh_run_program(gh_lua_enter(L), &request, *result));
    push_result(L, *result);
    gh_lua_release(L, &result_class, result);
    return 1;
}

// (message, whether a rule caused it)
static int native_fail_program(lua_State *L) {
    gh_lua_require(L, 1, LUA_TSTRING, NULL);
    gh_text printable = {0};
    gh_text_add_printable(&printable, lua_tostring(L, 1), lua_rawlen(L, 1));
    gh_report *report = gh_fail(GH_PROGRAM_FAILED, "%s", printable.data);
    gh_text_free(&printable);
    report->injected = lua_toboolean(L, 2);
    gh_lua_raise(L, report);
}

void gh_lua_open_programs(lua_State *L, int native) {
    static const luaL_Reg functions[] = {
        {"run_program", native_run_program}, {"fail_program", native_fail_program}, {NULL, NULL}};
    gh_lua_define(L, &result_class);
    gh_lua_add_functions(L, native, functions);
}
