// The assembler as a program of its own.
#include "runtime/compile/compilers.h"
#include "runtime/compile/process.h"

gh_status gh_ptxas_assemble(const char *path, const gh_assembler_run *run, gh_text *out_log, bool *out_accepted) {
    char *scratch;
    GH_RETURN_IF_FAILED(gh_scratch_create(&scratch));
    char *input = gh_format("%s/unit.ptx", scratch);
    gh_words command = {0};
    gh_words_add(&command, path);
    gh_words_take(&command, gh_format("--gpu-name=%s_%s", run->makes_code ? "sm" : "compute", run->arch));
    gh_words_add(&command, "--verbose");
    gh_words_add_all(&command, run->flags);
    gh_words_add(&command, input);
    gh_words_take(&command, gh_format("--output-file=%s/unit.cubin", scratch));
    gh_status status = gh_file_write(input, &(gh_bytes){run->ptx, strlen(run->ptx)}, 1);
    if (!status) status = gh_process_run(&command, scratch, out_log, out_accepted);
    gh_words_free(&command);
    gh_scratch_remove(scratch);
    free(scratch);
    free(input);
    return status;
}
