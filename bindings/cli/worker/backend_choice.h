// Choosing the backend that the worker's runtime is given.
#pragma once

#include "runtime/backend.h"

typedef enum gh_backend_choice { GH_BACKEND_AUTO, GH_BACKEND_CUDA, GH_BACKEND_EMU } gh_backend_choice;

// GH_BACKEND_AUTO opens the emulator only if the machine has no GPU. One that cannot be used is a failure.
GH_MUST_USE gh_status gh_open_backend(gh_backend_choice choice, const gh_emu_options *emu, gh_backend **out);
