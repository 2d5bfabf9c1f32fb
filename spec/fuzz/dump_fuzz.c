// Any file is either refused, or gives calls whose buffers match their array parameters.
#include "runtime/triton/dump.h"
#include "spec/fuzz/fuzz.h"

static void check_buffers(const gh_triton_call *call) {
    if (call->buffers.count && call->buffers.count != gh_triton_count_buffers(call->configs.items)) abort();
    GH_EACH (buffer, &call->buffers) {
        uint64_t count = 1;
        GH_EACH (size, &buffer->shape) count *= *size;
        if (buffer->has_shape && count != buffer->count) abort();
        // An alias names an operand, and operands come first.
        if (buffer->alias && (buffer->alias > call->buffers.count || call->buffers.items[buffer->alias - 1].is_result))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gh_text content = {gh_copy_bytes(data, size), size, size + 1};
    gh_triton_dump dump;
    gh_status status = gh_triton_parse_dump("input", &content, &dump);
    if (status ? status->kind != GH_BAD_FORMAT && status->kind != GH_UNSUPPORTED : dump.calls.count == 0) abort();
    GH_EACH (call, &dump.calls) check_buffers(call);
    gh_report_free(status);
    gh_triton_dump_free(&dump);
    gh_text_free(&content);
    return 0;
}
