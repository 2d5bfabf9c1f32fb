// Modules and kernels as launches see them.
#pragma once

#include "runtime/core/internal/queue.h"
#include "runtime/core/launch.h"
#include "runtime/ptx/layout.h"
#include "runtime/ptx/usage.h"

// A variable of one image. The first image that has it holds its value; in a later image it is a mirror, which each
// launch brings up to date and copies back.
typedef struct gh_variable {
    const gh_program_variable *declared;
    gh_storage *home;
    uint64_t address;
    gh_identity *mirror; // NULL at home
} gh_variable;

typedef struct gh_loaded_image {
    size_t index;
    gh_image *image;
    GH_VEC(gh_variable) variables;
} gh_loaded_image;

struct gh_module {
    size_t references;
    gh_device *device;
    gh_program *program;
    char *name;
    GH_VEC(gh_loaded_image *) images;
    gh_map homes;   // a variable's name to its storage
    gh_map kernels; // a symbol to its kernel
};

typedef struct gh_variable_use {
    gh_variable variable;
    ptx_use use;
} gh_variable_use;

struct gh_kernel {
    gh_module *module;
    const char *name; // interned
    const gh_program_kernel *declared;
    gh_function_info info;
    ptx_usage *usage; // NULL without PTX
    gh_parameter *parameters;
    gh_layout **layouts; // one for each parameter; NULL until it is asked for
    size_t argument_bytes;
    GH_VEC(gh_variable_use) variables; // those that it may touch
    gh_kernel_preset preset;
    uint32_t registers; // for each thread, by the assembler; 0 if it was not assembled
};

// kernel.c

GH_MUST_USE gh_status gh_kernel_create(gh_module *module, const gh_loaded_image *image,
                                       const gh_program_kernel *declared, gh_kernel **out);
void gh_kernel_free(void *kernel);
// What the kernel does through the 8 bytes at `offset` of a parameter. Without PTX, all that its signature allows.
ptx_use gh_kernel_pointer_use(const gh_kernel *kernel, size_t parameter, uint64_t offset);
// The layout of a struct parameter, which lasts as long as the kernel. It may compile, so do not hold the lock.
GH_MUST_USE gh_status gh_kernel_layout(gh_kernel *kernel, size_t index, const gh_layout **out);
gh_type gh_integer_of_size(uint32_t size, bool is_signed);

// arguments.c

// Checks a value and writes it to its slot. A view's address is written as it stands, and fields are refused. If the
// value is doubtful, `doubt` gets a report for gh_doubt; otherwise it is left alone.
GH_MUST_USE gh_status gh_pack_value(const gh_parameter *parameter, const gh_argument *argument, uint8_t *slot,
                                    gh_report **doubt);
// The same for a kernel's parameter, with what the kernel was promised about it.
GH_MUST_USE gh_status gh_pack_argument(const gh_kernel *kernel, size_t index, const gh_argument *argument,
                                       uint8_t *slot, gh_report **doubt);
// Puts `argument 2 (float *y) of saxpy: ` before the message.
gh_status gh_about_argument(gh_status status, const gh_kernel *kernel, size_t index);
GH_MUST_USE gh_status gh_check_argument_count(const gh_kernel *kernel, size_t count);
void gh_warn_about_element_type(const gh_kernel *kernel, size_t index, gh_view view);
void gh_warn_about_member_type(const gh_kernel *kernel, size_t index, const char *member, const gh_layout *pointer,
                               gh_view view);

// lay_out.c

// Makes the struct for parameter `index` from its members by name, as gh_kernel_layout places them. `doubt` gets the
// first doubt about them, unless it has one. `out` must be empty, and needs freeing after a failure too.
GH_MUST_USE gh_status gh_lay_out(gh_kernel *kernel, size_t index, const gh_argument *fields, gh_struct *out,
                                 gh_report **doubt);

// shape.c

// Checks the shape and fills in those fields of `out` that it decides.
GH_MUST_USE gh_status gh_resolve_shape(const gh_kernel *kernel, const gh_launch_shape *shape, gh_launch *out);

// reach.c

typedef struct gh_reach {
    gh_op *op;            // whose uses grow
    gh_view first_output; // among them
    bool is_left_out;     // the launch would touch freed memory, and a finding says so
} gh_reach;

// Whether the backend reports the bytes that a launch touches, so that extents are not needed.
static inline bool gh_has_footprint(const gh_runtime *runtime) { return runtime->backend->checks & GH_CHECK_RACE; }

// Adds a buffer and all that it points to.
void gh_reach_buffer(gh_reach *reach, gh_view view, ptx_use use);
// The same for the live buffer that holds `address`, if there is one.
void gh_reach_address(gh_reach *reach, uint64_t address, ptx_use use);

// observer.c

// Passes what the backend sees of a running operation on to the findings. `program` quotes lines, and may be NULL.
typedef struct gh_watcher {
    gh_op *op;
    gh_program *program;
    bool uses_footprint;
} gh_watcher;

gh_launch_observer gh_observer_for(gh_watcher *watcher);
// Says which launch a finding or a fault is of. NULL passes through.
gh_report *gh_annotate(const gh_watcher *watcher, gh_report *report);
// The same for what a launch call returned, unless that may be an earlier kernel's fault, as on a GPU.
GH_MUST_USE gh_status gh_annotate_failure(const gh_watcher *watcher, gh_status status);
