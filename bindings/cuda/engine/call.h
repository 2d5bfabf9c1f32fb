// One call of the Runtime API, from the program's side to the core's. This is the main header of the engine.
//
// A call is written once, in a file of calls/, and needs no other registration:
//
//     GH_CUDA_CALL(cudaSetDevice, (int ordinal), (ordinal)) {
//         if (ordinal < 0) return gh_call_misuse(call, cudaErrorInvalidDevice, "there is no device %d", ordinal);
//         ...
//         return NULL;
//     }
//
// The body sees `call`, and returns a gh_status. It also serves the name with `_ptsz` or `_ptds` added. What it returns
// decides what the program and the harness learn:
//
//     NULL                        cudaSuccess
//     gh_call_answer()            that code; no finding. For what a correct program may be told
//     gh_call_misuse()            that code, and a finding
//     gh_call_unsupported()       cudaErrorNotSupported, and an `unsupported` finding, so the run cannot pass
//     a fault from the core       its code, and a finding. Sticky: every later GH_CUDA_CALL fails with that code
//     out of memory, injected     the kind's code; no finding
//     any other of the core's     the kind's code, or the one given to gh_call_fail_as(), and a finding
//
// Every code but cudaSuccess and cudaErrorNotReady also becomes the thread's last error.
//
// Invariants:
// - Calls come from any thread. No lock is held around a body, which guards its
//   own tables, and holds no lock of its own while it waits for the device.
// - Calls come before `main` and after it, from the program's constructors and destructors. So the engine has no
//   constructor, and nothing is torn down at exit.
// - No function here bears a name of the Runtime API. Those belong to NVIDIA's runtime, which the CUDA backend uses.
#pragma once

#include <cuda_runtime_api.h>

#include "bindings/cuda/engine/host_lines.h"
#include "bindings/cuda/engine/seam.h"
#include "runtime/core/runtime.h"

typedef struct gh_call {
    const char *name;           // without `_ptsz` or `_ptds`
    bool is_per_thread;         // it had such an ending: stream 0 is the thread's own stream
    bool ignores_fault;         // it works on a lost device
    const gh_host_place *place; // in the program
    const char *outer_caller;   // the script's line, if a scenario has called a library
    const char *where;          // the host's line, or else the script's; NULL if unknown
    gh_runtime *runtime;
    gh_device *device; // the thread's current one
    cudaError_t code;  // that the body has chosen
} gh_call;

// These three are for a body to return. A message gets the call's name in front.
GH_MUST_USE gh_status gh_call_answer(gh_call *call, cudaError_t code);
GH_MUST_USE GH_PRINTF(3, 4) gh_status gh_call_misuse(gh_call *call, cudaError_t code, const char *format, ...);
GH_MUST_USE GH_PRINTF(2, 3) gh_status gh_call_unsupported(gh_call *call, const char *format, ...);
// Returns `status`, and has it become `code` if it is an invalid argument, an invalid launch, or not found.
GH_MUST_USE gh_status gh_call_fail_as(gh_call *call, cudaError_t code, gh_status status);

// Returns from the body, with cudaErrorInvalidValue and a finding, if that parameter is null.
#define GH_REQUIRE_POINTER(parameter) \
    do { \
        if (!(parameter)) return gh_call_misuse(call, cudaErrorInvalidValue, "`%s` is null", #parameter); \
    } while (0)

// The device that a call names; cudaErrorInvalidDevice and a finding if there is none.
GH_MUST_USE gh_status gh_call_device(gh_call *call, int ordinal, gh_device **out);
// Makes it the thread's current device.
void gh_set_current_device(gh_device *device);
// The code for a failure, where no body has chosen one.
cudaError_t gh_error_code(const gh_report *failure);
// The thread's last error, which a sticky one replaces.
cudaError_t gh_last_error(bool clear);
void gh_set_last_error(cudaError_t code);

// What the macros below do around a body. `gh_call_enter` opens the runtime, and `gh_call_leave` takes the status.
GH_MUST_USE gh_status gh_call_enter(gh_call *call);
cudaError_t gh_call_leave(gh_call *call, gh_status status);

// A call that is the same in CUDA 12 and 13. `parameters` and `arguments` are in parentheses, and must agree with
// NVIDIA's header.
#define GH_CUDA_CALL(name, parameters, arguments) \
    GH_CUDA_CHECK_(name, parameters); \
    GH_CUDA_DEFINE_(name##_0, #name, 0, false, parameters, (GH_UNUSED gh_call * call, GH_LIST_ parameters), \
                    (&call, GH_LIST_ arguments))
// The same, for a call that still works after a fault, as those do that ask only about the device.
#define GH_CUDA_QUERY(name, parameters, arguments) \
    GH_CUDA_CHECK_(name, parameters); \
    GH_CUDA_DEFINE_(name##_0, #name, 0, true, parameters, (GH_UNUSED gh_call * call, GH_LIST_ parameters), \
                    (&call, GH_LIST_ arguments))
// A call with no parameters.
#define GH_CUDA_CALL_VOID(name) GH_CUDA_DEFINE_(name##_0, #name, 0, false, (void), (GH_UNUSED gh_call * call), (&call))
// A call of version 12 or 13 alone, or with 0 of both, that the header in use may declare otherwise or not at all.
// The build has only one toolkit's headers, so a struct that differs must be spelled out.
#define GH_CUDA_CALL_IN(version, name, parameters, arguments) \
    GH_CUDA_DEFINE_(name##_##version, #name, version, false, parameters, \
                    (GH_UNUSED gh_call * call, GH_LIST_ parameters), (&call, GH_LIST_ arguments))
#define GH_CUDA_QUERY_IN(version, name, parameters, arguments) \
    GH_CUDA_DEFINE_(name##_##version, #name, version, true, parameters, \
                    (GH_UNUSED gh_call * call, GH_LIST_ parameters), (&call, GH_LIST_ arguments))
#define GH_CUDA_CALL_VOID_IN(version, name) \
    GH_CUDA_DEFINE_(name##_##version, #name, version, false, (void), (GH_UNUSED gh_call * call), (&call))
// Serves `name` with a plain function of any type, around which nothing happens.
#define GH_CUDA_PLAIN(version, name, function) GH_CUDA_ROW_(name##_##version, #name, version, function, function)

// The linker gathers these in one section.
typedef struct gh_call_row {
    const char *name;
    int version;
    gh_cudart_function legacy, per_thread;
} gh_call_row;

#define GH_LIST_(...) __VA_ARGS__
#define GH_CUDA_CHECK_(name, parameters) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), cudaError_t parameters), "not NVIDIA's signature")
#define GH_CUDA_ROW_(id, text, version, legacy, per_thread) \
    __attribute__((used, section("gh_call_rows"))) static const gh_call_row *const row_##id = &(const gh_call_row) { \
        text, version, (gh_cudart_function)legacy, (gh_cudart_function)per_thread \
    }
#define GH_CUDA_ENTRY_(entry, body, text, per_thread, ignores, parameters, arguments) \
    static cudaError_t entry parameters { \
        gh_call call = {.name = text, .is_per_thread = per_thread, .ignores_fault = ignores}; \
        gh_status status_ = gh_call_enter(&call); \
        return gh_call_leave(&call, status_ ? status_ : body arguments); \
    }
#define GH_CUDA_DEFINE_(id, text, version, ignores, parameters, body_parameters, arguments) \
    static gh_status body_##id body_parameters; \
    GH_CUDA_ENTRY_(legacy_##id, body_##id, text, false, ignores, parameters, arguments) \
    GH_CUDA_ENTRY_(per_thread_##id, body_##id, text, true, ignores, parameters, arguments) \
    GH_CUDA_ROW_(id, text, version, legacy_##id, per_thread_##id); \
    static gh_status body_##id body_parameters
