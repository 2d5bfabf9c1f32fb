// Modules: a program loaded on a device, with variables of its own.
#pragma once

#include "runtime/compile/program.h"
#include "runtime/core/view.h"

typedef struct gh_module gh_module;
// A kernel lasts as long as its module.
typedef struct gh_kernel gh_kernel;

// The device decides `arch`, `wants_binary` and `hook` of the options, which may be NULL.
GH_MUST_USE gh_status gh_module_load(gh_device *device, const char *path, const gh_compile_options *options,
                                     gh_module **out);
// The same for PTX that NVIDIA's assembler has accepted already, as Triton's has when it is about to launch.
GH_MUST_USE gh_status gh_module_load_assembled(gh_device *device, const char *path, const gh_compile_options *options,
                                               gh_module **out);
GH_MUST_USE gh_status gh_module_compile(gh_device *device, const char *name, const void *text, size_t size,
                                        const gh_compile_options *options, gh_module **out);
GH_MUST_USE gh_status gh_module_from_registered(gh_device *device, const gh_registered_code *code, gh_module **out);
gh_module *gh_module_retain(gh_module *module);
// Never waits: queued launches keep the module.
void gh_module_release(gh_module *module);
const char *gh_module_name(const gh_module *module);

// The name of kernel number `index`; NULL past the last.
const char *gh_module_kernel_name(gh_module *module, size_t index);
// Gives the same kernel for the same name each time.
GH_MUST_USE gh_status gh_module_kernel(gh_module *module, const char *name, gh_kernel **out);
// A variable as a buffer, which keeps the module.
GH_MUST_USE gh_status gh_module_variable(gh_module *module, const char *name, gh_type type, gh_view *out);

typedef enum gh_parameter_form {
    GH_FORM_POINTER,
    GH_FORM_INTEGER, // of `type`'s size; PTX does not show whether it is signed
    GH_FORM_FLOAT,
    GH_FORM_BYTES, // only the size is known
} gh_parameter_form;

typedef struct gh_parameter {
    gh_parameter_form form;
    gh_type type; // not for GH_FORM_BYTES
    gh_slot slot;
    bool may_be_pointer; // an integer or bytes of 8, where nothing rules a pointer out
    bool is_bool;
    bool knows_sign;             // `type` has the sign that the source declares
    bool takes_number;           // bytes that are one `element`, such as a __half
    gh_type element;             // that it is declared to hold or point to; GH_U8 where any will do
    const char *declared, *name; // as in the C++ signature, or NULL
} gh_parameter;

// What a compiler other than NVIDIA's leaves for the launcher to fill in.
typedef struct gh_kernel_preset {
    uint32_t block[3];      // all 0 for none
    uint32_t cluster[3];    // all 0 for none; the grid is multiplied by it
    uint32_t shared_bytes;  // when a launch names none
    size_t hidden_pointers; // trailing parameters that the caller does not pass; null, but for the scratch
    bool cooperative, programmatic;
    // For each parameter that the caller passes, what its value or address must be a multiple of; 0 for any. May be
    // NULL.
    const uint32_t *multiples;
    uint64_t scratch_bytes; // for each block, in a guarded buffer that is the first hidden pointer
} gh_kernel_preset;

gh_module *gh_kernel_module(const gh_kernel *kernel);
const char *gh_kernel_name(const gh_kernel *kernel);
// Adds `saxpy(int n, float *x)`, or what is known of it.
void gh_kernel_describe(const gh_kernel *kernel, gh_text *out);
// The parameters that a caller passes.
const gh_parameter *gh_kernel_parameters(const gh_kernel *kernel, size_t *out_count);
uint32_t gh_kernel_static_shared_bytes(const gh_kernel *kernel);
// `hidden_pointers` must not be more than the kernel's parameters.
void gh_kernel_set_preset(gh_kernel *kernel, const gh_kernel_preset *preset);
// Tells the type of the number that a parameter is, or points to, where another compiler's own records have it.
void gh_kernel_set_element(gh_kernel *kernel, size_t index, gh_type element, bool is_pointer);
