// A user's shared library, loaded into this process with its Runtime calls routed to the scenario's runtime.
#pragma once

#include "bindings/lua/prototype.h"
#include "runtime/core/runtime.h"

// It stays loaded as long as the process, since C++ code can rarely be unloaded; so nothing is released.
typedef struct gh_library gh_library;
typedef void (*gh_library_function)(void);

// The same file gives the same library. Fails with GH_NOT_FOUND, GH_BAD_FORMAT, or GH_UNSUPPORTED for one whose calls
// would not reach the harness.
GH_MUST_USE gh_status gh_library_open(gh_runtime *runtime, const char *path, gh_library **out);
// For the end of the process: closes the runtime now, or at exit if a library may still use it.
void gh_close_runtime_after_libraries(gh_runtime *runtime);
const char *gh_library_path(const gh_library *library);
// Finds a C function by name, or a C++ one by name and parameters. Fails with GH_NOT_FOUND.
GH_MUST_USE gh_status gh_library_find(const gh_library *library, const gh_prototype *prototype,
                                      gh_library_function *out);
