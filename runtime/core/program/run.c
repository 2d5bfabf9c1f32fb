// One run of a program: starting it, and listening until all its processes have gone.
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "runtime/base/interrupt.h"
#include "runtime/base/paths.h"
#include "runtime/compile/executable.h"
#include "runtime/compile/process.h"
#include "runtime/core/program/command.h"
#include "runtime/core/program/input.h"
#include "runtime/core/program/keeper.h"
#include "runtime/core/program/listener.h"
#include "runtime/core/program_address.h"
#include "runtime/core/rules/inject.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/lock.h"

enum { POLL_MILLISECONDS = 50, BLOCK_BYTES = 1 << 16 };
enum { LINE, DOOR, INPUT, OUTPUT, ERRORS, FIRST_PEER }; // positions among the descriptors that are watched

// How long a stopped kernel has to say where it was, and how long the program's children may outlive it: those that use
// CUDA, and the others.
static const double LAST_WORDS_SECONDS = 0.3, GUEST_SECONDS = 10, STRAGGLER_SECONDS = 1;

typedef struct program_run {
    gh_listener listener;
    gh_keeper keeper;
    gh_input_feed feed;
    int door, streams[3], pipes[2]; // `streams` are the program's ends; -1 for what is not open
    GH_VEC(gh_peer) peers;
    int start_error;
    double ended_at, stopped_at; // 0 until then
    bool is_killing, has_dropped_output;
} program_run;

static gh_program_defaults program_defaults = {.emu = {.checks = GH_CHECK_ALL, .arch = 80}};

void gh_set_program_defaults(const gh_program_defaults *defaults) { program_defaults = *defaults; }

static gh_transfer_policy guard_in_force(gh_runtime *runtime) {
    gh_transfer_policy override = gh_transfer_policy_override((gh_transfer_policy){0});
    gh_transfer_policy_override(override);
    return gh_transfer_policy_merge(gh_transfer_policy_global(runtime), override);
}

static gh_guest_settings settings_for(gh_runtime *runtime, const gh_run_request *request) {
    GH_LOCKED(runtime);
    return (gh_guest_settings){.defaults = program_defaults,
                               .captures_clean = program_defaults.capture_kernels.matches != NULL,
                               .is_emulated = strcmp(runtime->backend->name, "emu") == 0,
                               .is_strict = runtime->strict_depth > 0,
                               .is_traced = runtime->hooks.trace != NULL,
                               .lists_leaks = request->lists_leaks,
                               .rewrites = gh_runtime_rewrites(runtime),
                               .ordinal = runtime->chosen,
                               .seed = runtime->schedule_seed,
                               .targets = gh_open_rule_targets(runtime),
                               .guard = guard_in_force(runtime)};
}

static gh_status system_failure(const char *action) {
    return gh_fail(GH_UNSUPPORTED, "cannot %s: %s", action, strerror(errno));
}

// The kernel chooses a name that is free.
static gh_status open_door(program_run *run, struct sockaddr_un *out) {
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    socklen_t size = sizeof *out;
    run->door = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_open = run->door >= 0 && bind(run->door, (struct sockaddr *)out, sizeof(sa_family_t)) == 0 &&
                   listen(run->door, SOMAXCONN) == 0 && getsockname(run->door, (struct sockaddr *)out, &size) == 0;
    return is_open ? NULL : system_failure("listen for the program");
}

static gh_status open_streams(program_run *run, gh_bytes input) {
    int file = run->streams[0] = memfd_create("stdin", MFD_CLOEXEC);
    if (file < 0 || (input.size && pwrite(file, input.data, input.size, 0) != (ssize_t)input.size)) {
        return system_failure("keep the program's input");
    }
    for (int i = 0; i < 2; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0) return system_failure("make a pipe");
        run->pipes[i] = ends[0];
        run->streams[i + 1] = ends[1];
    }
    return NULL;
}

static void close_if_open(int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
    *descriptor = -1;
}

static gh_status start(program_run *run, const char *path, const char *libraries) {
    const gh_run_request *request = run->listener.request;
    struct sockaddr_un address;
    GH_RETURN_IF_FAILED(open_door(run, &address));
    if (!request->shares_streams) GH_RETURN_IF_FAILED(open_streams(run, request->input));
    if (request->shares_streams && request->is_swept) GH_RETURN_IF_FAILED(gh_input_open(&run->feed, &run->streams[0]));
    gh_words arguments = {0}, environment = gh_program_environment(request, libraries, address.sun_path + 1,
                                                                   gh_runtime_backend(run->listener.runtime)->name);
    // A program may find its files by its name, so that must hold where it runs.
    bool keeps_name = !request->folder && strchr(request->program, '/') && !gh_has_extension(request->program, "cu");
    gh_words_add(&arguments, keeps_name ? request->program : path);
    for (size_t i = 0; i < request->arguments.count; i++) gh_words_add(&arguments, request->arguments.items[i]);
    gh_words_take(&arguments, NULL);
    gh_command command = {path, arguments.items, environment.items, request->folder, {0}};
    memcpy(command.streams, run->streams, sizeof command.streams);
    fflush(NULL);
    gh_status status = gh_keeper_start(&command, &run->keeper);
    for (int i = 0; i < 3; i++) close_if_open(&run->streams[i]);
    gh_words_free(&arguments);
    gh_words_free(&environment);
    return status;
}

// Anyone on the machine can see the socket's name, so only this user's processes are let in.
static void admit(program_run *run) {
    int socket = accept4(run->door, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        if (errno != EMFILE && errno != ENFILE) return;
        run->listener.stop =
            gh_first_failure(run->listener.stop, system_failure("listen to all the program's processes"));
        close_if_open(&run->door);
        return;
    }
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && (peer.uid == geteuid() || geteuid() == 0)) {
        GH_PUSH(&run->peers, (gh_peer){.socket = socket, .process = peer.pid});
    } else {
        close(socket);
    }
}

static void read_peer(program_run *run, gh_peer *peer) {
    char block[BLOCK_BYTES];
    ssize_t got = read(peer->socket, block, sizeof block);
    if (got < 0 && (errno == EINTR || errno == EAGAIN)) return;
    if (got <= 0 || !gh_listener_feed(&run->listener, peer, block, (size_t)got)) gh_listener_drop(&run->listener, peer);
}

static void read_stream(program_run *run, int *pipe, gh_text *out) {
    char block[BLOCK_BYTES];
    ssize_t got = TEMP_FAILURE_RETRY(read(*pipe, block, sizeof block));
    if (got <= 0) {
        close_if_open(pipe);
        return;
    }
    size_t kept = GH_MIN((size_t)got, GH_MAX_PROGRAM_OUTPUT - out->length);
    run->has_dropped_output |= kept < (size_t)got;
    gh_text_add_bytes(out, block, kept);
}

// False once no process is left.
static bool read_news(program_run *run) {
    gh_keeper_news news;
    if (TEMP_FAILURE_RETRY(read(run->keeper.line, &news, sizeof news)) != sizeof news) return false;
    if (news.event == GH_CANNOT_START) {
        run->start_error = news.value;
    } else {
        run->ended_at = gh_now();
        run->listener.result->status = WIFEXITED(news.value) ? WEXITSTATUS(news.value) : 0;
        run->listener.result->signal = WIFSIGNALED(news.value) ? WTERMSIG(news.value) : 0;
    }
    return true;
}

// Waits for something to read, and reads it. Returns whether there was any. Clears `is_alive` when no process is left.
static bool take_turn(program_run *run, bool *is_alive) {
    size_t count = run->peers.count;
    struct pollfd *watched = gh_alloc(FIRST_PEER + count, sizeof *watched);
    int fixed[] = {[LINE] = *is_alive ? run->keeper.line : -1,
                   [DOOR] = run->door,
                   [OUTPUT] = run->pipes[0],
                   [ERRORS] = run->pipes[1]};
    for (size_t i = 0; i < FIRST_PEER + count; i++) {
        watched[i] = (struct pollfd){i < FIRST_PEER ? fixed[i] : run->peers.items[i - FIRST_PEER].socket, POLLIN, 0};
    }
    watched[INPUT] = gh_input_awaited(&run->feed);
    int ready = poll(watched, FIRST_PEER + count, *is_alive ? POLL_MILLISECONDS : 0);
    if (watched[INPUT].revents) run->listener.stop = gh_first_failure(run->listener.stop, gh_input_advance(&run->feed));
    if (watched[OUTPUT].revents) read_stream(run, &run->pipes[0], &run->listener.result->output);
    if (watched[ERRORS].revents) read_stream(run, &run->pipes[1], &run->listener.result->errors);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (watched[FIRST_PEER + i].revents) read_peer(run, &run->peers.items[i]);
        if (run->peers.items[i].socket >= 0) run->peers.items[kept++] = run->peers.items[i];
    }
    run->peers.count = kept;
    if (watched[DOOR].revents) admit(run);
    if (watched[LINE].revents) *is_alive = read_news(run);
    free(watched);
    return ready != 0;
}

static bool must_kill(program_run *run) {
    const gh_listener *listener = &run->listener;
    if (gh_interrupted() && run->stopped_at == 0) {
        run->stopped_at = gh_now();
        GH_EACH (peer, &run->peers) {
            if (peer->process > 0) kill(peer->process, GH_STOP_SIGNAL);
        }
    }
    if (run->stopped_at > 0) {
        return listener->interruption || !run->peers.count || gh_now() > run->stopped_at + LAST_WORDS_SECONDS;
    }
    if (listener->stop) return true;
    if (run->ended_at == 0 || gh_now() < run->ended_at + (run->peers.count ? GUEST_SECONDS : STRAGGLER_SECONDS))
        return false;
    gh_runtime *runtime = listener->runtime;
    GH_LOCKED(runtime);
    gh_warn(runtime, "%s left processes running, and they were killed", listener->request->program);
    return true;
}

static void listen_to_the_end(program_run *run) {
    for (bool is_alive = true; take_turn(run, &is_alive) || is_alive;) {
        if (!is_alive || run->is_killing || !must_kill(run)) continue;
        run->is_killing = true;
        shutdown(run->keeper.line, SHUT_WR);
    }
    gh_keeper_finish(&run->keeper);
}

// A process that ends by _exit or exec skips its last checks. With the emulator's bounds check only leaks depend on
// those.
static gh_status doubt_unfinished(program_run *run) {
    const gh_listener *listener = &run->listener;
    if (!listener->unfinished.count || listener->result->signal || listener->refusals) return NULL;
    const char *name = listener->request->program;
    if (listener->request->lists_leaks && listener->result->status == 0) {
        return gh_fail(GH_UNSUPPORTED, "leaks cannot be checked: a process of %s ended without its exit handlers",
                       name);
    }
    if (!listener->left_unchecked || listener->has_fault) return NULL;
    return gh_fail(GH_UNSUPPORTED,
                   "a process of %s ended without its exit handlers, so its last launches were not checked\n"
                   "Wait for the device before _exit or exec.",
                   name);
}

// Why the run has no result of its own.
static gh_status explain_end(program_run *run) {
    gh_listener *listener = &run->listener;
    const char *name = listener->request->program;
    if (run->stopped_at > 0 || gh_interrupted()) {
        gh_report *place = listener->interruption;
        listener->interruption = NULL;
        return place ? place
                     : gh_fail(GH_INTERRUPTED, "in the host code of %s, or in a call that did not stop in time", name);
    }
    if (run->start_error) {
        return gh_fail(GH_UNSUPPORTED, "cannot run %s: %s", name,
                       run->start_error == ENOEXEC  ? "it is neither a program for this machine nor a script with #!"
                       : run->start_error == ENOENT ? "its interpreter is missing"
                                                    : strerror(run->start_error));
    }
    if (run->ended_at == 0) return gh_fail(GH_PROGRAM_FAILED, "the process that watched %s was killed", name);
    return doubt_unfinished(run);
}

static gh_status run_file(gh_runtime *runtime, const gh_run_request *request, const char *path, const char *libraries,
                          gh_run_result *out) {
    program_run run = {.listener = {runtime, request, settings_for(runtime, request), out},
                       .door = -1,
                       .streams = {-1, -1, -1},
                       .pipes = {-1, -1}};
    gh_status status = start(&run, path, libraries);
    if (!status) {
        listen_to_the_end(&run);
        status = explain_end(&run);
    }
    GH_EACH (peer, &run.peers) gh_listener_drop(&run.listener, peer);
    GH_VEC_FREE(&run.peers);
    gh_input_close(&run.feed);
    int *descriptors[] = {&run.door, &run.streams[0], &run.streams[1], &run.streams[2], &run.pipes[0], &run.pipes[1]};
    for (size_t i = 0; i < GH_COUNT(descriptors); i++) close_if_open(descriptors[i]);
    GH_LOCKED(runtime);
    if (run.has_dropped_output) {
        gh_warn(runtime, "only the first %d MiB of the program's output are kept", GH_MAX_PROGRAM_OUTPUT >> 20);
    }
    run.listener.stop = gh_first_failure(run.listener.stop, status);
    return gh_listener_finish(&run.listener);
}

static gh_status build(gh_runtime *runtime, const gh_run_request *request, const char *scratch, char **out_path) {
    const gh_device_info *info = &runtime->devices[runtime->chosen].info;
    gh_compile_options options = request->compile;
    options.arch = 10 * info->major + info->minor;
    options.arch_suffix = info->arch_suffix;
    options.wants_binary = true;
    options.hook = (gh_compile_hook){runtime->hooks.compiling, runtime->hooks.context};
    return gh_executable_build(request->program, &options, scratch, out_path);
}

static gh_status check_request(const gh_run_request *request, bool is_source) {
    struct stat info;
    if (request->folder && (stat(request->folder, &info) != 0 || !S_ISDIR(info.st_mode))) {
        return gh_fail(GH_NOT_FOUND, "cannot run %s in %s: there is no such folder", request->program, request->folder);
    }
    if (is_source && stat(request->program, &info) != 0) {
        return gh_fail(GH_NOT_FOUND, "cannot run %s: %s", request->program, strerror(errno));
    }
    if (!is_source && (request->compile.defines.count || request->compile.options.count)) {
        return gh_fail(GH_INVALID_ARGUMENT, "`defines` and `options` are for a .cu file, and %s is none",
                       request->program);
    }
    return NULL;
}

gh_status gh_run_program(gh_runtime *runtime, const gh_run_request *request, gh_run_result *out) {
    *out = (gh_run_result){0};
    bool is_source = gh_has_extension(request->program, "cu");
    char *libraries = NULL, *scratch = NULL, *path = NULL;
    GH_RETURN_IF_FAILED(check_request(request, is_source));
    GH_RETURN_IF_FAILED(gh_find_libraries(&libraries));
    gh_status status = is_source ? gh_scratch_create(&scratch) : gh_find_program(request->program, &path);
    if (!status && is_source) status = build(runtime, request, scratch, &path);
    if (!status) status = run_file(runtime, request, path, libraries, out);
    if (scratch) gh_scratch_remove(scratch);
    free(scratch);
    free(path);
    free(libraries);
    return status;
}

void gh_run_result_free(gh_run_result *result) {
    gh_text_free(&result->output);
    gh_text_free(&result->errors);
    gh_report_list_free(&result->leaks);
}
