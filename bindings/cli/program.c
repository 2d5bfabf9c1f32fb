#include "bindings/cli/program.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <unistd.h>

#include "bindings/cli/commands/inspect.h"
#include "bindings/cli/common/libraries.h"
#include "bindings/cli/common/state.h"
#include "bindings/cli/worker/worker.h"
#include "runtime/base/memory.h"

// A command is a C function, or a Lua module in commands/.
typedef struct command {
    const char *name;
    int (*function)(int argc, char **argv);
    const char *module;
} command;

static const command commands[] = {
    {"test", .module = "commands.test"},      {"devices", .module = "commands.devices"},
    {"inspect", .function = gh_inspect_main}, {"selftest", .module = "commands.selftest"},
    {"--worker", .function = gh_worker_main},
};

static const command *find_command(const char *name) {
    for (size_t i = 0; i < GH_COUNT(commands); i++) {
        if (strcmp(commands[i].name, name) == 0) return &commands[i];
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
static void on_file_too_large(int number) { (void)number; }

int gh_program_main(int argc, char **argv) {
    reserve_standard_streams();
    json_set_alloc_funcs(allocate_for_json, free);
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = on_file_too_large, .sa_flags = SA_RESTART}, NULL);
    const command *chosen = argc > 1 ? find_command(argv[1]) : NULL;
    if (!chosen) return run_in_lua("commands.script", argc, argv, 1);
    return chosen->function ? chosen->function(argc - 1, argv + 1) : run_in_lua(chosen->module, argc, argv, 2);
}
