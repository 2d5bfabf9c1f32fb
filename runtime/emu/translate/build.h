// Building a program: a kernel, and every routine that it may call.
#pragma once

#include "runtime/emu/translate/translate.h"

// What cannot be decoded becomes the program's `refusal`.
emu_program *emu_program_build(gh_image *image, const ptx_function *kernel);
// The same, with the probes of `tool`, which may be NULL.
emu_program *emu_program_build_for(gh_image *image, const ptx_function *kernel, const emu_tool *tool);
