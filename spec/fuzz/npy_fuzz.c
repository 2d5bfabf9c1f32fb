// Any bytes are either refused or read within their own bounds.
#include "runtime/data/npy.h"
#include "spec/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gh_npy npy;
    gh_status status = gh_npy_parse(data, size, &npy);
    if (status) {
        if (status->kind != GH_BAD_FORMAT && status->kind != GH_UNSUPPORTED) abort();
        gh_report_free(status);
        return 0;
    }
    if (npy.count > size / gh_type_size(npy.type)) abort();
    void *elements = gh_alloc(npy.count, gh_type_size(npy.type));
    gh_npy_extract(&npy, elements);
    free(elements);
    return 0;
}
