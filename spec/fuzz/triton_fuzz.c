// Any bytes, taken as a file and as the inflated message, are refused or give calls that survive encoding.
#include <zlib.h>

#include "runtime/triton/dump.h"
#include "runtime/triton/types.h"
#include "spec/fuzz/fuzz.h"

static void check_round_trip(const gh_triton_call *call) {
    gh_text first = {0}, second = {0};
    gh_triton_call copy;
    gh_triton_encode(call, &first);
    if (gh_triton_decode(first.data, first.length, &copy)) abort();
    gh_triton_encode(&copy, &second);
    if (first.length != second.length || memcmp(first.data, second.data, first.length) != 0) abort();
    gh_triton_call_free(&copy);
    gh_text_free(&first);
    gh_text_free(&second);
}

static void check_file(const void *data, size_t size) {
    gh_text content = {gh_copy_bytes(data, size), size, size + 1};
    gh_triton_dump dump;
    gh_status status = gh_triton_parse_dump("input", &content, &dump);
    if (status ? status->kind != GH_BAD_FORMAT && status->kind != GH_UNSUPPORTED : dump.calls.count == 0) abort();
    GH_EACH (call, &dump.calls) {
        const gh_triton_config *config = call->configs.items;
        if (call->buffers.count && call->buffers.count != gh_triton_count_arrays(config)) abort();
        gh_triton_declarations declarations = gh_triton_read_declarations(&config->kernel, config->parameters.count);
        GH_VEC_FREE(&declarations);
        check_round_trip(call);
    }
    gh_report_free(status);
    gh_triton_dump_free(&dump);
    gh_text_free(&content);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_file(data, size);
    uLongf compressed_size = compressBound(size);
    uint8_t *compressed = gh_alloc(compressed_size, 1);
    if (compress2(compressed, &compressed_size, data, size, Z_NO_COMPRESSION) != Z_OK) abort();
    check_file(compressed, compressed_size);
    free(compressed);
    return 0;
}
