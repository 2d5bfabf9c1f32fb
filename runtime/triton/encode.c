#include <zlib.h>

#include "runtime/base/assert.h"
#include "runtime/triton/call.h"
#include "runtime/triton/schema.h"

// The messages borrow the call's text. This holds the messages themselves, until they are packed.
typedef GH_VEC(void *) allocations;

static void *allocate(allocations *owner, size_t count, size_t size) {
    void *memory = gh_alloc(count, size);
    GH_PUSH(owner, memory);
    return memory;
}

static void *new_message(allocations *owner, const ProtobufCMessageDescriptor *descriptor) {
    ProtobufCMessage *message = allocate(owner, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

static ProtobufCBinaryData bytes_of(const gh_text *text) {
    return (ProtobufCBinaryData){text->length, (uint8_t *)text->data};
}

static pb_kernel *write_kernel(allocations *owner, const gh_triton_kernel *kernel) {
    pb_kernel *out = new_message(owner, &jax_triton__triton_kernel__descriptor);
    out->kernel_name = bytes_of(&kernel->name);
    out->num_warps = kernel->num_warps;
    out->shared_mem_bytes = kernel->shared_bytes;
    out->ptx = bytes_of(&kernel->ptx);
    out->ttir = bytes_of(&kernel->ttir);
    out->compute_capability = kernel->compute_capability;
    if (kernel->cluster[1] > 1 || kernel->cluster[2] > 1) {
        out->cluster_dim_0 = kernel->cluster[0];
        out->cluster_dim_1 = kernel->cluster[1];
        out->cluster_dim_2 = kernel->cluster[2];
    } else {
        out->optional_num_ctas_case = JAX_TRITON__TRITON_KERNEL__OPTIONAL_NUM_CTAS_NUM_CTAS;
        out->num_ctas = kernel->cluster[0];
    }
    if (kernel->scratch_bytes) {
        out->optional_global_scratch_size_case =
            JAX_TRITON__TRITON_KERNEL__OPTIONAL_GLOBAL_SCRATCH_SIZE_GLOBAL_SCRATCH_SIZE;
        out->optional_global_scratch_align_case =
            JAX_TRITON__TRITON_KERNEL__OPTIONAL_GLOBAL_SCRATCH_ALIGN_GLOBAL_SCRATCH_ALIGN;
        out->global_scratch_size = kernel->scratch_bytes;
        out->global_scratch_align = GH_MAX(kernel->scratch_align, 1);
    }
    return out;
}

static pb_descriptor *write_descriptor(allocations *owner, const gh_triton_descriptor *descriptor) {
    pb_descriptor *out = new_message(owner, &jax_triton__triton_kernel_call__parameter__tensor_descriptor__descriptor);
    pb_nvidia_descriptor *nvidia = out->nvidia =
        new_message(owner, &jax_triton__triton_kernel_call__parameter__tensor_descriptor__nvidia__descriptor);
    nvidia->elem_type = descriptor->elem_type;
    nvidia->swizzle = descriptor->swizzle;
    nvidia->oob_fill = descriptor->oob_fill;
    nvidia->n_shape = nvidia->n_strides = nvidia->n_block_shape = descriptor->rank;
    nvidia->shape = (uint64_t *)descriptor->shape;
    nvidia->strides = (uint64_t *)descriptor->strides;
    nvidia->block_shape = allocate(owner, GH_TRITON_MAX_RANK, sizeof(uint32_t));
    for (size_t i = 0; i < descriptor->rank; i++) nvidia->block_shape[i] = (uint32_t)descriptor->block_shape[i];
    return out;
}

static pb_parameter *write_parameter(allocations *owner, const gh_triton_parameter *parameter) {
    pb_parameter *out = new_message(owner, &jax_triton__triton_kernel_call__parameter__descriptor);
    out->value_case = (JaxTriton__TritonKernelCall__Parameter__ValueCase)parameter->kind;
    if (parameter->kind == GH_TRITON_ARRAY) {
        out->array = new_message(owner, &jax_triton__triton_kernel_call__parameter__array__descriptor);
        out->array->bytes_to_zero = parameter->bytes_to_zero;
        out->array->ptr_divisibility = parameter->ptr_divisibility;
    } else if (parameter->kind == GH_TRITON_DESCRIPTOR) {
        out->tensor_descriptor = write_descriptor(owner, &parameter->descriptor);
    } else if (parameter->kind == GH_TRITON_BOOL) {
        out->bool_ = parameter->value[0];
    } else { // the scalars are a union
        memcpy(&out->u64, parameter->value, sizeof parameter->value);
    }
    return out;
}

static pb_call *write_call(allocations *owner, const gh_triton_config *config) {
    pb_call *out = new_message(owner, &jax_triton__triton_kernel_call__descriptor);
    out->kernel = write_kernel(owner, &config->kernel);
    out->grid_0 = config->grid[0];
    out->grid_1 = config->grid[1];
    out->grid_2 = config->grid[2];
    out->parameters = allocate(owner, config->parameters.count, sizeof(pb_parameter *));
    GH_EACH (parameter, &config->parameters) out->parameters[out->n_parameters++] = write_parameter(owner, parameter);
    return out;
}

static pb_autotuned_call *write_autotuned_call(allocations *owner, const gh_triton_call *call) {
    pb_autotuned_call *out = new_message(owner, &jax_triton__triton_autotuned_kernel_call__descriptor);
    out->name = bytes_of(&call->name);
    out->configs = allocate(owner, call->configs.count, sizeof(pb_config *));
    GH_EACH (config, &call->configs) {
        pb_config *candidate = new_message(owner, &jax_triton__triton_autotuned_kernel_call__config__descriptor);
        candidate->kernel_call = write_call(owner, config);
        candidate->description = bytes_of(&config->description);
        out->configs[out->n_configs++] = candidate;
    }
    return out;
}

void gh_triton_encode(const gh_triton_call *call, gh_text *out) {
    GH_ASSERT(call->is_autotuned ? call->configs.count >= 1 : call->configs.count == 1);
    allocations owner = {0};
    pb_any_call *message = new_message(&owner, &jax_triton__triton_any_kernel_call__descriptor);
    message->name = bytes_of(&call->name);
    message->metadata = bytes_of(&call->metadata);
    message->value_case = call->is_autotuned ? PB_AUTOTUNED : PB_PLAIN;
    if (call->is_autotuned)
        message->autotuned_kernel_call = write_autotuned_call(&owner, call);
    else
        message->kernel_call = write_call(&owner, call->configs.items);

    uint8_t *packed = allocate(&owner, jax_triton__triton_any_kernel_call__get_packed_size(message), 1);
    size_t packed_size = jax_triton__triton_any_kernel_call__pack(message, packed);
    uLongf size = compressBound(packed_size);
    uint8_t *compressed = allocate(&owner, size, 1);
    if (compress(compressed, &size, packed, packed_size) != Z_OK) gh_out_of_host_memory();
    gh_text_add_bytes(out, compressed, size);
    GH_EACH (memory, &owner) free(*memory);
    GH_VEC_FREE(&owner);
}
