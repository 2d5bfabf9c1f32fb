// Any text is refused with a reason, or gives a prototype that can be called.
#include "bindings/lua/prototype.h"
#include "spec/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = gh_copy_bytes(data, size);
    gh_prototype prototype = {0};
    gh_status status = gh_prototype_parse(text, &prototype);
    if (!status) status = gh_prototype_require_known(&prototype);
    if (status && status->kind != GH_INVALID_ARGUMENT && status->kind != GH_UNSUPPORTED) abort();
    if (!status) {
        if (!*prototype.name || prototype.parameters.count > GH_MAX_PROTOTYPE_PARAMETERS) abort();
        GH_EACH (parameter, &prototype.parameters) {
            bool is_untyped = parameter->form == GH_C_NUMBER && parameter->element >= GH_PTR;
            if (parameter->form == GH_C_VOID || is_untyped || !*parameter->text) abort();
        }
        if (!gh_prototypes_agree(&prototype, &prototype)) abort();
    }
    gh_report_free(status);
    gh_prototype_free(&prototype);
    free(text);
    return 0;
}
