#include "runtime/core/program/command.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/paths.h"
#include "runtime/core/program_protocol.h"

#define LOADER_MODULE "libgpuharness-loader.so"

static const char *missing_library(const char *folder) {
    static const char *const names[] = {LOADER_MODULE, "libgpuharness-engine.so", "libcudart.so.12", "libcudart.so.13"};
    for (size_t i = 0; i < GH_COUNT(names); i++) {
        char *path = gh_format("%s/%s", folder, names[i]);
        bool is_there = access(path, R_OK) == 0;
        free(path);
        if (!is_there) return names[i];
    }
    return NULL;
}

gh_status gh_find_libraries(char **out_folder) {
    char self[PATH_MAX], found[PATH_MAX];
    if (!realpath("/proc/self/exe", self)) return gh_fail(GH_UNSUPPORTED, "/proc/self/exe: %s", strerror(errno));
    char *home = gh_folder_of(self);
    // A build folder, where each program has the libraries that were linked as it was; then an installation.
    char *places[] = {gh_format("%s/lib%s", home, strrchr(self, '/')), gh_format("%s/../libexec/gpuharness", home)};
    *out_folder = NULL;
    for (size_t i = 0; i < GH_COUNT(places) && !*out_folder; i++) {
        if (!missing_library(places[i]) && realpath(places[i], found)) *out_folder = gh_copy_string(found);
    }
    gh_status status = NULL;
    if (!*out_folder) {
        status = gh_fail(GH_UNSUPPORTED,
                         "programs and gpu.library need gpuharness's libraries, and %s lacks %s\n"
                         "Install the whole package: a lone copy of the binary runs only scripts and suites.",
                         places[1], missing_library(places[1]));
    } else if (strchr(*out_folder, ':')) {
        status = gh_fail(GH_UNSUPPORTED, "the loader cannot take libraries from a path with a colon: %s", *out_folder);
        free(*out_folder);
        *out_folder = NULL;
    }
    for (size_t i = 0; i < GH_COUNT(places); i++) free(places[i]);
    free(home);
    return status;
}

static bool is_executable(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

static char *search_path(const char *name) {
    for (const char *at = getenv("PATH"); at && *at; at += *at == ':') {
        int length = (int)strcspn(at, ":");
        char *path = gh_format("%.*s%s%s", length, at, length ? "/" : "", name);
        if (is_executable(path)) return path;
        free(path);
        at += length;
    }
    return NULL;
}

gh_status gh_find_program(const char *name, char **out_path) {
    bool is_bare = !strchr(name, '/');
    char *path = is_executable(name) ? gh_copy_string(name) : is_bare ? search_path(name) : NULL;
    if (path) {
        *out_path = gh_absolute_path(path);
        free(path);
        return NULL;
    }
    struct stat info;
    if (stat(name, &info) != 0) {
        return gh_fail(GH_NOT_FOUND, "cannot run %s: %s", name,
                       is_bare ? "there is no such program, here or on PATH" : strerror(errno));
    }
    return gh_fail(GH_UNSUPPORTED, "cannot run %s: %s", name,
                   S_ISREG(info.st_mode) ? "it is not executable. Name a built program or a .cu file, or chmod +x it"
                                         : "it is not a file");
}

// Takes the entry out, and returns it; NULL if there is none.
static char *take_variable(gh_words *environment, const char *name) {
    size_t length = strcspn(name, "="), kept = 0;
    char *taken = NULL;
    GH_EACH (entry, environment) {
        if (strncmp(*entry, name, length) != 0 || (*entry)[length] != '=') {
            environment->items[kept++] = *entry;
        } else if (taken) {
            free(*entry);
        } else {
            taken = *entry;
        }
    }
    environment->count = kept;
    return taken;
}

static void set_variable(gh_words *environment, const char *name, const char *value) {
    free(take_variable(environment, name));
    gh_words_take(environment, gh_format("%s=%s", name, value));
}

// Puts `item` at the front of a list with colons.
static void prepend(gh_words *environment, const char *name, const char *item) {
    char *old = take_variable(environment, name);
    const char *rest = old ? old + strlen(name) + 1 : "";
    gh_words_take(environment, gh_format("%s=%s%s%s", name, item, *rest ? ":" : "", rest));
    free(old);
}

// In a sanitized build the engine needs the sanitizer's runtime, which must be the first library of a process.
static void share_sanitizer(GH_UNUSED gh_words *environment) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    Dl_info sanitizer;
    if (!dladdr(dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace"), &sanitizer)) return;
    prepend(environment, "LD_PRELOAD", sanitizer.dli_fname);
    // The programs that tests run are not ours to keep free of leaks, and some crash on purpose.
    set_variable(environment, "ASAN_OPTIONS", "detect_leaks=0:handle_segv=0");
#endif
}

gh_words gh_program_environment(const gh_run_request *request, const char *libraries, const char *address,
                                const char *backend) {
    gh_words environment = {0};
    for (char **entry = environ; *entry; entry++) gh_words_add(&environment, *entry);
    for (size_t i = 0; i < request->variables.count; i++) {
        const char *change = request->variables.items[i];
        free(take_variable(&environment, change));
        if (strchr(change, '=')) gh_words_add(&environment, change);
    }
    char *module = gh_format("%s/" LOADER_MODULE, libraries);
    prepend(&environment, "LD_AUDIT", module);
    free(module);
    module = gh_format("NVTX_INJECTION64_PATH=%s/libgpuharness-driver.so", libraries);
    if (!getenv("NVTX_INJECTION64_PATH")) gh_words_add(&environment, module);
    free(module);
    // With an audit module, libraries such as jemalloc must fit their thread-local variables into this spare room.
    prepend(&environment, "GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=8192");
    set_variable(&environment, GH_LIBRARIES_VARIABLE, libraries);
    set_variable(&environment, GH_SESSION_VARIABLE, address);
    set_variable(&environment, GH_BACKEND_VARIABLE, backend);
    share_sanitizer(&environment);
    gh_words_take(&environment, NULL);
    return environment;
}
