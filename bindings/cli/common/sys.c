// What the program's Lua modules need from the system and from runtime/base.

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/cli/common/libraries.h"
#include "bindings/cli/common/state.h"
#include "runtime/base/encoding.h"
#include "runtime/base/files.h"
#include "runtime/base/interrupt.h"
#include "runtime/base/rng.h"
#include "runtime/core/inject.h"
#include "runtime/core/transfer_guard.h"

static int sys_now(lua_State *L) {
    lua_pushnumber(L, gh_now());
    return 1;
}

static int sys_cores(lua_State *L) {
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    lua_pushinteger(L, known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN));
    return 1;
}

static int sys_is_terminal(lua_State *L) {
    const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    lua_pushboolean(L, isatty(fileno(stream->f)));
    return 1;
}

static int sys_printable(lua_State *L) {
    size_t size = 0;
    const char *bytes = luaL_checklstring(L, 1, &size);
    gh_text text = {0};
    gh_text_add_printable(&text, bytes, size);
    lua_pushlstring(L, text.data, text.length);
    gh_text_free(&text);
    return 1;
}

static int sys_seed_for(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)gh_seed_for((uint64_t)luaL_checkinteger(L, 1), luaL_checkstring(L, 2)));
    return 1;
}

static int sys_kind_of(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    struct stat info;
    if (stat(path, &info) != 0) return luaL_fileresult(L, false, path);
    lua_pushstring(L, S_ISDIR(info.st_mode) ? "folder" : S_ISREG(info.st_mode) ? "file" : "other");
    return 1;
}

static int sys_real_path(lua_State *L) {
    char resolved[PATH_MAX];
    lua_pushstring(L, realpath(luaL_checkstring(L, 1), resolved));
    return 1;
}

static int sys_list_folder(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    DIR *folder = opendir(path);
    if (!folder) return luaL_fileresult(L, false, path);
    lua_newtable(L);
    lua_Integer count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        lua_pushstring(L, entry->d_name);
        lua_rawseti(L, -2, ++count);
    }
    closedir(folder);
    return 1;
}

static int sys_make_folder(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    return luaL_fileresult(L, mkdir(path, 0777) == 0 || errno == EEXIST, path);
}

// Takes the status.
static int push_status(lua_State *L, gh_status status) {
    lua_pushboolean(L, !status);
    lua_pushstring(L, status ? status->message : NULL);
    gh_report_free(status);
    return 2;
}

static int sys_is_writable(lua_State *L) { return push_status(L, gh_file_check_writable(luaL_checkstring(L, 1))); }

static int sys_is_replaceable(lua_State *L) {
    lua_pushboolean(L, gh_file_is_replaceable(luaL_checkstring(L, 1)));
    return 1;
}

static int sys_write_file(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    gh_bytes content = {0};
    content.data = luaL_checklstring(L, 2, &content.size);
    // A pipe may never get a reader, and the supervisor takes signals only in its loop.
    struct stat info;
    sigset_t none, blocked;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, stat(path, &info) == 0 && S_ISFIFO(info.st_mode) ? &none : NULL, &blocked);
    gh_status status = gh_file_write(path, &content, 1);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    return push_status(L, status);
}

static int sys_decode(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    size_t size = 0;
    const char *bytes = luaL_checklstring(L, 2, &size);
    luaL_Buffer buffer;
    gh_text text = {memcpy(luaL_buffinitsize(L, &buffer, size + 1), bytes, size + 1), size, size + 1};
    gh_status status = gh_text_decode(name, &text);
    if (status) return push_status(L, status);
    luaL_pushresultsize(&buffer, text.length);
    return 1;
}

static int sys_embedded(lua_State *L) {
    lua_pushstring(L, gh_embedded_text(luaL_checkstring(L, 1)));
    return 1;
}

static int sys_embedded_modules(lua_State *L) {
    lua_newtable(L);
    for (int i = 0; gh_embedded_files[i].module; i++) {
        lua_pushstring(L, gh_embedded_files[i].module);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int push_names(lua_State *L, const char *const *names) {
    lua_newtable(L);
    for (int i = 0; names[i]; i++) {
        lua_pushstring(L, names[i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int sys_guard_levels(lua_State *L) { return push_names(L, gh_transfer_level_names); }

static int sys_operations(lua_State *L) { return push_names(L, gh_target_names); }

int gh_open_sys(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"now", sys_now},
        {"cores", sys_cores},
        {"is_terminal", sys_is_terminal},
        {"printable", sys_printable},
        {"seed_for", sys_seed_for},
        {"kind_of", sys_kind_of},
        {"real_path", sys_real_path},
        {"list_folder", sys_list_folder},
        {"make_folder", sys_make_folder},
        {"is_writable", sys_is_writable},
        {"is_replaceable", sys_is_replaceable},
        {"write_file", sys_write_file},
        {"decode", sys_decode},
        {"embedded", sys_embedded},
        {"embedded_modules", sys_embedded_modules},
        {"operations", sys_operations},
        {"guard_levels", sys_guard_levels},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    gh_set_string_field(L, "version", GH_VERSION);
    return 1;
}
