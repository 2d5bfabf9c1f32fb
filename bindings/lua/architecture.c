// What gpu.requires asks about architectures and kernels.
#include "runtime/core/architecture.h"

#include "bindings/lua/objects.h"

// Returns why the device cannot run the kernel or the architecture that is named; nothing if it can.
static int native_cannot_run(lua_State *L) {
    gh_status status;
    if (lua_isuserdata(L, 1)) {
        const gh_lua_kernel *kernel = gh_lua_check(L, 1, &gh_kernel_class);
        status = gh_kernel_require_runnable(kernel->kernel);
    } else {
        gh_lua_options(L, 1, (const char *const[]){"arch", NULL});
        lua_getfield(L, 1, "arch");
        const char *target = gh_lua_string(L, -1, "arch");
        status = gh_device_require_target(gh_runtime_chosen_device(gh_lua_enter(L)), target);
    }
    if (!status) return 0;
    if (status->kind != GH_UNSUPPORTED) gh_lua_raise(L, status);
    gh_text reason = {0};
    gh_text_add(&reason, status->message);
    gh_report_free(status);
    gh_lua_push_text(L, &reason);
    return 1;
}

void gh_lua_open_architectures(lua_State *L, int native) {
    gh_lua_add_functions(L, native, (const luaL_Reg[]){{"cannot_run", native_cannot_run}, {NULL, NULL}});
}
