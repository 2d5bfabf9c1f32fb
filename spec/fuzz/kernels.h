// What the fuzz targets that run PTX have in common. kernels.c also has their mutator.
#pragma once

#include "runtime/ptx/ptx.h"
#include "spec/support/emu_rig.h"

// If the input parses, calls `run` with an emulator that has loaded nothing, and interrupts that after so much CPU
// time. Returns as a fuzz target does.
int fuzz_module(const uint8_t *data, size_t size, long microseconds, void (*run)(rig *r, const ptx_module *module));

// Loads the module, and launches each kernel through `launch`. Every 8-byte parameter points to one buffer, and
// every other is `number`.
typedef struct fuzz_launches {
    uint32_t threads;
    uint64_t number;
    gh_status (*launch)(gh_backend *backend, gh_queue *queue, const gh_launch *request);
} fuzz_launches;

void fuzz_launch_kernels(rig *r, const ptx_module *module, fuzz_launches how);
