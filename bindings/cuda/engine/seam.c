#include "bindings/cuda/engine/seam.h"

#include "bindings/cuda/engine/call.h"

extern const gh_call_row *const first_row[] __asm__("__start_gh_call_rows") __attribute__((visibility("hidden")));
extern const gh_call_row *const end_of_rows[] __asm__("__stop_gh_call_rows") __attribute__((visibility("hidden")));

gh_cudart_function gh_cudart_find(const char *name, int version) {
    const char *ending = strrchr(name, '_');
    bool is_per_thread = ending && (!strcmp(ending, "_ptsz") || !strcmp(ending, "_ptds"));
    size_t length = is_per_thread ? (size_t)(ending - name) : strlen(name);
    for (const gh_call_row *const *at = first_row; at != end_of_rows; at++) {
        const gh_call_row *row = *at;
        if (row->version && row->version != version) continue;
        if (!strncmp(row->name, name, length) && !row->name[length])
            return is_per_thread ? row->per_thread : row->legacy;
    }
    return NULL;
}

int gh_cudart_refuse(const char *name) {
    enum { CUBLAS_NOT_SUPPORTED = 15 };
    gh_call call = {.name = name, .ignores_fault = true};
    gh_status status = gh_call_enter(&call);
    cudaError_t code =
        gh_call_leave(&call, status ? status : gh_call_unsupported(&call, "gpuharness does not have this call"));
    return gh_starts_with(name, "cublas") ? CUBLAS_NOT_SUPPORTED : (int)code;
}
