#include "bindings/cli/worker/backend_choice.h"

gh_status gh_open_backend(gh_backend_choice choice, const gh_emu_options *emu, gh_backend **out) {
    if (choice != GH_BACKEND_EMU) {
        gh_status status = gh_cuda_open(out);
        if (!status || status->kind != GH_NOT_FOUND || choice == GH_BACKEND_CUDA) return status;
        gh_report_free(status);
    }
    return gh_emu_open(emu, out);
}
