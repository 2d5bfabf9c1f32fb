#include "runtime/triton/call.h"

const char *const gh_triton_kind_names[] = {
    "unknown", "array", "bool", "i32", "u32", "i64", "u64", "f32", "f64", "tensor_descriptor", NULL};

gh_type gh_triton_scalar_type(gh_triton_kind kind) {
    static const gh_type types[] = {GH_U8, GH_PTR, GH_U8, GH_I32, GH_U32, GH_I64, GH_U64, GH_F32, GH_F64, GH_PTR};
    return types[kind];
}

size_t gh_triton_count_buffers(const gh_triton_config *config) {
    size_t count = 0;
    GH_EACH (parameter, &config->parameters) count += gh_triton_takes_buffer(parameter->kind);
    return count;
}

void gh_triton_kernel_free(gh_triton_kernel *kernel) {
    gh_text_free(&kernel->name);
    gh_text_free(&kernel->ptx);
    gh_text_free(&kernel->ttir);
    gh_text_free(&kernel->cubin);
}

void gh_triton_call_free(gh_triton_call *call) {
    GH_EACH (config, &call->configs) {
        gh_text_free(&config->description);
        gh_triton_kernel_free(&config->kernel);
        GH_VEC_FREE(&config->parameters);
    }
    GH_EACH (buffer, &call->buffers) GH_VEC_FREE(&buffer->shape);
    GH_VEC_FREE(&call->configs);
    GH_VEC_FREE(&call->buffers);
    gh_text_free(&call->name);
    gh_text_free(&call->metadata);
    *call = (gh_triton_call){0};
}
