// A .cu file with a `main`, built by nvcc into a program that has debug information and links the shared runtime.
#pragma once

#include "runtime/compile/program.h"

// Puts the program in `folder`, from the cache if none of the files that went into it has changed, and gives its path
// as a new string. Fails as gh_program_open does.
GH_MUST_USE gh_status gh_executable_build(const char *source, const gh_compile_options *options, const char *folder,
                                          char **out_path);
