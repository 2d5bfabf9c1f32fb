// A module's variables, which a program names by their shadows on the host.
#include "bindings/cuda/calls/job.h"
#include "bindings/cuda/calls/memory.h"
#include "bindings/cuda/calls/registration.h"

// The name of a managed variable gives its real address.
static gh_status find(gh_call *call, const void *symbol, gh_view *out) {
    gh_pointer_info info = gh_pointer_describe(call->runtime, (uintptr_t)symbol);
    if (info.kind == GH_MEMORY_MANAGED && info.is_variable && info.start == (uintptr_t)symbol &&
        gh_view_at(call->runtime, info.start, out)) {
        return NULL;
    }
    return gh_call_symbol(call, symbol, out);
}

GH_CUDA_CALL(cudaGetSymbolAddress, (void **out, const void *symbol), (out, symbol)) {
    GH_REQUIRE_POINTER(out);
    gh_view variable;
    GH_RETURN_IF_FAILED(find(call, symbol, &variable));
    *out = gh_pointer_to(gh_buffer_address(variable));
    gh_view_release(&variable);
    return NULL;
}

GH_CUDA_CALL(cudaGetSymbolSize, (size_t * out, const void *symbol), (out, symbol)) {
    GH_REQUIRE_POINTER(out);
    gh_view variable;
    GH_RETURN_IF_FAILED(find(call, symbol, &variable));
    *out = gh_view_bytes(variable);
    gh_view_release(&variable);
    return NULL;
}

static gh_status describe_copy(gh_call *call, const gh_symbol_copy *copy, gh_view variable, gh_job *out) {
    gh_box_place own = {.address = gh_buffer_address(variable) + copy->offset},
                 other = {.address = (uintptr_t)copy->other};
    gh_box_place *to = copy->is_to_symbol ? &own : &other, *from = copy->is_to_symbol ? &other : &own;
    GH_RETURN_IF_FAILED(gh_call_direction(call, copy->kind, to, from));
    if (own.said == GH_ON_HOST) {
        return gh_call_misuse(call, cudaErrorInvalidMemcpyDirection, "the direction puts \"%s\" on the host",
                              gh_view_name(variable));
    }
    if (copy->offset > variable.count || copy->count > variable.count - copy->offset) {
        gh_report *report = gh_report_access(GH_INVALID_ARGUMENT, gh_view_identity(variable),
                                             (int64_t)(copy->offset & INT64_MAX), copy->count);
        return gh_report_prefix(report, "the variable is too small: ");
    }
    return gh_describe_copy(call, *to, *from, (gh_box){copy->count, 1, 1}, out);
}

gh_status gh_describe_symbol_copy(gh_call *call, gh_symbol_copy copy, gh_job *out) {
    gh_view variable;
    GH_RETURN_IF_FAILED(find(call, copy.symbol, &variable));
    gh_status status = describe_copy(call, &copy, variable, out);
    gh_view_release(&variable);
    return status;
}

static gh_status copy_symbol(gh_call *call, gh_symbol_copy copy, cudaStream_t stream, bool is_async) {
    gh_job job;
    GH_RETURN_IF_FAILED(gh_describe_symbol_copy(call, copy, &job));
    return gh_call_copy_job(call, &job, stream, is_async);
}

GH_CUDA_CALL(cudaMemcpyToSymbol,
             (const void *symbol, const void *from, size_t count, size_t offset, enum cudaMemcpyKind kind),
             (symbol, from, count, offset, kind)) {
    return copy_symbol(call, (gh_symbol_copy){symbol, from, count, offset, kind, true}, NULL, false);
}

GH_CUDA_CALL(cudaMemcpyToSymbolAsync,
             (const void *symbol, const void *from, size_t count, size_t offset, enum cudaMemcpyKind kind,
              cudaStream_t stream),
             (symbol, from, count, offset, kind, stream)) {
    return copy_symbol(call, (gh_symbol_copy){symbol, from, count, offset, kind, true}, stream, true);
}

GH_CUDA_CALL(cudaMemcpyFromSymbol,
             (void *to, const void *symbol, size_t count, size_t offset, enum cudaMemcpyKind kind),
             (to, symbol, count, offset, kind)) {
    return copy_symbol(call, (gh_symbol_copy){symbol, to, count, offset, kind, false}, NULL, false);
}

GH_CUDA_CALL(cudaMemcpyFromSymbolAsync,
             (void *to, const void *symbol, size_t count, size_t offset, enum cudaMemcpyKind kind, cudaStream_t stream),
             (to, symbol, count, offset, kind, stream)) {
    return copy_symbol(call, (gh_symbol_copy){symbol, to, count, offset, kind, false}, stream, true);
}
