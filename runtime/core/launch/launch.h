// Launches, and the modules and kernels that they need.
//
// A module is a program loaded on one device, as one or more images. A kernel is a function of one image, with what is
// known of its parameters. A launch checks its shape (launch_shape.c) and arguments (arguments.c, lay_out.c), gathers
// the memory that the kernel can reach (reach.c), and is queued. When it runs, what the backend sees of it comes back
// through an observer (observer.c), and the zones of all that it could reach are checked. A GPU can check bounds
// itself, in an image that is loaded rewritten (rewritten.c, checked.c).
//
// Invariants:
// - A queued launch and a view of a variable each hold a reference to the module. Kernels live as long as it does.
// - The shape and every argument are checked before anything is allocated or queued.
// - What a launch can reach is overestimated where the code does not show it. Such a use is a GH_GUESS, and can only
//   lead to a warning of a race.
// - NVIDIA's compilers and assembler run without the lock.
#pragma once

#include "runtime/core/launch.h"
#include "runtime/core/operations/operations.h"
#include "runtime/ptx/layout.h"
#include "runtime/ptx/usage.h"

// A variable of one image. Several images of a module may define it, yet it has one value, in the first: its home. In a
// later image it is a mirror, which is copied from the home before each launch and back after it.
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
    struct gh_rewritten_image *rewritten; // NULL unless the runtime rewrites code
} gh_loaded_image;

struct gh_module {
    size_t references;
    gh_device *device;
    gh_program *program;
    char *name;
    bool is_assembled; // by whoever made its PTX, so no assembler is asked again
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
    // If it is rewritten, `info.parameters` has one more slot than is counted, and `argument_bytes` includes it.
    gh_function_info info;
    const struct gh_rewritten_image *rewritten; // its image's
    ptx_usage *usage;                           // NULL without PTX
    gh_parameter *parameters;
    gh_layout **layouts; // one for each parameter; NULL until it is asked for
    size_t argument_bytes;
    GH_VEC(gh_variable_use) variables; // those that it may touch
    gh_kernel_preset preset;
    uint32_t registers; // for each thread, by the assembler; 0 if it was not assembled
};
