// Any text is either refused as a compile error, or gives a tree that can be analysed and printed.
#include "runtime/cuda/version.h"
#include "runtime/ptx/usage.h"
#include "spec/fuzz/fuzz.h"
#include "spec/runtime/ptx/print.h"

enum { MAX_PRINTED_BYTES = 1 << 16 };

// The printer spells out an initialiser's gaps, which a few bytes of text can make huge.
static bool is_cheap_to_print(const ptx_module *module) {
    for (size_t i = 0; i < module->variable_count; i++)
        if (module->variables[i]->has_initialiser && module->variables[i]->size > MAX_PRINTED_BYTES) return false;
    return true;
}

// What has been lowered for a driver is no longer too new for it.
static void lower_version(const uint8_t *data, size_t size) {
    enum { DRIVER = 12000 };
    char *text = gh_copy_bytes(data, size), *lowered = cuda_lower_ptx_version(text, DRIVER);
    if (lowered && cuda_lower_ptx_version(lowered, DRIVER)) abort();
    free(lowered);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    lower_version(data, size);
    ptx_module *module;
    gh_status status = ptx_parse("input", (const char *)data, size, &module);
    if (status) {
        if (status->kind != GH_COMPILE_ERROR) abort();
        gh_report_free(status);
        return 0;
    }
    for (size_t i = 0; i < module->function_count; i++)
        if (module->functions[i]->is_kernel) ptx_usage_free(ptx_usage_of(module, module->functions[i]));
    gh_text text = {0};
    if (is_cheap_to_print(module)) ptx_print(module, &text);
    gh_text_free(&text);
    ptx_free(module);
    return 0;
}
