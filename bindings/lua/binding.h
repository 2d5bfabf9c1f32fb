// What every binding uses: classes of userdata, argument checks and errors. This is the main header of bindings/lua.
//
// Each C file binds one kind of object: it checks the arguments, calls the core, and converts the result. What calls a
// script's functions and judges the outcome (gpu.expect, gpu.allow, the sweeps) is written in Lua beside them, on the
// private table `native`. meta/ is the reference for both, and api.h is what the program sees.
//
// Invariants:
// - A Lua error jumps past C clean-up, so a binding checks its arguments, makes an empty userdata, and acquires last.
// - What is raised is an error object, which has a kind and the script's line.
// - An object that holds something starts with a pointer, which is NULL once it is closed. Only open ones are released.
// - gh_lua_enter comes before each call into the core.
// - While a callback runs, releases are put off: the call that it interrupts may be using the handle.
#pragma once

#include <lauxlib.h>

#include "bindings/lua/api.h"
#include "runtime/core/transfer_guard.h"
#include "runtime/data/number.h"

// state.c

typedef struct gh_guard_scope {
    uint64_t id;
    lua_State *coroutine;
    int anchor; // a reference that keeps the coroutine
    gh_transfer_policy setting;
} gh_guard_scope;

// What to go back to when a test, or a group of them, ends.
typedef struct gh_checkpoint {
    gh_transfer_policy guard;
    uint64_t last_scope;
} gh_checkpoint;

typedef struct gh_postponed {
    void (*release)(void *object);
    void *object; // a copy
} gh_postponed;

// One for each Lua state. Callbacks share it, since they can outlast the state.
typedef struct gh_lua_state {
    size_t references;
    gh_runtime *runtime;
    lua_State *main;  // NULL once the state is closed
    lua_State *spare; // a thread for the API's own code, when the runtime calls back
    uint64_t random;
    uint64_t unseen_bytes; // made since the last collection, and invisible to the collector
    GH_VEC(gh_guard_scope) guard_scopes;
    uint64_t last_scope;
    GH_VEC(gh_checkpoint) checkpoints;
    bool is_in_test;
    // A callback runs in the middle of a call that may be using the very handle that it closes.
    bool is_in_callback;
    bool is_at_stop; // that call is a launch, in which not even the collector may release anything
    GH_VEC(gh_postponed) postponed;
} gh_lua_state;

gh_lua_state *gh_lua_state_of(lua_State *L);
// It is safe in a finalizer, unlike gh_lua_state_of.
bool gh_lua_is_at_stop(lua_State *L);
void gh_lua_state_create(lua_State *L, gh_runtime *runtime);
void gh_lua_state_release(gh_lua_state *state);
// Tells the runtime which line is calling, and under which transfer guard. Comes right before each call into it.
gh_runtime *gh_lua_enter(lua_State *L);
// The script line that is calling, interned; NULL if there is none.
const char *gh_lua_where(lua_State *L);
// Pushes and returns `path`, or the same path beside the calling script if something is there.
const char *gh_lua_push_resolved_path(lua_State *L, const char *path);
// Collects now and then, for memory that the collector cannot see.
void gh_lua_account(lua_State *L, uint64_t bytes);

// class.c

typedef struct gh_lua_class {
    const char *name; // "gpuharness.buffer"
    size_t size;
    const luaL_Reg *methods;
    const luaL_Reg *fields;      // each is called with the object
    const luaL_Reg *metamethods; // beyond those that follow from the rest
    lua_CFunction index;         // for keys that are not members; NULL gives nil
    // Adds to the text of `tostring`, after the class's name. The object is open.
    void (*describe)(void *object, gh_text *out);
    // Lets go of what the object holds. With this, an object starts with a pointer that is NULL while it is closed.
    void (*release)(void *object);
    lua_CFunction close; // `close` and `<close>`, where that is more than `release`
} gh_lua_class;

void gh_lua_define(lua_State *L, const gh_lua_class *class);
// Pushes a zeroed object with one user value.
void *gh_lua_new(lua_State *L, const gh_lua_class *class);
// NULL for a value of any other type. The object may be closed.
void *gh_lua_test(lua_State *L, int index, const gh_lua_class *class);
// Raises for another type, and for a closed object.
void *gh_lua_check(lua_State *L, int index, const gh_lua_class *class);
// The pointer that an open object starts with.
void *gh_lua_check_handle(lua_State *L, int index, const gh_lua_class *class);
// Leaves the object closed.
void gh_lua_release(lua_State *L, const gh_lua_class *class, void *object);
// Pushes the text and frees it.
void gh_lua_push_text(lua_State *L, gh_text *text);

// arguments.c. Nothing is converted: "8" is no number. `what` names a value that is not a function's argument.

_Noreturn void gh_lua_wrong_type(lua_State *L, int index, const char *what, const char *expected);
int64_t gh_lua_integer(lua_State *L, int index, const char *what);
// An integer that is not negative.
uint64_t gh_lua_size(lua_State *L, int index, const char *what);
gh_number gh_lua_number(lua_State *L, int index, const char *what);
// A string with no NUL in it, which lasts while the value does.
const char *gh_lua_string(lua_State *L, int index, const char *what);
const char *gh_lua_optional_string(lua_State *L, int index, const char *what);
// The position of a string in `names`, which ends in NULL.
int gh_lua_choice(lua_State *L, int index, const char *what, const char *const *names);
gh_type gh_lua_type(lua_State *L, int index);
void gh_lua_require(lua_State *L, int index, int type, const char *what);
void gh_lua_no_more_than(lua_State *L, int count);
// The length of a table that has no other keys than those from 1 up.
size_t gh_lua_list_length(lua_State *L, int index, const char *what);

// Requires nothing, or a table with no other keys than `names`, which ends in NULL.
void gh_lua_options(lua_State *L, int index, const char *const *names);
// Pushes the option and returns true; or pushes nothing if it is absent.
bool gh_lua_push_option(lua_State *L, int index, const char *key);
// These leave `out` alone and return false if the option is absent.
bool gh_lua_size_option(lua_State *L, int index, const char *key, uint64_t *out);
bool gh_lua_number_option(lua_State *L, int index, const char *key, gh_number *out);
bool gh_lua_real_option(lua_State *L, int index, const char *key, double *out);
bool gh_lua_boolean_option(lua_State *L, int index, const char *key, bool *out);
bool gh_lua_choice_option(lua_State *L, int index, const char *key, const char *const *names, int *out);

void gh_lua_push_number(lua_State *L, gh_number number);
void gh_lua_push_triple(lua_State *L, const uint32_t values[3]);
// Sets a field of the table on top of the stack; a NULL string leaves it out.
void gh_lua_set_string(lua_State *L, const char *key, const char *value);
void gh_lua_set_integer(lua_State *L, const char *key, int64_t value);

// debugger.c

// Adds its functions to the table at index `native`.
void gh_lua_open_debugger(lua_State *L, int native);

// report.c

// Takes the report; pushes nil for NULL.
void gh_lua_push_report(lua_State *L, gh_report *report);
_Noreturn void gh_lua_raise(lua_State *L, gh_report *report);
// Raises an invalid_argument.
_Noreturn GH_PRINTF(2, 3) void gh_lua_invalid(lua_State *L, const char *format, ...);

static inline void gh_lua_raise_if(lua_State *L, gh_status status) {
    if (status) gh_lua_raise(L, status);
}
