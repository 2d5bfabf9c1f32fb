#include "bindings/cli/program.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <unistd.h>

#include "bindings/cli/common/libraries.h"
#include "bindings/cli/common/state.h"
#include "bindings/cli/worker/worker.h"
#include "runtime/base/memory.h"

// The Lua module of the command that `word` names; NULL if it names none.
static const char *module_of_command(const char *word) {
    static const char *const modules[] = {"commands.test", "commands.devices", "commands.inspect", "commands.selftest"};
    for (size_t i = 0; i < GH_COUNT(modules); i++) {
        if (strcmp(modules[i] + strlen("commands."), word) == 0) return modules[i];
    }
    return NULL;
}

// Otherwise the next file opened would take the place of a standard stream that the caller closed.
static void reserve_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0) return;
    }
}

// Calls commands/main.lua with the module's name, the program's name and the arguments from `first` on.
static int run_in_lua(const char *module, int argc, char **argv, int first) {
    static const luaL_Reg libraries[] = {{"sys", gh_open_sys},
                                         {"message", gh_open_message},
                                         {"process", gh_open_process},
                                         {"editor", gh_open_editor},
                                         {"inspector", gh_open_inspector},
                                         {"encoder", gh_open_encoder},
                                         {"counts", gh_open_counts},
                                         {NULL, NULL}};
    GH_VEC(const char *) words = {0};
    GH_PUSH(&words, module);
    GH_PUSH(&words, argc > 0 ? argv[0] : "gpuharness");
    for (int i = first; i < argc; i++) GH_PUSH(&words, argv[i]);

    lua_State *L = gh_state_create(false);
    int status = gh_state_run(L, libraries, "commands.main", words.items, words.count);
    lua_close(L);
    GH_VEC_FREE(&words);
    return status;
}

// jansson would leave out of a document what it could not allocate.
static void *allocate_for_json(size_t size) { return gh_realloc(NULL, size, 1); }

// A write past `ulimit -f` then fails as on a full disk. Unlike SIG_IGN, a handler is not passed on to children.
static void on_file_too_large(GH_UNUSED int number) {}

int gh_program_main(int argc, char **argv) {
    reserve_standard_streams();
    json_set_alloc_funcs(allocate_for_json, free);
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = on_file_too_large, .sa_flags = SA_RESTART}, NULL);
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, "--worker") == 0) return gh_worker_main(argc - 1, argv + 1);
    const char *module = module_of_command(first);
    return module ? run_in_lua(module, argc, argv, 2) : run_in_lua("commands.script", argc, argv, 1);
}
