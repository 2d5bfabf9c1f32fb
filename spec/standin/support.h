// What the stand-in's C tests share.
#pragma once

#include "runtime/base/files.h"
#include "spec/standin/cudart/standin.h"
#include "spec/support/unit.h"

enum { SEEDS = 8 };

#define PTX(version, target, body) ".version " version "\n.target " target "\n.address_size 64\n" body "\n"
// A kernel that needs sm_80.
#define REDUCE ".entry k() { .reg .b32 a; mov.u32 a, 1; redux.sync.add.u32 a, a, 1; ret; }"

// The small kernels that scripts/gpu-check also runs on a GPU.
static inline const char *probes_ptx(void) {
    static gh_text text;
    if (!text.data) assert_ok(gh_file_read("spec/gpu/probes.ptx", SIZE_MAX, &text));
    return text.data;
}
