#include "bindings/cuda/engine/call.h"

#include <stdatomic.h>

#include "bindings/cuda/engine/crash.h"
#include "bindings/cuda/engine/session.h"
#include "runtime/core/checks.h"
#include "runtime/core/stream.h"

static _Thread_local gh_device *current_device; // NULL for the runtime's chosen one
static _Thread_local cudaError_t last_error;
static _Atomic cudaError_t sticky_error;

gh_status gh_call_answer(gh_call *call, cudaError_t code) {
    call->code = code;
    return NULL;
}

GH_PRINTF(3, 0) static gh_status complain(gh_call *call, gh_kind kind, const char *format, va_list arguments) {
    gh_text text = {0};
    gh_text_vprintf(&text, format, arguments);
    gh_report *report = gh_fail(kind, "%s: %s", call->name, text.data);
    gh_text_free(&text);
    return report;
}

gh_status gh_call_misuse(gh_call *call, cudaError_t code, const char *format, ...) {
    call->code = code;
    va_list arguments;
    va_start(arguments, format);
    gh_status status = complain(call, GH_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    return status;
}

gh_status gh_call_unsupported(gh_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gh_status status = complain(call, GH_UNSUPPORTED, format, arguments);
    va_end(arguments);
    return status;
}

gh_status gh_call_fail_as(gh_call *call, cudaError_t code, gh_status status) {
    if (!status) return NULL;
    gh_kind kind = status->kind;
    if (kind == GH_INVALID_ARGUMENT || kind == GH_INVALID_LAUNCH || kind == GH_NOT_FOUND) call->code = code;
    return status;
}

gh_status gh_call_device(gh_call *call, int ordinal, gh_device **out) {
    *out = gh_runtime_device(call->runtime, ordinal);
    if (*out) return NULL;
    return gh_call_misuse(call, cudaErrorInvalidDevice, "there is no device %d; the last is %d", ordinal,
                          gh_runtime_backend(call->runtime)->device_count - 1);
}

void gh_set_current_device(gh_device *device) { current_device = device; }

cudaError_t gh_error_code(const gh_report *failure) {
    switch (failure->kind) {
    case GH_INVALID_ARGUMENT:
    case GH_USE_AFTER_FREE: return cudaErrorInvalidValue;
    case GH_INVALID_LAUNCH: return cudaErrorInvalidConfiguration;
    case GH_OUT_OF_MEMORY: return cudaErrorMemoryAllocation;
    case GH_COMPILE_ERROR: return cudaErrorInvalidPtx;
    case GH_BAD_FORMAT: return cudaErrorInvalidKernelImage;
    case GH_UNSUPPORTED: return cudaErrorNotSupported;
    case GH_TRANSFER_DISALLOWED:
    case GH_DEADLOCK: return cudaErrorNotPermitted;
    case GH_NOT_FOUND: return cudaErrorSymbolNotFound;
    case GH_ILLEGAL_ADDRESS: return cudaErrorIllegalAddress;
    case GH_MISALIGNED: return cudaErrorMisalignedAddress;
    case GH_DEVICE_ASSERT: return cudaErrorAssert;
    case GH_TRAP:
    case GH_DEVICE_LOST: return cudaErrorLaunchFailure;
    default: return cudaErrorUnknown;
    }
}

void gh_set_last_error(cudaError_t code) { last_error = code; }

cudaError_t gh_last_error(bool clear) {
    cudaError_t sticky = sticky_error, code = sticky ? sticky : last_error;
    if (clear) last_error = cudaSuccess;
    return code;
}

gh_status gh_call_enter(gh_call *call) {
    GH_RETURN_IF_FAILED(gh_session_runtime(&call->runtime));
    gh_explain_crashes(call->runtime);
    call->device = current_device ? current_device : gh_runtime_chosen_device(call->runtime);
    call->place = gh_host_caller();
    call->outer_caller = gh_caller();
    call->where = call->place->where ? call->place->where : call->outer_caller;
    gh_set_caller(call->where);
    if (call->place->where) gh_set_outer_callers(call->where, strstr(call->place->name, " < "));
    if (gh_is_in_asynchronous_callback())
        return gh_call_misuse(call, cudaErrorNotPermitted, "a host function or stream callback must not call CUDA");
    if (sticky_error && !call->ignores_fault) return gh_fail(GH_DEVICE_LOST, "the device was lost to an earlier fault");
    return NULL;
}

// Chooses the call's code, and keeps the failure if it is a finding.
static void settle(gh_call *call, gh_report *failure) {
    bool is_finding = !failure->injected && failure->kind != GH_OUT_OF_MEMORY;
    if (gh_kind_loses_device(failure->kind)) {
        cudaError_t none = cudaSuccess;
        bool is_first = atomic_compare_exchange_strong(&sticky_error, &none, gh_error_code(failure));
        is_finding = is_first || failure->is_delivery;
        call->code = sticky_error;
    } else {
        if (!call->code) call->code = gh_error_code(failure);
        if (failure->kind != GH_INVALID_LAUNCH && !gh_starts_with(failure->message, call->name))
            gh_report_prefix(failure, "%s: ", call->name);
    }
    if (!failure->where) failure->where = call->where;
    if (is_finding) {
        gh_keep_failure(call->runtime, failure);
    } else {
        gh_session_excused(failure);
    }
}

cudaError_t gh_call_leave(gh_call *call, gh_status status) {
    if (!call->runtime) {
        // The session has said why.
        gh_report_free(status);
        return last_error = cudaErrorInitializationError;
    }
    if (status) settle(call, status);
    if (call->code && call->code != cudaErrorNotReady) last_error = call->code;
    gh_session_call_ended(call);
    gh_set_caller(call->outer_caller);
    return call->code;
}
