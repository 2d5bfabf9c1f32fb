// Lua states that run the program's embedded modules. This is the main header of common/, which both the supervisor and
// the workers use.
//
// Every Lua file under bindings/cli is compiled into the program, and is required by its path: "common.paths".
//
// Invariants:
// - The modules have a `require` and a copy of the standard libraries to themselves, so that nothing a script does to
//   its globals can reach them. Their `_G` is the script's.
// - A state runs one module's function, once, and is then closed.
#pragma once

#include <lauxlib.h>
#include <stdbool.h>

enum { GH_EXIT_PASSED = 0, GH_EXIT_CANNOT_RUN = 2 };

// The names of the harness's own chunks start with this.
#define GH_OWN_CHUNK "=gpuharness"

typedef struct gh_embedded_file {
    const char *module, *text;
} gh_embedded_file;

// Ends with a row of NULLs.
extern const gh_embedded_file gh_embedded_files[];

// The text of an embedded module, or NULL.
const char *gh_embedded_text(const char *module);

// When memory runs out, the process ends: Lua's own error could be caught, and a finding lost with it. Only in a state
// that `runs_scripts` is a large block, whose size the script chose, refused with that error.
lua_State *gh_state_create(bool runs_scripts);

// Calls the function that `module` returns with `words`, and gives the exit status that it returns. An error is
// printed, and gives GH_EXIT_CANNOT_RUN. Call it once for a state.
int gh_state_run(lua_State *L, const luaL_Reg *libraries, const char *module, const char *const *words, size_t count);
