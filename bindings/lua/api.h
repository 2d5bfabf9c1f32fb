// What the program needs from the Lua bindings. Several Lua states may share one runtime, one after another.
#pragma once

#include <lua.h>

#include "runtime/core/checks.h"
#include "runtime/core/inject.h"

// Makes `require "gpuharness"` work in a state that has the standard libraries. Call it in protected mode. Close the
// state before the runtime.
void gh_lua_install(lua_State *L, gh_runtime *runtime);

// How a test ended, apart from any Lua error that it raised.
typedef struct gh_verdict {
    gh_report_list failures; // findings left, and faults, callback failures, held work or idle rules that nobody saw
    size_t allowed;          // findings that gpu.allow accepted
} gh_verdict;

void gh_verdict_free(gh_verdict *verdict);

// A file's top level and each test run between these two, and none of them raises.
//
// `seed` decides gpu.random, injected faults and the emulator's schedules until the next call. The transfer guards,
// rules and gpu.allow scopes of a top level are in force for each test after it; all else ends with whatever set it up.
// Ending waits for the device, runs callbacks, checks every zone and resets the streams. With the stop flag up it does
// not wait.
void gh_lua_begin_test(lua_State *L, uint64_t seed, bool is_top_level);
gh_verdict gh_lua_end_test(lua_State *L);

// These bracket steps that share their transfer guards, rules and gpu.allow scopes, such as a class and its fixtures.
// They nest.
void gh_lua_open_scope(lua_State *L);
gh_verdict gh_lua_close_scope(lua_State *L);

// For the REPL, after each line: waits for the work that no gate holds, without creating an order that the scenario can
// see, and hands over the findings so far. Does not raise.
gh_verdict gh_lua_collect_findings(lua_State *L);

// A filter that looks for a Lua pattern in a name. Fails with GH_INVALID_ARGUMENT for a malformed one.
GH_MUST_USE gh_status gh_lua_name_filter(const char *pattern, gh_name_filter *out);

// The report inside the error or finding object at `index`, which that object owns; NULL for any other value.
const gh_report *gh_lua_to_report(lua_State *L, int index);

// Pushes a plain table of the report's known fields.
void gh_lua_push_report_table(lua_State *L, const gh_report *report);

// The reason, if the error value at `index` is the one by which gpu.expect and gpu.requires skip a test; else NULL.
const char *gh_lua_to_skip(lua_State *L, int index);

// Every object of the API has a metatable with `__name` ("gpuharness.buffer") and `__members`, a list of the names of
// its fields and methods, for completion. Its `tostring` is readable, trips no guard and records no finding.
