#define ZLIB_CONST
#include <zlib.h>

#include "runtime/triton/call.h"
#include "runtime/triton/schema.h"

enum {
    MODULE_IMAGE_FIELD = 11,
    // Two bytes of input can be a message of a hundred, so unpacking gets only this much beyond the input's own size.
    MAX_UNPACKED_EXTRA_BYTES = 64 << 20,
};

static gh_status inflate_failure(const z_stream *stream, int result, size_t size) {
    if (result == Z_MEM_ERROR) gh_out_of_host_memory();
    if (result == Z_BUF_ERROR) return gh_fail(GH_BAD_FORMAT, "the Triton call is cut short after %zu bytes", size);
    const char *cause = stream->msg ? stream->msg : "it needs a dictionary";
    if (stream->total_in <= 2)
        return gh_fail(GH_BAD_FORMAT, "a Triton call is a zlib stream, and this is not (%s)", cause);
    return gh_fail(GH_BAD_FORMAT, "the Triton call is damaged at or before byte %lu (%s)", stream->total_in, cause);
}

static gh_status inflate_stream(z_stream *stream, size_t size, gh_text *out) {
    for (int result = Z_OK; result != Z_STREAM_END;) {
        uint8_t chunk[1 << 16];
        stream->next_out = chunk;
        stream->avail_out = sizeof chunk;
        result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END) return inflate_failure(stream, result, size);
        if (stream->total_out > GH_TRITON_MAX_INFLATED_BYTES) {
            return gh_fail(GH_BAD_FORMAT, "the Triton call inflates past the limit of %d MiB",
                           GH_TRITON_MAX_INFLATED_BYTES >> 20);
        }
        if (out) gh_text_add_bytes(out, chunk, sizeof chunk - stream->avail_out);
    }
    return NULL;
}

// With a NULL `out` it only checks. As in jaxlib, bytes after the stream's end are ignored.
static gh_status inflate_all(const void *bytes, size_t size, gh_text *out) {
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)GH_MIN(size, (size_t)UINT_MAX)};
    if (inflateInit(&stream) != Z_OK) gh_out_of_host_memory();
    gh_status status = inflate_stream(&stream, size, out);
    inflateEnd(&stream);
    return status;
}

typedef struct budget {
    size_t left;
    bool is_spent;
} budget;

static void *allocate_within(void *context, size_t size) {
    budget *allowance = context;
    allowance->is_spent |= size > allowance->left;
    if (allowance->is_spent) return NULL;
    allowance->left -= size;
    return gh_realloc(NULL, size, 1);
}

static void release(GH_UNUSED void *context, void *memory) { free(memory); }

static gh_text text_of(ProtobufCBinaryData bytes) {
    gh_text text = {0};
    if (bytes.len) gh_text_add_bytes(&text, bytes.data, bytes.len);
    return text;
}

// protobuf-c has checked that an unknown field starts with a whole varint. `out_length` is that varint's.
static uint32_t leading_varint(const ProtobufCMessageUnknownField *field, size_t *out_length) {
    uint64_t value = 0;
    size_t i = 0;
    do value |= (uint64_t)(field->data[i] & 0x7F) << (7 * i);
    while (field->data[i++] & 0x80);
    *out_length = i;
    return (uint32_t)value;
}

static gh_status read_field_11(const ProtobufCMessageUnknownField *field, ProtobufCAllocator *allocator,
                               gh_triton_kernel *out) {
    size_t prefix;
    if (field->wire_type == PROTOBUF_C_WIRE_TYPE_VARINT) {
        out->scratch_align = out->scratch_bytes;
        out->scratch_bytes = leading_varint(field, &prefix);
    }
    if (field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED || out->ptx.length || out->cubin.length) return NULL;
    leading_varint(field, &prefix);
    pb_module_image *image =
        jax_triton__module_image_proto__unpack(allocator, field->len - prefix, field->data + prefix);
    if (!image) return gh_fail(GH_BAD_FORMAT, "the Triton call's compiled module is damaged");
    out->cubin = text_of(image->object_file);
    if (!out->name.length) out->name = text_of(image->kernel_name);
    if (!out->shared_bytes) out->shared_bytes = image->shared_mem_bytes;
    jax_triton__module_image_proto__free_unpacked(image, allocator);
    return NULL;
}

static bool is_for_rocm(const gh_triton_kernel *kernel) {
    const char *code = gh_triton_string(&kernel->ptx);
    return (code[0] == '/' && code[1] != '/' && code[1] != '*' && !strchr(code, '\n')) ||
           strstr(code, ".amdgcn_target");
}

static gh_status read_kernel(const pb_kernel *kernel, ProtobufCAllocator *allocator, gh_triton_kernel *out) {
    bool has_ctas = kernel->optional_num_ctas_case;
    *out = (gh_triton_kernel){
        .name = text_of(kernel->kernel_name),
        .ptx = text_of(kernel->ptx),
        .ttir = text_of(kernel->ttir),
        .num_warps = kernel->num_warps,
        .shared_bytes = kernel->shared_mem_bytes,
        .compute_capability = kernel->compute_capability,
        .cluster = {has_ctas ? kernel->num_ctas : kernel->cluster_dim_0, has_ctas ? 1 : kernel->cluster_dim_1,
                    has_ctas ? 1 : kernel->cluster_dim_2},
        .scratch_bytes = kernel->global_scratch_size,
        .scratch_align = kernel->global_scratch_align,
    };
    if (!out->cluster[0] || !out->cluster[1] || !out->cluster[2])
        out->cluster[0] = out->cluster[1] = out->cluster[2] = 1;
    for (unsigned i = 0; i < kernel->base.n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &kernel->base.unknown_fields[i];
        if (field->tag == MODULE_IMAGE_FIELD) GH_RETURN_IF_FAILED(read_field_11(field, allocator, out));
    }
    if (!is_for_rocm(out)) return NULL;
    return gh_fail(GH_UNSUPPORTED, "this is a ROCm call, for an AMD GPU: it holds no PTX");
}

// One for another vendor's GPU is left empty.
static gh_status read_descriptor(const pb_nvidia_descriptor *descriptor, gh_triton_descriptor *out) {
    if (!descriptor) return NULL;
    size_t rank = descriptor->n_shape;
    if (rank > GH_TRITON_MAX_RANK || descriptor->n_strides != rank || descriptor->n_block_shape != rank) {
        return gh_fail(
            GH_BAD_FORMAT,
            "a tensor descriptor needs as many sizes, strides and block sizes, up to %d, not %zu, %zu and %zu",
            GH_TRITON_MAX_RANK, rank, descriptor->n_strides, descriptor->n_block_shape);
    }
    *out = (gh_triton_descriptor){descriptor->elem_type, descriptor->swizzle, descriptor->oob_fill,
                                  .rank = (uint32_t)rank};
    for (size_t i = 0; i < rank; i++) {
        out->shape[i] = descriptor->shape[i];
        out->strides[i] = descriptor->strides[i];
        out->block_shape[i] = descriptor->block_shape[i];
    }
    return NULL;
}

static gh_status read_parameter(const pb_parameter *parameter, gh_triton_parameter *out) {
    *out = (gh_triton_parameter){.kind = (gh_triton_kind)parameter->value_case};
    if (out->kind == GH_TRITON_DESCRIPTOR)
        return read_descriptor(parameter->tensor_descriptor->nvidia, &out->descriptor);
    if (out->kind == GH_TRITON_ARRAY) {
        out->bytes_to_zero = parameter->array->bytes_to_zero;
        out->ptr_divisibility = parameter->array->ptr_divisibility;
    } else if (out->kind == GH_TRITON_BOOL) {
        out->value[0] = parameter->bool_ != 0;
    } else if (out->kind != GH_TRITON_UNKNOWN) { // the scalars are a union
        memcpy(out->value, &parameter->u64, gh_type_size(gh_triton_scalar_type(out->kind)));
    }
    return NULL;
}

static gh_status add_config(const pb_call *call, ProtobufCBinaryData description, ProtobufCAllocator *allocator,
                            gh_triton_call *out) {
    if (!call || !call->kernel) return gh_fail(GH_BAD_FORMAT, "the Triton call has no kernel");
    GH_PUSH(&out->configs, (gh_triton_config){.description = text_of(description),
                                              .grid = {call->grid_0, call->grid_1, call->grid_2}});
    gh_triton_config *config = &out->configs.items[out->configs.count - 1];
    for (size_t i = 0; i < call->n_parameters; i++) {
        gh_triton_parameter parameter;
        GH_RETURN_IF_FAILED(gh_report_prefix(read_parameter(call->parameters[i], &parameter),
                                             "parameter %zu of the Triton call: ", i + 1));
        GH_PUSH(&config->parameters, parameter);
    }
    return read_kernel(call->kernel, allocator, &config->kernel);
}

static gh_status read_call(const pb_any_call *message, ProtobufCAllocator *allocator, gh_triton_call *out) {
    out->name = text_of(message->name);
    out->metadata = text_of(message->metadata);
    if (message->value_case == PB_PLAIN)
        return add_config(message->kernel_call, (ProtobufCBinaryData){0}, allocator, out);
    if (message->value_case != PB_AUTOTUNED)
        return gh_fail(GH_BAD_FORMAT, "the message holds no call, plain or autotuned");
    const pb_autotuned_call *tuned = message->autotuned_kernel_call;
    out->is_autotuned = true;
    for (size_t i = 0; i < tuned->n_configs; i++) {
        GH_RETURN_IF_FAILED(add_config(tuned->configs[i]->kernel_call, tuned->configs[i]->description, allocator, out));
    }
    return tuned->n_configs ? NULL : gh_fail(GH_BAD_FORMAT, "the autotuned Triton call has no candidates");
}

static gh_status unpack(const gh_text *inflated, gh_triton_call *out) {
    budget allowance = {.left = 2 * inflated->length + MAX_UNPACKED_EXTRA_BYTES};
    ProtobufCAllocator allocator = {allocate_within, release, &allowance};
    pb_any_call *message =
        jax_triton__triton_any_kernel_call__unpack(&allocator, inflated->length, (const uint8_t *)inflated->data);
    if (!message && allowance.is_spent) {
        return gh_fail(GH_BAD_FORMAT, "the Triton call has so many fields that they pass the limit of %d MiB",
                       MAX_UNPACKED_EXTRA_BYTES >> 20);
    }
    if (!message)
        return gh_fail(GH_BAD_FORMAT, "the zlib stream holds no TritonAnyKernelCall message, or a damaged one");
    out->inflated_bytes = inflated->length;
    gh_status status = read_call(message, &allocator, out);
    jax_triton__triton_any_kernel_call__free_unpacked(message, &allocator);
    return status;
}

gh_status gh_triton_decode(const void *bytes, size_t size, gh_triton_call *out) {
    *out = (gh_triton_call){0};
    if (size == 0) return gh_fail(GH_BAD_FORMAT, "the Triton call is empty");
    if (size >= 4 && memcmp(bytes, "ML\xEFR", 4) == 0) {
        return gh_fail(GH_UNSUPPORTED, "this is MLIR bytecode: if it is a whole program, dump it as text with "
                                       "lower(...).as_text(); if it is a Pallas call's ir, it holds no PTX");
    }
    // The first pass only measures, so a decompression bomb is refused before it has cost any memory.
    GH_RETURN_IF_FAILED(inflate_all(bytes, size, NULL));
    gh_text inflated = {0};
    gh_status status = inflate_all(bytes, size, &inflated);
    if (!status) status = unpack(&inflated, out);
    gh_text_free(&inflated);
    if (status) gh_triton_call_free(out);
    return status;
}
