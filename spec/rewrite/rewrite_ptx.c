// rewrite_ptx FILE [jitter]: prints a PTX file as a GPU with --checks bounds would get it, for ptxas to judge.
// Standard error gets a line for each kernel: its name, and how many of its accesses are unchecked and untied.
#include <stdio.h>

#include "runtime/base/files.h"
#include "runtime/rewrite/rewrite.h"

static gh_status print_rewritten(const ptx_module *module, bool adds_jitter) {
    uint32_t *limits = gh_alloc(module->function_count + 1, sizeof *limits);
    gh_rewritten rewritten;
    gh_status status = gh_rewrite(&(gh_rewrite_request){module, true, adds_jitter, limits, false}, &rewritten);
    free(limits);
    if (status) return status;
    (void)fputs(rewritten.text.data, stdout);
    for (size_t i = 0; i < module->function_count; i++) {
        const gh_rewritten_kernel *kernel = &rewritten.kernels.items[i];
        if (module->functions[i]->is_kernel)
            (void)fprintf(stderr, "%s %u %u\n", module->functions[i]->name, kernel->unchecked, kernel->untied);
    }
    gh_rewritten_free(&rewritten);
    return NULL;
}

int main(int argc, char **argv) {
    gh_text text = {0};
    ptx_module *module = NULL;
    gh_status status = argc < 2 ? gh_fail(GH_INVALID_ARGUMENT, "usage: rewrite_ptx FILE [jitter]")
                                : gh_file_read(argv[1], PTX_MAX_TEXT_BYTES, &text);
    if (!status) status = ptx_parse(argv[1], text.data, text.length, &module);
    if (!status) status = print_rewritten(module, argc > 2);
    if (status) (void)fprintf(stderr, "%s\n", status->message);
    int exit_status = status != NULL;
    gh_report_free(status);
    ptx_free(module);
    gh_text_free(&text);
    return exit_status;
}
