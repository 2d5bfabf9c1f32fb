// Opening and closing a client.
#include "bindings/python/native/client.h"

#include "runtime/base/interrupt.h"
#include "runtime/core/capture.h"
#include "runtime/core/loan.h"
#include "runtime/coverage.h"

enum { MAX_ARCH_DIGITS = 3, OLDEST_ARCH = 50, FIRST_WITH_A = 90, FIRST_WITH_F = 100 };

static gh_status read_arch(const char *name, gh_emu_options *out) {
    const char *digits = gh_starts_with(name, "sm_") ? name + strlen("sm_") : name;
    size_t count = strspn(digits, "0123456789");
    const char *suffix = digits + count;
    out->arch = count <= MAX_ARCH_DIGITS && count ? (int)strtol(digits, NULL, 10) : 0;
    out->arch_suffix = *suffix;
    bool is_known = !*suffix ? out->arch >= OLDEST_ARCH
                             : !suffix[1] && ((*suffix == 'a' && out->arch >= FIRST_WITH_A) ||
                                              (*suffix == 'f' && out->arch >= FIRST_WITH_F));
    if (is_known) return NULL;
    return gh_fail(GH_INVALID_ARGUMENT, "\"%s\" is not an architecture from sm_50 on, such as sm_80 or sm_90a", name);
}

static gh_status open_runtime(gh_python_client *client, const gh_python_options *given) {
    gh_emu_options emu = {.checks = GH_CHECK_ALL};
    GH_RETURN_IF_FAILED(read_arch(given->arch, &emu));
    gh_backend *backend;
    GH_RETURN_IF_FAILED(gh_emu_open(&emu, &backend));
    if (given->counts) gh_coverage_start(backend, given->counts);
    gh_runtime_options options = {.is_strict = given->is_strict,
                                  .hooks = {.context = client, .warning = gh_client_add_message}};
    gh_runtime *runtime;
    GH_RETURN_IF_FAILED(gh_runtime_open(backend, &options, &runtime));
    client->runtime = runtime;
    return given->capture ? gh_capture_start(runtime, given->capture, (gh_name_filter){0}) : NULL;
}

gh_python_client *gh_python_open(const gh_python_options *options) {
    gh_python_client *client = GH_NEW(gh_python_client);
    client->reports = json_array();
    client->messages = json_array();
    gh_client_add_report(client, open_runtime(client, options));
    return client;
}

void gh_python_close(gh_python_client *client) {
    gh_client_unload_kernels(client);
    gh_runtime_close(client->runtime);
    json_decref(client->reports);
    json_decref(client->messages);
    free(client->taken);
    free(client);
}

void gh_python_begin_test(gh_python_client *client, uint64_t seed) { gh_begin_test(client->runtime, seed, false); }

void gh_python_write_coverage(gh_python_client *client, const char *folder, const gh_idle_line *idle, size_t idle_count,
                              const char *path) {
    gh_text lcov = {0}, summary = {0};
    gh_status status = gh_coverage_report(folder, idle, idle_count, &lcov, &summary);
    if (!status) status = gh_file_write(path, &(gh_bytes){lcov.data, lcov.length}, 1);
    if (!status && summary.length) gh_client_add_message(client, summary.data);
    gh_client_add_report(client, status);
    gh_text_free(&lcov);
    gh_text_free(&summary);
}

void gh_python_interrupt(bool is_wanted) { (is_wanted ? gh_interrupt_request : gh_interrupt_clear)(); }

void gh_python_poison(void *data, size_t bytes) { gh_loan_poison(data, bytes); }

bool gh_python_is_poison(const void *data, size_t bytes) { return gh_loan_is_poison(data, bytes); }
