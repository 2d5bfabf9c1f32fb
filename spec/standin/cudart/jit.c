// The driver's compiler. The toolkit's ptxas plays it, and judges all PTX that a driver would compile.
#include <stdio.h>

#include "runtime/base/files.h"
#include "runtime/compile/process.h"
#include "spec/standin/cudart/internal.h"

enum { OLDEST_ARCH = 75 };

// Like a driver's cache, this outlasts the stand-in: tests restart that thousands of times with the same code.
static gh_map accepted; // by architecture and text: ptxas's report

// What ptxas calls the device. It knows neither the oldest ones nor the stand-in's made-up one.
static char *architecture_for(const ptx_module *module) {
    char suffix = module->target[strlen(module->target) - 1];
    if (suffix == 'a' || suffix == 'f') return gh_copy_string(module->target);
    int arch = standin.settings.arch;
    return gh_format("sm_%d", arch == UNKNOWN_ARCH ? UNKNOWN_ARCH / 10 * 10 : GH_MAX(arch, OLDEST_ARCH));
}

// A device knows nothing of the stop flag, so being stopped by it is no verdict on the code.
static bool is_refused(const ptx_module *module, const char *architecture, gh_text *log) {
    char *folder;
    must(gh_scratch_create(&folder));
    char *input = gh_format("%s/input.ptx", folder), *output = gh_format("%s/output.cubin", folder);
    const char *words[] = {PTXAS, "-w", "-v", "-arch", architecture, input, "-o", output};
    gh_words command = {0};
    for (size_t i = 0; i < GH_COUNT(words); i++) gh_words_add(&command, words[i]);
    bool succeeded = false;
    must(gh_file_write(input, &(gh_bytes){module->text, module->text_size}, 1));
    gh_status status = gh_process_run(&command, folder, log, &succeeded);
    if (status && status->kind != GH_INTERRUPTED) must(status);
    bool refused = !status && !succeeded;
    gh_report_free(status);
    gh_scratch_remove(folder);
    gh_words_free(&command);
    free(output);
    free(input);
    free(folder);
    return refused;
}

static char *key_of(const ptx_module *module) {
    char *architecture = architecture_for(module), *key = gh_format("%s %s", architecture, module->text);
    free(architecture);
    return key;
}

const char *compiler_report(const ptx_module *module) {
    char *key = key_of(module);
    const char *report = gh_map_get(&accepted, key, strlen(key));
    free(key);
    return report;
}

static void log_verdict(bool is_valid, const char *report) {
    const char *path = getenv("STANDIN_JIT_LOG");
    if (!path) return;
    FILE *file = fopen(path, "a");
    REQUIRE(file, "cannot write to %s", path);
    fprintf(file, "== %s\n%s", is_valid ? "accepted" : "refused", report);
    fclose(file);
}

cudaError_t compile_ptx(const ptx_module *module, gh_text *log) {
    if (standin.settings.refusals && strstr(module->text, "__gh_launch")) {
        standin.settings.refusals--;
        gh_text_add(log, "ptxas fatal   : Register allocation failed");
        return cudaErrorInvalidPtx;
    }
    if (compiler_report(module)) return cudaSuccess;
    char *architecture = architecture_for(module), *key = key_of(module);
    gh_text output = {0};
    bool is_valid = !is_refused(module, architecture, &output);
    char *report = gh_text_take(&output);
    log_verdict(is_valid, report);
    if (is_valid) gh_map_set(&accepted, key, strlen(key), report);
    free(key);
    free(architecture);
    if (is_valid) return cudaSuccess;
    gh_text_add(log, report);
    bool is_too_new = strstr(report, "Unsupported .version");
    free(report);
    return is_too_new ? cudaErrorUnsupportedPtxVersion : cudaErrorInvalidPtx;
}
