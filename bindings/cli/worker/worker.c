#include "bindings/cli/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bindings/cli/common/channel.h"
#include "bindings/cli/common/libraries.h"
#include "bindings/cli/common/state.h"
#include "bindings/cli/worker/chrome_trace.h"
#include "bindings/cli/worker/stop.h"
#include "bindings/cli/worker/ticker.h"
#include "bindings/lua/api.h"
#include "bindings/lua/library_file.h"
#include "runtime/base/paths.h"
#include "runtime/core/capture.h"
#include "runtime/core/run.h"
#include "runtime/coverage.h"

static struct {
    int channel, capture;
    bool capturing;
    gh_text boundary;
    pthread_mutex_t sending;
    gh_runtime *runtime;
} worker = {.sending = PTHREAD_MUTEX_INITIALIZER};

static void send_frame(const char *type, const char *payload, size_t size) {
    pthread_mutex_lock(&worker.sending);
    gh_channel_send(worker.channel, type, payload, size);
    pthread_mutex_unlock(&worker.sending);
}

static void send_note(const char *type, const char *text) { send_frame(type, text, strlen(text)); }

void gh_worker_set_boundary(const char *bytes, size_t size) { gh_text_add_bytes(&worker.boundary, bytes, size); }

static void reply(const char *type, const char *payload, size_t size) {
    fflush(stdout);
    while (write(worker.capture, worker.boundary.data, worker.boundary.length) < 0 && errno == EINTR) continue;
    send_frame(type, payload, size);
}

void gh_worker_send(const char *message, size_t size) { reply("message", message, size); }

bool gh_worker_receive(gh_text *out) { return gh_channel_receive(worker.channel, out); }

void gh_worker_capture_output(void) {
    if (worker.capturing) return;
    worker.capturing = true;
    fflush(stdout);
    dup2(worker.capture, STDOUT_FILENO);
    dup2(worker.capture, STDERR_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0); // a crash loses nothing, and the two streams stay in order
}

void gh_worker_warn(const char *message) {
    gh_text text = {0};
    gh_text_add_printable(&text, message, strlen(message));
    if (worker.capturing) {
        send_note("warning", text.data);
    } else {
        fflush(stdout);
        fprintf(stderr, "%s\n", text.data);
        send_note("shown_warning", text.data); // for the reports
    }
    gh_text_free(&text);
}

void gh_worker_restart_timeout(void) { send_note("restart_timeout", ""); }

// Shows `status` after the cursor, in place of the one before.
static void show_status(const char *status) {
    const char *terminal = getenv("TERM");
    if (worker.capturing) {
        send_note("status", status);
    } else if (isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0)) {
        fprintf(stderr, "\033[K\0337\033[?7l%s\033[?7h\0338", status);
    }
}

static void on_warning(GH_UNUSED void *context, const char *message) { gh_worker_warn(message); }

static void show_compiling(int seconds) {
    char status[32];
    snprintf(status, sizeof status, "compiling... %d s", seconds);
    show_status(seconds > 0 ? status : seconds == 0 ? "compiling..." : "");
}

static void on_compiling(GH_UNUSED void *context, bool active) {
    send_note(active ? "compiling" : "compiled", "");
    if (active) {
        gh_ticker_start(show_compiling);
    } else {
        gh_ticker_stop();
    }
}

static void on_progress(GH_UNUSED void *context, const char *kernel, uint64_t done, uint64_t total) {
    gh_text status = {0};
    gh_text_add_printable(&status, kernel, strlen(kernel));
    gh_text_printf(&status, ": %" PRIu64 " of %" PRIu64 " blocks", done, total);
    show_status(done < total ? status.data : "");
    gh_text_free(&status);
}

static void on_unassembled(GH_UNUSED void *context, const char *name, const char *reason) {
    gh_text note = {0};
    gh_text_add_bytes(&note, name, strlen(name) + 1);
    gh_text_add(&note, reason);
    send_frame("unassembled", note.data, note.length);
    gh_text_free(&note);
}

static void on_trace(GH_UNUSED void *context, const gh_trace_event *event) {
    char *text = gh_chrome_trace_event(event);
    send_note("trace", text);
    free(text);
}

// Only the supervisor can tell that no worker had a match.
static bool matches_and_tells(void *context, const char *name) {
    static bool has_told;
    const gh_name_filter *filter = context;
    if (!filter->matches(filter->context, name)) return false;
    if (!has_told) send_note("kernel_matched", name);
    has_told = true;
    return true;
}

static void release_inner_filter(void *context) {
    const gh_name_filter *filter = context;
    if (filter->release) filter->release(filter->context);
}

// The worker's runtime owns the filter, and programs borrow it.
static gh_status start_capture(const gh_worker_options *options, gh_program_defaults *out) {
    if (options->capture_kernels) {
        static gh_name_filter pattern;
        gh_status status = gh_lua_name_filter(options->capture_kernels, &pattern);
        if (status) return gh_report_prefix(status, "--capture-kernel: ");
        out->capture_kernels = (gh_name_filter){matches_and_tells, release_inner_filter, &pattern};
    }
    GH_RETURN_IF_FAILED(gh_capture_start(worker.runtime, options->capture_folder, out->capture_kernels));
    char *folder = gh_absolute_path(options->capture_folder);
    out->capture_folder = gh_intern(folder);
    free(folder);
    return NULL;
}

gh_status gh_worker_open_runtime(gh_worker_options options, bool traced) {
    gh_backend *backend;
    GH_RETURN_IF_FAILED(gh_open_backend(options.backend, &options.emu, &backend));
    const char *coverage_folder = strcmp(backend->name, "emu") ? NULL : gh_intern(options.coverage_folder);
    if (coverage_folder) gh_coverage_start(backend, coverage_folder);
    gh_runtime_hooks hooks = {.warning = on_warning,
                              .compiling = on_compiling,
                              .unassembled = on_unassembled,
                              .progress = on_progress,
                              .trace = traced ? on_trace : NULL};
    gh_runtime_options settings = {
        .rewrites = options.rewrites, .ordinal = options.ordinal, .is_strict = options.is_strict, .hooks = hooks};
    GH_RETURN_IF_FAILED(gh_runtime_open(backend, &settings, &worker.runtime));
    gh_program_defaults defaults = {.emu = options.emu, .coverage_folder = coverage_folder};
    if (options.capture_folder) GH_RETURN_IF_FAILED(start_capture(&options, &defaults));
    gh_set_program_defaults(&defaults);
    return NULL;
}

gh_runtime *gh_worker_runtime(void) { return worker.runtime; }

// Lua's warnings, which include errors in finalizers, arrive in pieces.
static void on_lua_warning(void *context, const char *piece, int continues) {
    gh_text *text = context;
    if (!text->length && !continues && piece[0] == '@') return; // a control message
    if (!text->length) gh_text_add(text, "warning: ");
    gh_text_add(text, piece);
    if (continues) return;
    gh_worker_warn(text->data);
    gh_text_free(text);
}

static int serve_one_job(void) {
    static const luaL_Reg libraries[] = {
        {"sys", gh_open_sys}, {"message", gh_open_message}, {"harness", gh_open_harness}, {NULL, NULL}};
    gh_text warning = {0};
    lua_State *L = gh_state_create(true);
    lua_setwarnf(L, on_lua_warning, &warning);
    gh_stop_watch(L);
    int status = gh_state_run(L, libraries, "worker.main", NULL, 0);
    gh_stop_watch(NULL);
    lua_close(L);
    setlocale(LC_ALL, "C"); // a script's choice ends with its file
    gh_text_free(&warning);
    if (status == GH_EXIT_PASSED) reply("idle", "", 0);
    return status;
}

// The descriptor that `word` names, which the script's children will not inherit; -1 if there is none.
static int adopt_descriptor(const char *word) {
    int descriptor = (int)strtol(word, NULL, 10);
    return descriptor > STDERR_FILENO && fcntl(descriptor, F_SETFD, FD_CLOEXEC) == 0 ? descriptor : -1;
}

int gh_worker_main(int argc, char **argv) {
    worker.channel = argc == 3 ? adopt_descriptor(argv[1]) : -1;
    worker.capture = argc == 3 ? adopt_descriptor(argv[2]) : -1;
    if (worker.channel < 0 || worker.capture < 0) {
        fputs("gpuharness: --worker is for the program's own use\n", stderr);
        return GH_EXIT_CANNOT_RUN;
    }
    prctl(PR_SET_NAME, "gpuharness"); // rather than "exe"
    gh_stop_install_handlers(worker.channel);
    int status = GH_EXIT_PASSED;
    while (status == GH_EXIT_PASSED && gh_channel_wait(worker.channel)) status = serve_one_job();
    if (worker.runtime) gh_close_runtime_after_libraries(worker.runtime);
    gh_text_free(&worker.boundary);
    return status;
}
