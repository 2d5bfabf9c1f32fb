// Stopping a worker's script, and saying where it was if the worker dies.
//
// SIGUSR1 raises the stop flag. While it is up, every instruction of the script's own code raises an error, so that
// neither pcall nor a coroutine can go on; the harness's Lua code is left to finish. SIGUSR2 and crashes send the
// script's line in a "last_words" frame, and end the process.
#pragma once

#include <lua.h>

void gh_stop_install_handlers(int channel);

// Names the state that signals concern, or none.
void gh_stop_watch(lua_State *L);

// Makes the coroutines that the state creates from now on stoppable. Call it in protected mode.
void gh_stop_watch_coroutines(lua_State *L);

// Stops the script's code as the flag does, but lets the device's work finish. For os.exit.
void gh_stop_unwind(lua_State *L);
void gh_stop_end_unwinding(void);
