// Code that both NVRTC and nvcc accept, but compile to different results.
#pragma once

#include <stdbool.h>

// Whether NVRTC might accept `code`, which has no comments, and yet make something else of it than nvcc.
bool gh_depends_on_compiler(const char *code);
