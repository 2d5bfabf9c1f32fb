// runtime/coverage.h, for coverage.lua.
#include "bindings/cli/common/libraries.h"
#include "runtime/coverage.h"

// Takes the status.
static int push_failure(lua_State *L, gh_status status) {
    lua_pushnil(L);
    lua_pushstring(L, status->message);
    gh_report_free(status);
    return 2;
}

static int counts_create(lua_State *L) {
    char *folder = NULL;
    gh_status status = gh_coverage_create(&folder);
    if (status) return push_failure(L, status);
    lua_pushstring(L, folder);
    free(folder);
    return 1;
}

static int counts_remove(lua_State *L) {
    gh_coverage_remove(luaL_checkstring(L, 1));
    return 0;
}

static int counts_report(lua_State *L) {
    gh_text lcov = {0}, summary = {0};
    gh_status status = gh_coverage_report(luaL_checkstring(L, 1), NULL, 0, &lcov, &summary);
    lua_pushlstring(L, lcov.data, lcov.length);
    lua_pushlstring(L, summary.data, summary.length);
    gh_text_free(&lcov);
    gh_text_free(&summary);
    return status ? push_failure(L, status) : 2;
}

int gh_open_counts(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"create", counts_create}, {"remove", counts_remove}, {"report", counts_report}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
