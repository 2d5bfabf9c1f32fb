#include "runtime/core/guest.h"

#include <stdio.h>
#include <sys/stat.h>

#include "runtime/base/interrupt.h"
#include "runtime/core/capture.h"
#include "runtime/core/debugger.h"
#include "runtime/core/launch/unchecked.h"
#include "runtime/core/program/stops.h"
#include "runtime/core/program_address.h"
#include "runtime/core/rules/inject.h"
#include "runtime/core/state/findings.h"
#include "runtime/core/state/lock.h"

enum { EXIT_CANNOT_RUN = 2 };

static struct {
    pthread_mutex_t lock; // over the connection; taken after the runtime's
    const char *address;
    int connection;
    ino_t inode; // tells whether the program has closed the descriptor, and perhaps used its number again
    // The rest is under the runtime's lock.
    gh_guest_settings settings;
    gh_debug_plan plan;
    gh_leak_watch *watch;
    bool has_sent_fault, has_sent_no_lines, is_unchecked;
    uint64_t kernels_checked;
    uint64_t checked_until; // an operation; 0 before the program starts to exit
} guest = {.lock = PTHREAD_MUTEX_INITIALIZER, .connection = -1};

// To go on would be to run unchecked.
static _Noreturn void abandon(const char *cause) {
    fprintf(stderr, "gpuharness: %s cannot reach the harness that started it: %s\n", program_invocation_short_name,
            cause);
    _exit(EXIT_CANNOT_RUN);
}

static bool is_connected(void) {
    struct stat info;
    return fstat(guest.connection, &info) == 0 && S_ISSOCK(info.st_mode) && info.st_ino == guest.inode;
}

static void connect_if_needed(void) {
    if (is_connected()) return;
    struct stat info;
    guest.connection = gh_session_connect(guest.address);
    if (guest.connection < 0 || fstat(guest.connection, &info) != 0) abandon(strerror(errno));
    guest.inode = info.st_ino;
}

static void receive(void *out, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(guest.connection, (char *)out + done, size - done));
        if (got <= 0) abandon("it has hung up");
        done += (size_t)got;
    }
}

static gh_text begin(gh_message_type type) {
    gh_text record = {0};
    gh_record_add_number(&record, type);
    return record;
}

// Empties `record`. With `out_answer` it waits for one, and returns the bytes that the reader reads, to be freed.
static char *exchange(gh_text *record, gh_record_reader *out_answer) {
    int program_errno = errno;
    char *answer = NULL;
    pthread_mutex_lock(&guest.lock);
    connect_if_needed();
    if (!gh_wire_send(guest.connection, record)) abandon("it has hung up");
    if (out_answer) {
        uint64_t size = 0;
        receive(&size, sizeof size);
        if (size > GH_MAX_MESSAGE_BYTES) abandon("its answer is too long");
        answer = gh_alloc(size + 1, 1);
        receive(answer, size);
        *out_answer = (gh_record_reader){answer, answer + size, false};
    }
    pthread_mutex_unlock(&guest.lock);
    errno = program_errno;
    return answer;
}

static void tell(gh_text *record) { exchange(record, NULL); }

static void tell_text(gh_message_type type, const char *text) {
    gh_text record = begin(type);
    gh_record_add_string(&record, text);
    tell(&record);
}

static void tell_reports(gh_message_type type, const gh_report *report) {
    for (; report; report = report->next) {
        gh_text record = begin(type);
        gh_wire_put_report(&record, report);
        tell(&record);
    }
}

// NVIDIA's runtime shuts down among the exit handlers, and the program's later destructors then find no device.
static bool is_shutdown(const gh_report *report) { return guest.checked_until && report->kind == GH_DEVICE_LOST; }

static void send_finding(const gh_report *finding) {
    if (gh_kind_loses_device(finding->kind)) {
        if (guest.has_sent_fault || is_shutdown(finding)) return;
        guest.has_sent_fault = true;
    }
    tell_reports(GH_MESSAGE_REPORT, finding);
}

static gh_injection ask_rules(const gh_candidate *candidate) {
    static _Thread_local gh_rule_options rule;
    if (!(guest.settings.targets >> candidate->target & 1)) return (gh_injection){0};
    gh_text record = begin(GH_MESSAGE_CANDIDATE);
    gh_wire_put_candidate(&record, candidate);
    gh_record_reader reader;
    char *answer = exchange(&record, &reader);
    gh_injection injection = gh_wire_get_injection(&reader, &rule);
    if (reader.failed) abandon("its answer is damaged");
    free(answer);
    return injection;
}

static bool is_kernel_wanted(GH_UNUSED void *context, const char *name) {
    gh_text record = begin(GH_MESSAGE_KERNEL);
    gh_record_add_string(&record, name);
    gh_record_reader reader;
    char *answer = exchange(&record, &reader);
    bool is_wanted = gh_record_read_number(&reader);
    free(answer);
    return is_wanted;
}

static void on_warning(GH_UNUSED void *context, const char *message) { tell_text(GH_MESSAGE_WARNING, message); }

static void on_compiling(GH_UNUSED void *context, bool active) {
    gh_text record = begin(GH_MESSAGE_COMPILING);
    gh_record_add_number(&record, active);
    tell(&record);
}

static void on_unassembled(GH_UNUSED void *context, const char *name, const char *reason) {
    gh_text record = begin(GH_MESSAGE_UNASSEMBLED);
    gh_record_add_string(&record, name);
    gh_record_add_string(&record, reason);
    tell(&record);
}

static void on_trace(GH_UNUSED void *context, const gh_trace_event *event) {
    gh_text record = begin(GH_MESSAGE_TRACE);
    gh_wire_put_event(&record, event);
    tell(&record);
}

static gh_status on_kernel_stopped(GH_UNUSED gh_debugger *debugger, gh_stop *stop) {
    int program_errno = errno;
    gh_text record = begin(GH_MESSAGE_STOP);
    gh_status failure = NULL;
    pthread_mutex_lock(&guest.lock);
    connect_if_needed();
    if (!gh_relay_stop(guest.connection, &record, stop, &guest.plan, &failure)) abandon("it has hung up");
    pthread_mutex_unlock(&guest.lock);
    errno = program_errno;
    return failure;
}

static void on_stop(GH_UNUSED int number) { gh_interrupt_request(); }

static void greet(void) {
    sigaction(GH_STOP_SIGNAL, &(struct sigaction){.sa_handler = on_stop, .sa_flags = SA_RESTART}, NULL);
    gh_text record = begin(GH_MESSAGE_HELLO);
    gh_record_add_number(&record, GH_PROTOCOL_VERSION);
    gh_record_reader reader;
    char *answer = exchange(&record, &reader);
    guest.settings = gh_wire_get_settings(&reader);
    gh_wire_get_plan(&reader, &guest.plan);
    if (reader.failed) abandon("its answer is damaged");
    free(answer);
}

static gh_status open_runtime(gh_backend_opener *open_backend, gh_runtime **out) {
    const gh_guest_settings *settings = &guest.settings;
    gh_backend *backend = NULL;
    gh_guest_emulator emulator = {settings->defaults.emu, settings->defaults.coverage_folder};
    GH_RETURN_IF_FAILED(open_backend(settings->is_emulated ? &emulator : NULL, &backend));
    gh_runtime_hooks hooks = {.warning = on_warning,
                              .compiling = on_compiling,
                              .unassembled = on_unassembled,
                              .trace = settings->is_traced ? on_trace : NULL};
    gh_runtime_options options = {
        .rewrites = settings->rewrites, .ordinal = settings->ordinal, .is_strict = settings->is_strict, .hooks = hooks};
    GH_RETURN_IF_FAILED(gh_runtime_open(backend, &options, out));
    static gh_debugger debugger = {&guest.plan, on_kernel_stopped};
    if (guest.plan.points.count || guest.plan.stops_at_findings) gh_set_debugger(*out, &debugger);
    gh_begin_test(*out, settings->seed, true);
    gh_transfer_policy_set_global(*out, settings->guard);
    if (settings->lists_leaks) guest.watch = gh_leak_watch_begin(*out);
    const char *folder = settings->defaults.capture_folder;
    gh_name_filter kernels = {.matches = settings->captures_clean ? is_kernel_wanted : NULL};
    return folder ? gh_capture_start(*out, folder, kernels) : NULL;
}

gh_runtime *gh_guest_open(gh_backend_opener *open_backend) {
    guest.address = gh_intern(getenv(GH_SESSION_VARIABLE));
    if (!guest.address) abandon(GH_SESSION_VARIABLE " is not set. This libcudart works only under `gpuharness run`");
    greet();
    gh_divert_findings(send_finding);
    gh_delegate_rules(ask_rules);
    gh_runtime *runtime = NULL;
    gh_status status = open_runtime(open_backend, &runtime);
    if (!status) return runtime;
    tell_text(GH_MESSAGE_REFUSAL, gh_report_prefix(status, "the program cannot open the device: ")->message);
    gh_report_free(status);
    return NULL;
}

bool gh_guest_is_covered(void) { return guest.settings.is_emulated && guest.settings.defaults.coverage_folder; }

void gh_guest_cover_unused(gh_runtime *runtime, const gh_registered_code *code) {
    const gh_device_info *info = gh_device_describe(gh_runtime_chosen_device(runtime));
    gh_compile_options options = {.arch = 10 * info->major + info->minor, .arch_suffix = info->arch_suffix};
    gh_program *program = NULL;
    gh_status status = gh_program_from_registered(code, &options, &program);
    if (!status) {
        GH_LOCKED(runtime);
        gh_image *image = NULL;
        status = GH_BACKEND(runtime, load, runtime->chosen, gh_program_code(program, 0), &image);
        if (!status) status = GH_BACKEND(runtime, unload, image);
        gh_program_release(program);
    }
    gh_report_free(status);
}

static bool has_work_in_flight(const gh_runtime *runtime) {
    GH_EACH (stream, &runtime->active) {
        if (*stream != (*stream)->device->own_stream && ((*stream)->oldest || (*stream)->unsealed.first)) return true;
    }
    return false;
}

// Damaged zones are found only with a wait. So the harness must know if the process ends before one.
static void tell_of_unchecked_launches(const gh_runtime *runtime) {
    if (runtime->backend->checks & GH_CHECK_BOUNDS || runtime->kernels_run == guest.kernels_checked) return;
    bool is_unchecked = has_work_in_flight(runtime);
    if (!is_unchecked) guest.kernels_checked = runtime->kernels_run;
    if (is_unchecked == guest.is_unchecked) return;
    guest.is_unchecked = is_unchecked;
    gh_text record = begin(GH_MESSAGE_UNCHECKED);
    gh_record_add_number(&record, is_unchecked);
    tell(&record);
}

void gh_guest_update(gh_runtime *runtime, bool lacks_lines) {
    GH_LOCKED(runtime);
    if (runtime->fault) send_finding(runtime->fault);
    GH_EACH (transfer, &runtime->transfer_log) {
        gh_text record = begin(GH_MESSAGE_TRANSFER);
        gh_wire_put_transfer(&record, transfer);
        tell(&record);
    }
    runtime->transfer_log.count = 0;
    tell_of_unchecked_launches(runtime);
    if (!lacks_lines || guest.has_sent_no_lines) return;
    guest.has_sent_no_lines = true;
    gh_text record = begin(GH_MESSAGE_NO_LINES);
    tell(&record);
}

void gh_guest_check(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    if (guest.checked_until && !gh_activity_since(runtime, guest.checked_until).has_queued) return;
    gh_set_caller(NULL);
    gh_status status = gh_is_in_callback() ? NULL : gh_check_all(runtime);
    if (status) gh_record_finding(runtime, status);
    gh_guest_update(runtime, false);
    guest.checked_until = gh_operation_mark(runtime);
}

void gh_guest_finish(gh_runtime *runtime) {
    GH_LOCKED(runtime);
    gh_guest_check(runtime);
    gh_sum_up_unchecked(runtime);
    gh_status leaks = guest.watch ? gh_leak_watch_end_by_line(guest.watch) : NULL;
    guest.watch = NULL;
    // Nothing can be freed on a lost device.
    if (!runtime->fault) tell_reports(GH_MESSAGE_LEAK, leaks);
    gh_report_free(leaks);
    gh_text record = begin(GH_MESSAGE_END);
    gh_activity activity = gh_activity_since(runtime, 1);
    gh_record_add_number(&record,
                         activity.may_have_raced | activity.has_queued << 1 | activity.had_unchecked_slice << 2);
    tell(&record);
}

void gh_guest_forked(void) {
    pthread_mutex_init(&guest.lock, NULL);
    if (is_connected()) close(guest.connection);
    guest.connection = -1;
}

void gh_guest_refuse_forked(void) {
    gh_report *doubt =
        gh_fail(GH_INVALID_ARGUMENT, "a child of fork called CUDA, which its parent had started already; "
                                     "it gets cudaErrorInitializationError, as on a GPU");
    if (guest.settings.is_strict) {
        tell_reports(GH_MESSAGE_REPORT, doubt);
    } else {
        gh_report_append(gh_report_prefix(doubt, "warning: "), "\n  --strict makes this a failure");
        tell_text(GH_MESSAGE_WARNING, doubt->message);
    }
    gh_report_free(doubt);
}
