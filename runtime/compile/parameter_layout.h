// The layouts of a program's struct parameters.
#pragma once

#include "runtime/compile/program.h"
#include "runtime/ptx/layout.h"

// The first call for an image of CUDA C++ compiles it again with -G, through the cache; that code is never run. PTX
// must have been built with -G. The caller frees the layout. Fails with GH_INVALID_ARGUMENT if it cannot be known, or
// as gh_program_open does.
GH_MUST_USE gh_status gh_program_parameter_layout(gh_program *program, const gh_program_kernel *kernel, size_t index,
                                                  gh_compile_hook hook, gh_layout **out);
