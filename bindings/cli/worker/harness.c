// The worker's runtime and its supervisor, as the Lua modules in this folder see them.

#include <fcntl.h>
#include <unistd.h>

#include "bindings/cli/common/libraries.h"
#include "bindings/cli/worker/stop.h"
#include "bindings/cli/worker/worker.h"
#include "bindings/lua/api.h"
#include "bindings/lua/binding.h"
#include "bindings/lua/objects.h"
#include "runtime/base/interrupt.h"
#include "runtime/core/doubts.h"
#include "runtime/core/transfer_guard.h"

// In the order of the GH_CHECK_ bits.
static const char *const check_names[] = {"bounds", "init", "race", "sync"};

static gh_runtime *check_runtime(lua_State *L) {
    if (!gh_worker_runtime()) luaL_error(L, "the runtime is not open");
    return gh_worker_runtime();
}

// Adds each report of the chain to the list on top of the stack.
static void append_failures(lua_State *L, const gh_report *report) {
    for (; report; report = report->next) {
        gh_report alone = *report;
        alone.next = NULL;
        gh_lua_push_report_table(L, &alone);
        if (report->operation) gh_set_integer_field(L, "operation", (lua_Integer)report->operation);
        gh_text text = {0};
        gh_report_describe(&alone, &text);
        gh_set_string_field(L, "text", text.data);
        gh_text_free(&text);
        lua_rawseti(L, -2, luaL_len(L, -2) + 1);
    }
}

// Takes the verdict.
static int push_verdict(lua_State *L, gh_verdict verdict) {
    lua_newtable(L);
    GH_EACH (report, &verdict.failures) append_failures(L, *report);
    lua_pushinteger(L, (lua_Integer)verdict.allowed);
    gh_verdict_free(&verdict);
    return 2;
}

static int integer_setting(lua_State *L, const char *key) {
    lua_getfield(L, 1, key);
    int value = (int)luaL_checkinteger(L, -1);
    lua_pop(L, 1);
    return value;
}

static unsigned checks_setting(lua_State *L) {
    unsigned checks = 0;
    lua_getfield(L, 1, "checks");
    for (size_t i = 0; i < GH_COUNT(check_names); i++) {
        if (lua_getfield(L, -1, check_names[i]) != LUA_TNIL) checks |= 1U << i;
        lua_pop(L, 1);
    }
    return checks;
}

static int harness_open(lua_State *L) {
    static const char *const backends[] = {
        [GH_BACKEND_AUTO] = "auto", [GH_BACKEND_CUDA] = "cuda", [GH_BACKEND_EMU] = "emu", NULL};
    gh_worker_options options = {.ordinal = integer_setting(L, "ordinal")};
    options.emu.threads = integer_setting(L, "threads");
    options.emu.arch = integer_setting(L, "arch");
    lua_getfield(L, 1, "arch_suffix");
    options.emu.arch_suffix = *luaL_optstring(L, -1, "");
    options.emu.checks = checks_setting(L);
    if (lua_getfield(L, 1, "rewrites_bounds") && lua_toboolean(L, -1)) options.rewrites |= GH_REWRITE_BOUNDS;
    if (lua_getfield(L, 1, "jitter") && lua_toboolean(L, -1)) options.rewrites |= GH_REWRITE_JITTER;
    lua_getfield(L, 1, "capture");
    options.capture_folder = lua_tostring(L, -1);
    lua_getfield(L, 1, "capture_kernel");
    options.capture_kernels = lua_tostring(L, -1);
    lua_getfield(L, 1, "counts");
    options.coverage_folder = lua_tostring(L, -1);
    lua_getfield(L, 1, "strict");
    options.is_strict = lua_toboolean(L, -1);
    lua_getfield(L, 1, "backend");
    options.backend = (gh_backend_choice)luaL_checkoption(L, -1, NULL, backends);
    lua_getfield(L, 1, "traced");
    gh_status status = gh_worker_open_runtime(options, lua_toboolean(L, -1));
    lua_pushstring(L, status ? status->message : NULL);
    gh_report_free(status);
    return 1;
}

static void set_checks_field(lua_State *L, unsigned checks) {
    lua_newtable(L);
    for (size_t i = 0; i < GH_COUNT(check_names); i++) {
        if (!(checks >> i & 1)) continue;
        lua_pushstring(L, check_names[i]);
        lua_rawseti(L, -2, luaL_len(L, -2) + 1);
    }
    lua_setfield(L, -2, "checks");
}

static void set_detects_field(lua_State *L, const gh_runtime *runtime) {
    lua_newtable(L);
    for (gh_kind kind = GH_OOB_WRITE; kind < GH_KIND_COUNT; kind++) {
        if (!gh_runtime_detects(runtime, kind, NULL)) continue;
        lua_pushstring(L, gh_kind_name(kind));
        lua_rawseti(L, -2, luaL_len(L, -2) + 1);
    }
    lua_setfield(L, -2, "detects");
}

static int harness_devices(lua_State *L) {
    gh_runtime *runtime = check_runtime(L);
    const gh_backend *backend = gh_runtime_backend(runtime);
    lua_newtable(L);
    for (int ordinal = 0; ordinal < backend->device_count; ordinal++) {
        const gh_device_info *info = gh_device_describe(gh_runtime_device(runtime, ordinal));
        lua_newtable(L);
        gh_set_string_field(L, "backend", backend->name);
        gh_set_integer_field(L, "ordinal", ordinal);
        gh_set_string_field(L, "name", info->name);
        gh_set_integer_field(L, "arch", info->major * 10 + info->minor);
        gh_set_integer_field(L, "memory_bytes", (lua_Integer)info->memory_bytes);
        set_checks_field(L, gh_runtime_checks(runtime));
        set_detects_field(L, runtime);
        lua_rawseti(L, -2, ordinal + 1);
    }
    return 1;
}

static int harness_install(lua_State *L) {
    gh_transfer_level level = GH_LEVEL_ALLOW + luaL_checkoption(L, 1, "allow", gh_transfer_level_names);
    gh_transfer_policy_set_global(check_runtime(L), (gh_transfer_policy){{level, level, level}});
    gh_stop_watch_coroutines(L);
    gh_lua_install(L, check_runtime(L));
    return 0;
}

static int harness_run_sweeps_with(lua_State *L) {
    gh_lua_push_native(L, "run_sweeps_with");
    lua_pushvalue(L, 1);
    lua_call(L, 1, 0);
    return 0;
}

static int harness_run_program(lua_State *L) {
    gh_lua_push_native(L, "run");
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

static int harness_debugging(lua_State *L) {
    gh_lua_push_native(L, "debugging");
    lua_call(L, 0, 1);
    return 1;
}

static int harness_restart_timeout(GH_UNUSED lua_State *L) {
    gh_worker_restart_timeout();
    return 0;
}

static int harness_is_strict(lua_State *L) {
    lua_pushboolean(L, gh_is_strict(check_runtime(L)));
    return 1;
}

static int harness_open_scope(lua_State *L) {
    gh_lua_open_scope(L);
    return 0;
}

static int harness_close_scope(lua_State *L) { return push_verdict(L, gh_lua_close_scope(L)); }

static int harness_begin_test(lua_State *L) {
    gh_lua_begin_test(L, (uint64_t)luaL_checkinteger(L, 1), lua_toboolean(L, 2));
    return 0;
}

static int harness_end_test(lua_State *L) { return push_verdict(L, gh_lua_end_test(L)); }

static int harness_collect_findings(lua_State *L) { return push_verdict(L, gh_lua_collect_findings(L)); }

static int harness_to_failures(lua_State *L) {
    const gh_report *report = gh_lua_to_report(L, 1);
    if (!report) return 0;
    lua_newtable(L);
    append_failures(L, report);
    return 1;
}

static int harness_to_skip(lua_State *L) {
    lua_pushstring(L, gh_lua_to_skip(L, 1));
    return 1;
}

static int harness_is_lost(lua_State *L) {
    lua_pushboolean(L, gh_runtime_is_lost(check_runtime(L)));
    return 1;
}

static int harness_is_stopped(lua_State *L) {
    lua_pushboolean(L, gh_interrupted());
    return 1;
}

static int harness_set_stopped(lua_State *L) {
    (lua_toboolean(L, 1) ? gh_interrupt_request : gh_interrupt_clear)();
    return 0;
}

static int harness_set_unwinding(lua_State *L) {
    if (lua_toboolean(L, 1)) {
        gh_stop_unwind(L);
    } else {
        gh_stop_end_unwinding();
    }
    return 0;
}

static int harness_capture_output(GH_UNUSED lua_State *L) {
    gh_worker_capture_output();
    return 0;
}

static int harness_set_boundary(lua_State *L) {
    size_t size = 0;
    const char *bytes = luaL_checklstring(L, 1, &size);
    gh_worker_set_boundary(bytes, size);
    return 0;
}

static int harness_close_input(lua_State *L) {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0) return luaL_fileresult(L, false, "/dev/null");
    dup2(nothing, STDIN_FILENO);
    return luaL_fileresult(L, close(nothing) == 0, NULL);
}

static int harness_warn(lua_State *L) {
    gh_worker_warn(luaL_checkstring(L, 1));
    return 0;
}

static int harness_send(lua_State *L) {
    size_t size = 0;
    const char *message = luaL_checklstring(L, 1, &size);
    gh_worker_send(message, size);
    return 0;
}

static int harness_receive(lua_State *L) {
    gh_text message = {0};
    bool received = gh_worker_receive(&message);
    if (received) lua_pushlstring(L, message.data, message.length);
    gh_text_free(&message);
    return received ? 1 : 0;
}

int gh_open_harness(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"open", harness_open},
        {"devices", harness_devices},
        {"install", harness_install},
        {"run_sweeps_with", harness_run_sweeps_with},
        {"run_program", harness_run_program},
        {"debugging", harness_debugging},
        {"restart_timeout", harness_restart_timeout},
        {"is_strict", harness_is_strict},
        {"open_scope", harness_open_scope},
        {"close_scope", harness_close_scope},
        {"begin_test", harness_begin_test},
        {"end_test", harness_end_test},
        {"collect_findings", harness_collect_findings},
        {"to_failures", harness_to_failures},
        {"to_skip", harness_to_skip},
        {"is_lost", harness_is_lost},
        {"is_stopped", harness_is_stopped},
        {"set_stopped", harness_set_stopped},
        {"set_unwinding", harness_set_unwinding},
        {"capture_output", harness_capture_output},
        {"set_boundary", harness_set_boundary},
        {"close_input", harness_close_input},
        {"warn", harness_warn},
        {"send", harness_send},
        {"receive", harness_receive},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
