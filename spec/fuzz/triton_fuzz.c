// Any bytes, taken as a Triton call and as the message inside one, are refused or give a call that survives encoding.
#include <zlib.h>

#include "runtime/triton/types.h"
#include "spec/fuzz/fuzz.h"

#define SAME(field) (memcmp(&a->field, &b->field, sizeof a->field) == 0)

static bool same_text(const gh_text *a, const gh_text *b) {
    return a->length == b->length && memcmp(gh_triton_string(a), gh_triton_string(b), a->length) == 0;
}

// A cubin is not written.
static bool same_kernel(const gh_triton_kernel *a, const gh_triton_kernel *b) {
    return same_text(&a->name, &b->name) && same_text(&a->ptx, &b->ptx) && same_text(&a->ttir, &b->ttir) &&
           SAME(num_warps) && SAME(shared_bytes) && SAME(compute_capability) && SAME(cluster) && SAME(scratch_bytes);
}

static bool same_parameter(const gh_triton_parameter *a, const gh_triton_parameter *b) {
    return SAME(kind) && SAME(value) && SAME(bytes_to_zero) && SAME(ptr_divisibility);
}

static bool same_config(const gh_triton_config *a, const gh_triton_config *b) {
    bool same = same_text(&a->description, &b->description) && same_kernel(&a->kernel, &b->kernel) && SAME(grid) &&
                SAME(parameters.count);
    for (size_t i = 0; same && i < a->parameters.count; i++)
        same = same_parameter(&a->parameters.items[i], &b->parameters.items[i]);
    return same;
}

static bool same_call(const gh_triton_call *a, const gh_triton_call *b) {
    bool same = same_text(&a->name, &b->name) && same_text(&a->metadata, &b->metadata) && SAME(is_autotuned) &&
                SAME(configs.count);
    for (size_t i = 0; same && i < a->configs.count; i++)
        same = same_config(&a->configs.items[i], &b->configs.items[i]);
    return same;
}

static void check_round_trip(const gh_triton_call *call) {
    gh_text encoded = {0};
    gh_triton_call copy;
    gh_triton_encode(call, &encoded);
    if (gh_triton_decode(encoded.data, encoded.length, &copy) || !same_call(call, &copy)) abort();
    gh_triton_call_free(&copy);
    gh_text_free(&encoded);
}

static void check_opaque(const void *data, size_t size) {
    gh_triton_call call;
    gh_status status = gh_triton_decode(data, size, &call);
    if (status ? status->kind != GH_BAD_FORMAT && status->kind != GH_UNSUPPORTED : call.configs.count == 0) abort();
    GH_EACH (config, &call.configs) {
        gh_triton_declarations declarations = gh_triton_read_declarations(&config->kernel, config->parameters.count);
        GH_VEC_FREE(&declarations);
    }
    if (!status) check_round_trip(&call);
    gh_report_free(status);
    gh_triton_call_free(&call);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_opaque(data, size);
    // No mutation of a zlib stream keeps its checksum, so only this reaches the message.
    uLongf compressed_size = compressBound(size);
    uint8_t *compressed = gh_alloc(compressed_size, 1);
    if (compress2(compressed, &compressed_size, data, size, Z_NO_COMPRESSION) != Z_OK) abort();
    check_opaque(compressed, compressed_size);
    free(compressed);
    return 0;
}
